//! Running a test with the driver preloaded, and the ioctls that many tests need.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::time::{Duration, Instant};

use rankle_device_model::{AmdGpu, Config, DEVICE_VARIABLE, Ledger, RANK_VARIABLE, Snapshot};

pub const MIB: u64 = 1 << 20;

// The flags of an allocation.
pub const VRAM: u32 = 1 | WRITABLE;
pub const GTT: u32 = 2 | WRITABLE;
pub const USERPTR: u32 = 4 | WRITABLE;
pub const WRITABLE: u32 = 1 << 31;

/// Runs the calling test again in a process of its own, as rank 0 of new devices, and there calls `test`.
pub fn with_devices(config: Config, test: impl FnOnce(&Kfd)) {
    if std::env::var_os(DEVICE_VARIABLE).is_some() {
        return test(&Kfd::open());
    }
    let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    Ledger::create(&folder, &config).unwrap();
    let output = Command::new(&program)
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env("LD_PRELOAD", program.with_file_name("librankle_virtual_kfd.so"))
        .env(DEVICE_VARIABLE, folder.path())
        .env(RANK_VARIABLE, "0")
        .output()
        .unwrap();
    let has_passed = output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed");
    assert!(has_passed, "{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}

pub fn with_driver(test: impl FnOnce(&Kfd)) {
    with_devices(Config::default(), test);
}

pub fn ledger() -> Ledger {
    Ledger::from_env().unwrap().unwrap()
}

pub fn snapshot() -> Snapshot {
    ledger().snapshot().unwrap()
}

/// The bytes in use on the first GPU.
pub fn used() -> u64 {
    ledger().used(0).unwrap()
}

pub fn gpu_id(device: u32) -> u32 {
    AmdGpu(ledger().device(device).unwrap()).gpu_id()
}

/// Two fields of 32 bits, as one word.
pub fn pair(first: u32, second: u32) -> u64 {
    u64::from(second) << 32 | u64::from(first)
}

pub fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it has not happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Returns the argument as the driver has left it, or `errno`.
pub fn ioctl<const N: usize>(
    file: &File,
    family: u8,
    number: u8,
    mut words: [u64; N],
) -> Result<[u64; N], i32> {
    let request = 3 << 30 | (8 * N as u64) << 16 | u64::from(family) << 8 | u64::from(number);
    // SAFETY: the request has the argument's size, and the tests' pointers in it are valid.
    match unsafe { libc::ioctl(file.as_raw_fd(), request, words.as_mut_ptr()) } {
        0 => Ok(words),
        _ => Err(std::io::Error::last_os_error().raw_os_error().unwrap()),
    }
}

/// Maps a file over `address`, or anonymous memory anywhere.
pub fn mmap(address: u64, bytes: u64, file: Option<(&File, u64)>) -> u64 {
    let (flags, descriptor, offset) = match file {
        Some((file, offset)) => (libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd(), offset),
        None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0),
    };
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the tests replace only ranges that they have mapped themselves.
    let start = unsafe { libc::mmap(address as _, bytes as _, protection, flags, descriptor, offset as _) };
    assert_ne!(start, libc::MAP_FAILED);
    start as u64
}

pub fn munmap(address: u64, bytes: u64) {
    // SAFETY: the tests unmap only ranges that they have mapped themselves.
    assert_eq!(unsafe { libc::munmap(address as _, bytes as _) }, 0);
}

pub fn load<T: Copy>(address: u64) -> T {
    // SAFETY: the tests pass aligned addresses in their own mappings.
    unsafe { (address as *const T).read_volatile() }
}

pub fn store<T: Copy>(address: u64, value: T) {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    // SAFETY: as for `load`.
    unsafe { (address as *mut T).write_volatile(value) }
}

pub struct Kfd {
    file: File,
    /// The render node of the first GPU.
    pub render: File,
}

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub handle: u64,
    pub address: u64,
    pub bytes: u64,
    pub mmap_offset: u64,
}

pub fn open(path: &str) -> File {
    File::options().read(true).write(true).open(path).unwrap()
}

impl Kfd {
    pub fn open() -> Self {
        Self { file: open("/dev/kfd"), render: open("/dev/dri/renderD128") }
    }

    pub fn ioctl<const N: usize>(&self, number: u8, words: [u64; N]) -> Result<[u64; N], i32> {
        ioctl(&self.file, b'K', number, words)
    }

    /// Allocates on the first GPU, at addresses where the CPU has anonymous memory.
    pub fn allocate(&self, bytes: u64, flags: u32) -> Result<Buffer, i32> {
        let address = mmap(0, bytes, None);
        let [_, _, handle, mmap_offset, _] =
            self.ioctl(0x16, [address, bytes, 0, address, pair(gpu_id(0), flags)])?;
        Ok(Buffer { handle, address, bytes, mmap_offset })
    }

    /// Allocates a buffer that the CPU and the first GPU can use.
    pub fn usable(&self, bytes: u64, flags: u32) -> Buffer {
        let buffer = self.allocate(bytes, flags).unwrap();
        if flags != USERPTR {
            self.map_to_cpu(buffer);
        }
        self.map(buffer, 0).unwrap();
        buffer
    }

    pub fn map_to_cpu(&self, buffer: Buffer) {
        mmap(buffer.address, buffer.bytes, Some((&self.render, buffer.mmap_offset)));
    }

    pub fn map(&self, buffer: Buffer, device: u32) -> Result<(), i32> {
        self.change_mapping(0x18, buffer, device)
    }

    pub fn unmap(&self, buffer: Buffer, device: u32) -> Result<(), i32> {
        self.change_mapping(0x19, buffer, device)
    }

    pub fn free(&self, buffer: Buffer) -> Result<(), i32> {
        self.ioctl(0x17, [buffer.handle]).map(drop)
    }

    fn change_mapping(&self, number: u8, buffer: Buffer, device: u32) -> Result<(), i32> {
        let gpus = [gpu_id(device)];
        self.ioctl(number, [buffer.handle, gpus.as_ptr() as u64, pair(1, 0)]).map(drop)
    }

    /// Creates an event that resets itself, and returns its id.
    pub fn create_event(&self, kind: u32) -> Result<u32, i32> {
        self.ioctl(0x08, [0, pair(0, kind), pair(1, 0), 0]).map(|words| words[3] as u32)
    }

    /// Waits for events, each with the age that was seen last. Returns their data, unless the time runs out.
    pub fn wait(
        &self,
        events: &[(u32, u64)],
        needs_all: bool,
        milliseconds: u32,
    ) -> Result<Option<Vec<[u64; 6]>>, i32> {
        let mut data = Vec::from_iter(events.iter().map(|&(id, age)| [age, 0, 0, 0, 0, id.into()]));
        let request =
            [data.as_mut_ptr() as u64, pair(data.len() as u32, needs_all.into()), milliseconds.into()];
        Ok((self.ioctl(0x0c, request)?[2] >> 32 == 0).then_some(data))
    }

    /// The data of an event that must come.
    pub fn wait_for(&self, event: u32) -> [u64; 6] {
        self.wait(&[(event, 0)], false, 60_000).unwrap().expect("the event comes")[0]
    }
}
