//! What `hipcc` makes a library call when it is loaded: it names its fat binary, its kernels and its variables.
//!
//! A library that holds kernels may never launch one. So a fat binary becomes a module of a device only when it is first
//! used there.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rankle_code_object::Image;
use rankle_device_model::ffi::{In, Text, export};

use crate::function::Function;
use crate::module::Module;
use crate::objects::{Kind, Ordinal};
use crate::runtime::{Runtime, current};
use crate::status::{Code, Status};

export! {
    register_code as __hipRegisterFatBinary,
    unregister_code as __hipUnregisterFatBinary,
    register_symbol as __hipRegisterFunction __hipRegisterVar,
    register_managed as __hipRegisterManagedVar,
    // Each call that would use one of these is refused.
    ignore as __hipRegisterSurface __hipRegisterTexture,
}

/// What the compiler puts around a fat binary.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    bundle: usize,
}

/// The address of a bundle, which also serves as the handle of its fat binary.
type Bundle = usize;

#[derive(Clone)]
struct Symbol {
    bundle: Bundle,
    name: String,
    /// The host memory that holds the value of a `__managed__` variable. The module has only a pointer to it.
    managed: Option<Range<usize>>,
}

/// Its lock is held only briefly, and no other is taken meanwhile.
struct Registry {
    /// The kernels and variables, by the addresses of their stand-ins on the host.
    symbols: BTreeMap<usize, Symbol>,
    modules: BTreeMap<(Bundle, Ordinal), Arc<Module>>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { symbols: BTreeMap::new(), modules: BTreeMap::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The kernel that `on_host` stands for, on `device`.
pub fn function(on_host: usize, device: Ordinal) -> Status<Function> {
    let symbol = symbol(on_host)?.ok_or(Code::InvalidDeviceFunction)?;
    Function::find(module(symbol.bundle, device, &symbol.name)?, &symbol.name)
        .ok_or(Code::InvalidDeviceFunction)
}

/// The addresses of the variable that `on_host` stands for, on the current device.
pub fn variable(on_host: usize) -> Status<Range<usize>> {
    let symbol = symbol(on_host)?.ok_or(Code::InvalidSymbol)?;
    let module = module(symbol.bundle, current(), "in a library")?;
    symbol.managed.or_else(|| module.code.variable(&symbol.name)).ok_or(Code::InvalidSymbol)
}

fn symbol(on_host: usize) -> Status<Option<Symbol>> {
    // A forked child has no runtime, and must not wait for a lock that its parent held.
    drop(Runtime::lock()?);
    Ok(registry().symbols.get(&on_host).cloned())
}

/// The module of a bundle on `device`. It is loaded now if need be, for `kernel`.
fn module(bundle: Bundle, device: Ordinal, kernel: &str) -> Status<Arc<Module>> {
    if let Some(module) = registry().modules.get(&(bundle, device)) {
        return Ok(module.clone());
    }
    // SAFETY: a registered bundle is part of its library, which stays loaded while the program uses its symbols.
    let mut module = Module::load(unsafe { Image::in_library(bundle) }, kernel)?;
    // A kernel can be given the address of another library's managed variable too.
    let managed =
        Vec::from_iter(registry().symbols.values().filter_map(|it| Some((it.managed.clone()?, it.clone()))));
    for (value, symbol) in managed {
        let pointer = module.code.variable(&symbol.name).filter(|_| symbol.bundle == bundle);
        if let Some(pointer) = pointer.filter(|pointer| pointer.len() == size_of::<usize>()) {
            // SAFETY: the variable is in the module's own memory, which no kernel uses yet.
            unsafe { (pointer.start as *mut usize).write_unaligned(value.start) };
        }
        module.share(Kind::ManagedVariable, value)?;
    }
    // If another thread has been faster, this module is dropped after the registry is unlocked.
    let module = Arc::new(module);
    let first = registry().modules.entry((bundle, device)).or_insert_with(|| module.clone()).clone();
    Ok(first)
}

/// Another kind of wrapper gets no handle, and its kernels are then invalid.
extern "C" fn register_code(wrapper: In<Wrapper>) -> Bundle {
    const MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
    wrapper.get().ok().filter(|it| (it.magic, it.version) == (MAGIC, 1)).map_or(0, |it| it.bundle)
}

/// The further arguments differ between kernels and variables, and the code object says the same.
extern "C" fn register_symbol(bundle: Bundle, on_host: usize, _: usize, name: Text) {
    add(bundle, on_host, name, None);
}

/// The host reaches such a variable through `pointer`. The memory that has its first value serves for all later ones.
extern "C" fn register_managed(bundle: Bundle, pointer: *mut usize, value: usize, name: Text, bytes: usize) {
    // SAFETY: the compiler passes the address of a pointer.
    unsafe { pointer.write(value) };
    add(bundle, pointer as usize, name, Some(value..value + bytes));
}

fn add(bundle: Bundle, on_host: usize, name: Text, managed: Option<Range<usize>>) {
    if let (1.., Ok(name)) = (bundle, name.get()) {
        registry().symbols.insert(on_host, Symbol { bundle, name, managed });
    }
}

extern "C" fn unregister_code(bundle: Bundle) {
    let mut registry = registry();
    registry.symbols.retain(|_, symbol| symbol.bundle != bundle);
    let (unloaded, kept): (BTreeMap<_, _>, _) =
        std::mem::take(&mut registry.modules).into_iter().partition(|((owner, _), _)| *owner == bundle);
    registry.modules = kept;
    drop(registry);
    drop(unloaded);
}

extern "C" fn ignore() {}
