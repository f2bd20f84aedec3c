//! Memory that another process has opened, through the calls that CUDA and HIP both have. NVIDIA leaves it undefined
//! what a free then does, but every IPC cache depends on it, and the leaks are its effect.

use crate::measure::SHARED;
use crate::peer::{self, Peer};
use crate::{MIB, pattern};

pub const LAZY_ENABLE_PEER_ACCESS: u32 = 1;
const REPLY: &[u8] = b"from the peer";

/// `CUipcMemHandle` or `hipIpcMemHandle_t`, which is passed by value.
#[derive(Debug, PartialEq)]
#[repr(C)]
pub struct Handle(pub [u8; 64]);

impl Default for Handle {
    fn default() -> Self {
        Self([0; 64])
    }
}

/// A vendor's calls for sharing device memory.
pub struct Gpu {
    /// The role in which this program runs [`importer`] with these calls.
    pub importer: &'static str,
    pub start: fn(),
    pub allocate: fn(usize) -> usize,
    pub free: fn(usize),
    pub write: fn(usize, &[u8]),
    pub read: fn(usize, usize) -> Vec<u8>,
    pub free_bytes: fn() -> usize,
    pub export: fn(usize) -> Handle,
    pub open: fn(Handle) -> usize,
    pub close: fn(usize),
}

impl Gpu {
    /// How many buffers of [`SHARED`] bytes have gone since `free_before`, to the nearest.
    pub fn taken_since(&self, free_before: usize) -> usize {
        (free_before.saturating_sub((self.free_bytes)()) + SHARED / 2) / SHARED
    }
}

/// A buffer of [`SHARED`] bytes, and a peer that has checked its contents and has it open.
pub fn shared_buffer(gpu: &Gpu) -> (usize, Peer) {
    (gpu.start)();
    let buffer = (gpu.allocate)(SHARED);
    (gpu.write)(buffer + MIB, &pattern(MIB));
    (buffer, Peer::start(gpu.importer, &(gpu.export)(buffer).0))
}

pub fn importer(gpu: &Gpu) {
    (gpu.start)();
    let buffer = (gpu.open)(Handle(peer::message()));
    assert!((gpu.read)(buffer + MIB, MIB) == pattern(MIB));
    (gpu.write)(buffer, REPLY);
    peer::pause();
    assert!((gpu.read)(buffer + MIB, MIB) == pattern(MIB));
    (gpu.close)(buffer);
    peer::pause();
}

pub fn a_peer_reads_and_writes_a_buffer(gpu: &Gpu) {
    let (buffer, _peer) = shared_buffer(gpu);
    assert_eq!((gpu.read)(buffer, REPLY.len()), REPLY);
}

pub fn freed_memory_lives_until_the_peer_closes_it(gpu: &Gpu) {
    let (buffer, mut peer) = shared_buffer(gpu);
    let without_buffer = (gpu.free_bytes)() + SHARED;
    (gpu.free)(buffer);
    assert_eq!(gpu.taken_since(without_buffer), 1);
    peer.resume();
    assert_eq!(gpu.taken_since(without_buffer), 0);
}

pub fn freed_memory_lives_until_the_peer_dies(gpu: &Gpu) {
    (gpu.start)();
    // With its first work, ROCr sets scratch memory aside for good.
    (gpu.write)((gpu.allocate)(MIB), REPLY);
    let before = (gpu.free_bytes)();
    let (buffer, peer) = shared_buffer(gpu);
    (gpu.free)(buffer);
    assert_ne!(gpu.taken_since(before), 0);
    drop(peer);
    assert_eq!(gpu.taken_since(before), 0);
}
