//! Modules, their kernels and their variables.
//!
//! The interpreter locks the driver to reach memory. So modules have a lock of their own, which is never taken while
//! the driver's is held.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rankle_device_model::ffi::{Out, Text, complain, export};
use rankle_kernels::{Device, Direction, Fault, Window};
use rankle_ptx::Program;

use crate::driver::Driver;
use crate::image::{self, Image};
use crate::objects::ContextHandle;
use crate::status::{Code, Status, require};

export! {
    load_file as cuModuleLoad,
    load as cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary,
    unload as cuModuleUnload,
    get_function as cuModuleGetFunction,
    get_variable as cuModuleGetGlobal_v2,
    function_attribute as cuFuncGetAttribute,
    set_function_attribute as cuFuncSetAttribute,
    set_cache_preference as cuFuncSetCacheConfig cuFuncSetSharedMemConfig,
    occupancy as cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
}

pub const MOST_THREADS: u32 = 1024;
const DEFAULT_DYNAMIC_SHARED: u32 = 48 << 10;
const MOST_DYNAMIC_SHARED: u32 = 232_448;
const ATTRIBUTE_DYNAMIC_SHARED: i32 = 8;

/// `CUmodule` or `CUfunction`.
pub type Handle = usize;

/// The context that a module was loaded into. Its handle alone may come back after a reset.
#[derive(Clone, Copy)]
struct Home {
    handle: ContextHandle,
    id: u64,
}

impl Home {
    fn driver(self) -> Option<MutexGuard<'static, Driver>> {
        let mut driver = Driver::lock().ok()?;
        (driver.context(self.handle).ok()?.id == self.id).then_some(driver)
    }
}

impl Device for Home {
    fn open_window(
        &self,
        address: usize,
        bytes: usize,
        direction: Direction,
    ) -> rankle_kernels::Result<Window> {
        let driver =
            self.driver().ok_or_else(|| direction.fault(bytes, "after its context was destroyed"))?;
        Window::open(&driver.memory, address, bytes, direction)
    }
}

impl rankle_ptx::Context for Home {
    fn allocate_variable(&self, bytes: usize) -> rankle_kernels::Result<usize> {
        let mut driver = self.driver().ok_or_else(|| Fault::unsupported("its context was destroyed"))?;
        Ok(driver.memory.allocate_managed(bytes, self.handle.label())?)
    }

    fn free_variable(&self, address: usize) {
        if let Some(mut driver) = self.driver() {
            driver.memory.release(address).unwrap_or_else(|error| complain(&error));
        }
    }
}

struct Module {
    home: Home,
    image: Image,
    program: Arc<Program>,
    functions: BTreeMap<String, Handle>,
}

#[derive(Clone)]
pub struct Function {
    module: Handle,
    pub context: ContextHandle,
    pub symbol: Arc<str>,
    pub most_dynamic_shared: u32,
}

struct Modules {
    modules: BTreeMap<Handle, Module>,
    functions: BTreeMap<Handle, Function>,
}

