//! A device with a few buffers and no driver.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rankle_device_model::{KernelFault, Progress, Task};
use rankle_gfx90a::Dispatch;
use rankle_kernels::{Device, Direction, Result, Window};

use crate::llvm;

#[repr(align(4096))]
struct Page([AtomicU32; 1024]);

#[derive(Default)]
pub struct Gpu {
    /// Each has its size in bytes.
    buffers: Mutex<Vec<(Vec<Page>, usize)>>,
}

impl Gpu {
    pub fn buffer(&self, contents: &[u8]) -> u64 {
        let pages = (0..=contents.len() / 4096).map(|_| Page([const { AtomicU32::new(0) }; 1024]));
        let pages = Vec::from_iter(pages);
        let address = pages.as_ptr() as u64;
        self.buffers.lock().unwrap().push((pages, contents.len()));
        for (offset, word) in (0..).step_by(4).zip(contents.chunks(4)) {
            self.write(
                address + offset,
                word.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)),
            );
        }
        address
    }

    pub fn write(&self, address: u64, value: u32) {
        self.with_word(address, |word| word.store(value, SeqCst));
    }

    pub fn read(&self, address: u64, words: u64) -> Vec<u32> {
        Vec::from_iter(
            (0..words).map(|number| self.with_word(address + 4 * number, |word| word.load(SeqCst))),
        )
    }

    fn with_word<T>(&self, address: u64, action: impl Fn(&AtomicU32) -> T) -> T {
        let buffers = self.buffers.lock().unwrap();
        let mut pages = buffers.iter().flat_map(|(pages, _)| pages);
        let page = pages.find(|page| page.0.as_ptr() as u64 == address & !4095).unwrap();
        action(&page.0[address as usize % 4096 / 4])
    }
}

impl Device for Gpu {
    fn open_window(&self, address: usize, bytes: usize, direction: Direction) -> Result<Window> {
        let buffers = self.buffers.lock().unwrap();
        let mut ranges =
            buffers.iter().map(|(pages, size)| pages.as_ptr() as usize..pages.as_ptr() as usize + size);
        let range = ranges
            .find(|range| range.contains(&address))
            .ok_or_else(|| direction.fault(bytes, "in no buffer"))?;
        // SAFETY: the pages live as long as the device, and a launch keeps that.
        Ok(unsafe { Window::in_place(range) })
    }
}

/// A kernel in assembly. It begins with a scratch descriptor in s[0:3], the address of a zeroed buffer of 4 KiB in
/// s[4:5], its workgroup in s6 to s8, and its work-item in v0. Its result is v1.
pub struct Kernel {
    pub gpu: Arc<Gpu>,
    pub dispatch: Dispatch,
    pub buffer: u64,
    pub seed: u64,
    results: u64,
}

impl Kernel {
    pub fn new(body: &str) -> Self {
        let gpu = Arc::new(Gpu::default());
        let (buffer, results) = (gpu.buffer(&[0; 4096]), gpu.buffer(&[0; 4096]));
        let text = format!(
            "v_lshlrev_b32 v99, 2, v0; {body}; s_mov_b64 exec, -1; s_mov_b32 s4, {}; s_mov_b32 s5, {}
             global_store_dword v99, v1, s[4:5]; s_endpgm",
            results as u32,
            results >> 32
        );
        let mut descriptor = [0; 64];
        // Six registers are the user's, and all three coordinates follow. Those six are the scratch descriptor and
        // the address of the arguments.
        descriptor[52..58].copy_from_slice(&[6 << 1 | 0x80, 3, 0, 0, 0b1001, 0]);
        let kernel_object = load(&gpu, descriptor.to_vec(), &llvm::assemble(&text));
        let dispatch =
            Dispatch { group_bytes: 1024, kernel_object, arguments: buffer, ..Dispatch::default() };
        Self { gpu, dispatch, buffer, seed: 0, results }.work_items(64)
    }

    pub fn work_items(mut self, count: u16) -> Self {
        (self.dispatch.grid, self.dispatch.workgroup) = ([count.into(), 1, 1], [count, 1, 1]);
        self
    }

    pub fn start(&self) -> Box<dyn Task> {
        self.dispatch.start(self.gpu.clone(), self.seed).unwrap()
    }

    pub fn run(&self) -> Vec<u32> {
        finish(self.start()).unwrap();
        self.results()
    }

    pub fn results(&self) -> Vec<u32> {
        self.gpu.read(self.results, self.dispatch.workgroup[0].into())
    }

    pub fn fault(&self) -> Box<KernelFault> {
        self.dispatch.start(self.gpu.clone(), self.seed).and_then(finish).unwrap_err()
    }
}

/// Puts the code of `object` after `descriptor`, and returns the address of that.
pub fn load(gpu: &Gpu, mut descriptor: Vec<u8>, object: &[u8]) -> u64 {
    descriptor[16..24].copy_from_slice(&256u64.to_le_bytes());
    descriptor.resize(256, 0);
    gpu.buffer(&[descriptor, llvm::section(object, ".text")].concat())
}

pub fn finish(mut task: Box<dyn Task>) -> std::result::Result<(), Box<KernelFault>> {
    for _ in 0..100_000 {
        if task.advance()? == Progress::Done {
            return Ok(());
        }
    }
    panic!("the kernel does not end");
}

/// The result of each lane.
pub type Expected = fn(u32) -> u32;

/// Runs each body, and compares v1 in each lane with what its function gives.
pub fn check(rows: &[(&str, Expected)]) {
    for (body, expected) in rows {
        assert_eq!(Kernel::new(body).run(), Vec::from_iter((0..64).map(expected)), "{body}");
    }
}
