//! A device with memory and no driver.

use std::sync::{Arc, Mutex};

use rankle_device_model::{Access, Config, Ledger, Memory, Session};
use rankle_kernels::{Device, Direction, Result, Window};
use tempfile::TempDir;

/// The labels of allocations.
const BUFFERS: u64 = 0;
const VARIABLES: u64 = 1;

pub struct Gpu {
    memory: Mutex<Memory>,
    _folder: TempDir,
}

impl Gpu {
    pub fn new() -> Arc<Self> {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::create(folder.path(), &Config::default()).unwrap();
        let memory = Memory::new(Session::join(&ledger, Some(0)).unwrap(), Access::DeviceOnly).unwrap();
        Arc::new(Self { memory: Mutex::new(memory), _folder: folder })
    }

    /// A new device buffer with these contents.
    pub fn buffer<T: Copy>(&self, contents: &[T]) -> u64 {
        let address = self.memory.lock().unwrap().allocate(0, size_of_val(contents), BUFFERS).unwrap() as u64;
        self.write(address, contents);
        address
    }

    pub fn free_buffers(&self) {
        self.memory.lock().unwrap().release_context(BUFFERS);
    }

    pub fn write<T: Copy>(&self, address: u64, contents: &[T]) {
        self.copy(address as usize, contents.as_ptr() as usize, size_of_val(contents));
    }

    pub fn read<T: Copy + Default>(&self, address: u64, count: usize) -> Vec<T> {
        let mut contents = vec![T::default(); count];
        self.copy(contents.as_mut_ptr() as usize, address as usize, count * size_of::<T>());
        contents
    }

    fn copy(&self, to: usize, from: usize, bytes: usize) {
        let memory = self.memory.lock().unwrap();
        let [to, from] = [to, from].map(|address| memory.span(address, bytes).unwrap());
        // SAFETY: the side on the host is a live slice of integers.
        unsafe { to.copy_from(&from) }.unwrap();
    }
}

impl Device for Gpu {
    fn open_window(&self, address: usize, bytes: usize, direction: Direction) -> Result<Window> {
        Window::open(&self.memory.lock().unwrap(), address, bytes, direction)
    }
}

impl rankle_ptx::Context for Gpu {
    fn allocate_variable(&self, bytes: usize) -> Result<usize> {
        Ok(self.memory.lock().unwrap().allocate_managed(bytes, VARIABLES)?)
    }

    fn free_variable(&self, address: usize) {
        self.memory.lock().unwrap().release(address).unwrap();
    }
}