impl Modules {
    fn lock() -> Status<MutexGuard<'static, Self>> {
        static MODULES: Mutex<Modules> =
            Mutex::new(Modules { modules: BTreeMap::new(), functions: BTreeMap::new() });
        // A forked child has no driver, and must not wait for a lock that its parent held.
        drop(Driver::lock()?);
        Ok(MODULES.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn module(&mut self, handle: Handle) -> Status<&mut Module> {
        self.modules
            .get_mut(&handle)
            .filter(|module| module.home.driver().is_some())
            .ok_or(Code::INVALID_HANDLE)
    }

    fn function(&mut self, handle: Handle) -> Status<&mut Function> {
        self.functions.get_mut(&handle).ok_or(Code::INVALID_HANDLE)
    }

    fn retain(&mut self, keep: impl Fn(Handle, &Module) -> bool) {
        self.modules.retain(|&handle, module| keep(handle, module));
        self.functions.retain(|_, function| self.modules.contains_key(&function.module));
    }
}

/// A kernel, and the program that has it.
pub fn kernel(handle: Handle) -> Status<(Function, Arc<Program>)> {
    let mut modules = Modules::lock()?;
    let function = modules.function(handle)?.clone();
    let program = modules.module(function.module)?.program.clone();
    Ok((function, program))
}

/// Records that the interpreter cannot take the code of `symbol`, which makes the job inconclusive.
pub fn refuse_code(symbol: &str, fault: Fault) -> Code {
    if let Ok(driver) = Driver::lock() {
        let noted =
            driver.ledger().note_kernel_fault(driver.memory.session().rank(), &fault.in_kernel(symbol));
        noted.unwrap_or_else(|error| complain(&error));
    }
    Code::NOT_SUPPORTED
}

extern "C" fn load_file(module: Out<Handle>, path: Text) -> Status {
    let mut bytes = std::fs::read(path.get()?).map_err(|_| Code::FILE_NOT_FOUND)?;
    match bytes.first_chunk().filter(|header| header.starts_with(&rankle_fatbin::MAGIC)) {
        Some(header) if rankle_fatbin::container_size(header) <= bytes.len() as u64 => {}
        Some(_) => return Err(Code::INVALID_IMAGE),
        None if bytes.starts_with(b"\x7fELF") => {}
        None => bytes = CString::new(bytes).map_err(|_| Code::INVALID_IMAGE)?.into_bytes_with_nul(),
    }
    load(module, bytes.as_ptr())
}

/// The options of `cuModuleLoadDataEx` tune a compiler, and there is none.
extern "C" fn load(module: Out<Handle>, image: *const u8) -> Status {
    let module = module.required()?;
    require(!image.is_null())?;
    let mut driver = Driver::lock()?;
    let (context, handle) = (driver.current()?, driver.new_handle());
    let home = Home { handle: context, id: driver.context(context)?.id };
    drop(driver);
    // SAFETY: the caller vouches for the image.
    let image = unsafe { image::read(image) }.map_err(|fault| refuse_code("a module", fault))?;
    let program = Arc::new(Program::new(image.library.clone(), Arc::new(home)));
    let mut modules = Modules::lock()?;
    modules.retain(|_, module| module.home.driver().is_some());
    modules.modules.insert(handle, Module { home, image, program, functions: BTreeMap::new() });
    Ok(module.set(handle)?)
}

/// A kernel that still runs keeps its program, and must not depend on a library that is being closed.
extern "C" fn unload(handle: Handle) -> Status {
    let mut modules = Modules::lock()?;
    if let Some(module) = modules.modules.get(&handle).filter(|module| Arc::strong_count(&module.program) > 1)
    {
        module.image.library.copy_containers();
    }
    modules.retain(|other, _| other != handle);
    Ok(())
}

/// NCCL asks for each of its kernels when it starts, and to check those would mean unpacking them all.
extern "C" fn get_function(function: Out<Handle>, module: Handle, symbol: Text) -> Status {
    let (symbol, mut modules) = (symbol.get()?, Modules::lock()?);
    let Module { home, image, program, functions } = modules.module(module)?;
    if let Some(&handle) = functions.get(&symbol) {
        return Ok(function.set(handle)?);
    }
    if !image.is_registered && !program.has_function(&symbol).map_err(|fault| refuse_code(&symbol, fault))? {
        return Err(Code::NOT_FOUND);
    }
    let handle = Driver::lock()?.new_handle();
    let found = Function {
        module,
        context: home.handle,
        symbol: symbol.as_str().into(),
        most_dynamic_shared: DEFAULT_DYNAMIC_SHARED,
    };
    functions.insert(symbol, handle);
    modules.functions.insert(handle, found);
    Ok(function.set(handle)?)
}

extern "C" fn get_variable(address: Out<usize>, bytes: Out<usize>, module: Handle, symbol: Text) -> Status {
    let (symbol, program) = (symbol.get()?, Modules::lock()?.module(module)?.program.clone());
    let found =
        program.variable(&symbol).map_err(|fault| refuse_code(&symbol, fault))?.ok_or(Code::NOT_FOUND)?;
    address.set_if_wanted(found.0);
    bytes.set_if_wanted(found.1);
    Ok(())
}

/// What only a compiler to machine code would know is 0, such as registers and the sizes of stacks.
extern "C" fn function_attribute(value: Out<i32>, attribute: i32, function: Handle) -> Status {
    let most_dynamic_shared = Modules::lock()?.function(function)?.most_dynamic_shared;
    let answer = match attribute {
        0 => MOST_THREADS as i32,
        5 | 6 => 90, // the architecture of the PTX, and of the binary
        ATTRIBUTE_DYNAMIC_SHARED => most_dynamic_shared as i32,
        9 => -1, // no preference for the split of cache and shared memory
        1..=15 => 0,
        _ => return Err(Code::INVALID_VALUE),
    };
    Ok(value.set(answer)?)
}

/// The other attributes that can be set are hints.
extern "C" fn set_function_attribute(function: Handle, attribute: i32, value: u32) -> Status {
    let mut modules = Modules::lock()?;
    let function = modules.function(function)?;
    if attribute == ATTRIBUTE_DYNAMIC_SHARED {
        require(value <= MOST_DYNAMIC_SHARED)?;
        function.most_dynamic_shared = value;
    }
    require((ATTRIBUTE_DYNAMIC_SHARED..=15).contains(&attribute))
}

/// How many blocks fit into the multiprocessor that the attributes describe. Registers and static shared memory count as 0.
extern "C" fn occupancy(blocks: Out<i32>, function: Handle, threads: i32, dynamic_shared: usize) -> Status {
    const MOST_RESIDENT_BLOCKS: usize = 32;
    const MOST_RESIDENT_WARPS: usize = 64;
    const SHARED_BYTES: usize = 228 << 10;
    const RESERVED_BYTES_A_BLOCK: usize = 1024;

    let most_dynamic_shared = Modules::lock()?.function(function)?.most_dynamic_shared;
    require(threads > 0)?;
    if threads as u32 > MOST_THREADS || dynamic_shared > most_dynamic_shared as usize {
        return Ok(blocks.set(0)?);
    }
    let by_warps = MOST_RESIDENT_WARPS / (threads as usize).div_ceil(32);
    let by_memory = SHARED_BYTES / (dynamic_shared + RESERVED_BYTES_A_BLOCK);
    Ok(blocks.set(MOST_RESIDENT_BLOCKS.min(by_warps).min(by_memory) as i32)?)
}

extern "C" fn set_cache_preference(function: Handle) -> Status {
    Modules::lock()?.function(function).map(drop)
}
