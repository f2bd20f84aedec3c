//! What `nvcc` makes a library call when it is loaded: it names its fat binary, its kernels and its variables.
//!
//! A library that holds kernels may never launch one. So a fat binary becomes a module of a context only when it is
//! first used there.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankle_device_model::ffi::{export, unsupported};

use crate::driver::driver;
use crate::status::{Code, Status, refuse};

export! {
    register_code as __cudaRegisterFatBinary,
    unregister_code as __cudaUnregisterFatBinary,
    register_symbol as __cudaRegisterFunction __cudaRegisterVar,
    ignore as __cudaRegisterFatBinaryEnd __cudaRegisterHostVar __cudaRegisterManagedVar __cudaRegisterUnifiedTable,
}

// A library calls it before its first use of a `__managed__` variable.
unsupported!(refuse_with_false => bool: __cudaInitModule);

/// The address of nvcc's wrapper of a fat binary, which also serves as its handle.
type Wrapper = usize;
pub type Module = usize;

struct Registry {
    /// The fat binary and the name of each kernel and variable, by the address of its stand-in on the host.
    symbols: BTreeMap<usize, (Wrapper, usize)>,
    /// By the fat binary and the id of the context.
    modules: BTreeMap<(Wrapper, u64), Module>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { symbols: BTreeMap::new(), modules: BTreeMap::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The module of the current context that has the symbol which `on_host` stands for, and the symbol's name.
pub fn find(on_host: usize, if_unknown: Code) -> Status<(Module, *const c_char)> {
    let mut context = 0_u64;
    driver!(cuCtxGetId(0_usize, &raw mut context))?;
    let mut registry = registry();
    let (wrapper, name) = *registry.symbols.get(&on_host).ok_or(if_unknown)?;
    let mut module = registry.modules.get(&(wrapper, context)).copied().unwrap_or(0);
    if module == 0 {
        driver!(cuModuleLoadFatBinary(&raw mut module, wrapper))?;
        registry.modules.insert((wrapper, context), module);
    }
    Ok((module, name as _))
}

extern "C" fn register_code(wrapper: Wrapper) -> Wrapper {
    wrapper
}

/// The further arguments differ between kernels and variables, and the PTX says the same.
extern "C" fn register_symbol(wrapper: Wrapper, on_host: usize, _: usize, name: usize) {
    registry().symbols.insert(on_host, (wrapper, name));
}

extern "C" fn unregister_code(wrapper: Wrapper) {
    let mut registry = registry();
    registry.symbols.retain(|_, (owner, _)| *owner != wrapper);
    registry.modules.retain(|&(owner, _), &mut module| {
        // It fails only in a forked child, which has no driver.
        owner != wrapper || driver!(cuModuleUnload(module)).is_err()
    });
}

extern "C" fn ignore() {}

fn refuse_with_false(call: &str) -> bool {
    refuse(call).is_ok()
}
