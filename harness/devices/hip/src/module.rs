//! Modules: code objects that are loaded for a device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rankle_code_object::{Error, Image, Loaded};
use rankle_device_model::ffi::{Out, Text, complain, export};
use rankle_device_model::{KernelFault, rank_from_env};
use rankle_kernels::Fault;

use crate::function::Function;
use crate::hsa::{hsa_amd_memory_lock, hsa_amd_memory_unlock};
use crate::objects::Kind;
use crate::runtime::Runtime;
use crate::status::{Code, Status, recorded, require};

export! {
    load_file as hipModuleLoad,
    load as hipModuleLoadData hipModuleLoadDataEx,
    unload as hipModuleUnload,
    get_function as hipModuleGetFunction,
    get_variable as hipModuleGetGlobal,
}

/// A running kernel holds on to its module. Dropping one locks the runtime.
pub struct Module {
    pub code: Loaded,
    /// The starts of the host memory that it has made known to the device.
    shared: Vec<usize>,
}

impl Module {
    /// Loads the code for the virtual GPU. In a report, `kernel` follows the words "the kernel".
    pub fn load(image: Image, kernel: &str) -> Status<Self> {
        let code = image.for_gfx90a().and_then(|image| Loaded::new(&image)).map_err(|error| {
            let code = match error {
                Error::Damaged(_) => return Code::InvalidImage,
                Error::OtherTarget(_) => Code::NoBinaryForGpu,
                _ => Code::NotSupported,
            };
            note_fault(&Fault::unsupported(error.to_string()).in_kernel(kernel));
            code
        })?;
        let mut module = Self { code, shared: Vec::new() };
        module.share(Kind::Module, module.code.addresses())?;
        Ok(module)
    }

    /// Lets kernels and copies reach host memory while the module lives. The ledger does not count it.
    pub fn share(&mut self, kind: Kind, addresses: Range<usize>) -> Status {
        let mut runtime = Runtime::lock()?;
        // SAFETY: the list of agents is empty, which stands for all.
        unsafe { hsa_amd_memory_lock(addresses.start, addresses.len(), std::ptr::null(), 0, &mut 0) }
            .status()?;
        runtime.remember(kind, addresses.start, addresses.len(), 0);
        self.shared.push(addresses.start);
        Ok(())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // A forked child has no runtime.
        if let Ok(mut runtime) = Runtime::lock() {
            for &start in &self.shared {
                runtime.allocations.remove(&start);
                let _ = hsa_amd_memory_unlock(start);
            }
        }
    }
}

/// Records why a kernel could not start. If the virtual GPU is at fault, that makes the job inconclusive.
pub fn note_fault(fault: &KernelFault) {
    if let Ok(runtime) = Runtime::lock() {
        let noted = rank_from_env().and_then(|rank| runtime.ledger.note_kernel_fault(rank, fault));
        noted.unwrap_or_else(|error| complain(&error));
    }
}

/// What the program has loaded itself. Its lock is never taken while the runtime's is held.
struct Modules {
    modules: BTreeMap<usize, Arc<Module>>,
    /// By the address of the kernel's descriptor, which serves as its `hipFunction_t`.
    functions: BTreeMap<usize, Function>,
}

impl Modules {
    fn lock() -> Status<MutexGuard<'static, Self>> {
        static MODULES: Mutex<Modules> =
            Mutex::new(Modules { modules: BTreeMap::new(), functions: BTreeMap::new() });
        // A forked child has no runtime, and must not wait for a lock that its parent held.
        drop(Runtime::lock()?);
        Ok(MODULES.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn module(&self, handle: usize) -> Status<&Arc<Module>> {
        self.modules.get(&handle).ok_or(Code::InvalidHandle)
    }
}

/// The kernel of a `hipFunction_t`.
pub fn function(handle: usize) -> Status<Function> {
    Modules::lock()?.functions.get(&handle).cloned().ok_or(Code::InvalidHandle)
}

fn add(result: Out<usize>, image: Image) -> Status {
    let (result, handle) = (result.required()?, Runtime::lock()?.new_handle());
    let module = Module::load(image, "in a module")?;
    Modules::lock()?.modules.insert(handle, Arc::new(module));
    Ok(result.set(handle)?)
}

/// The file is copied, since the program may write another in its place.
extern "C" fn load_file(result: Out<usize>, path: Text) -> Status {
    recorded(|| add(result, std::fs::read(path.get()?).map_err(|_| Code::FileNotFound)?.into()))
}

/// The options of `hipModuleLoadDataEx` have no effect on AMD's GPUs.
extern "C" fn load(result: Out<usize>, image: usize) -> Status {
    // SAFETY: the caller vouches for the image.
    recorded(|| require(image != 0).and_then(|()| add(result, unsafe { Image::in_memory(image) })))
}

extern "C" fn unload(handle: usize) -> Status {
    recorded(|| {
        let mut modules = Modules::lock()?;
        let module = modules.modules.remove(&handle).ok_or(Code::InvalidHandle)?;
        modules.functions.retain(|_, function| !Arc::ptr_eq(&function.module, &module));
        Ok(())
    })
}

extern "C" fn get_function(result: Out<usize>, module: usize, name: Text) -> Status {
    recorded(|| {
        let mut modules = Modules::lock()?;
        let function = Function::find(modules.module(module)?.clone(), &name.get()?).ok_or(Code::NotFound)?;
        result.set(function.kernel.descriptor)?;
        modules.functions.insert(function.kernel.descriptor, function);
        Ok(())
    })
}

extern "C" fn get_variable(address: Out<usize>, bytes: Out<usize>, module: usize, name: Text) -> Status {
    recorded(|| {
        let variable = Modules::lock()?.module(module)?.code.variable(&name.get()?).ok_or(Code::NotFound)?;
        address.set_if_wanted(variable.start);
        bytes.set_if_wanted(variable.len());
        Ok(())
    })
}
