//! Memory that another process has opened. NVIDIA leaves it undefined what a free then does, but
//! every IPC cache depends on it, and the leaks are its effect.

use super::{CUDA, LARGE, allocate, free_bytes, read, start, taken_since, write};
use crate::peer::{self, Peer};
use crate::{MIB, get, ok, pattern};

const REPLY: &[u8] = b"from the peer";

/// `CUipcMemHandle`, which is passed by value.
#[repr(C)]
struct Handle([u8; 64]);

/// A buffer of [`LARGE`], and a peer that has checked its contents and has it open.
pub fn shared_buffer() -> (usize, Peer) {
    start();
    let buffer = allocate(LARGE);
    write(buffer + MIB, &pattern(MIB));
    let mut handle = Handle([0; 64]);
    ok!(CUDA.cuIpcGetMemHandle(&raw mut handle, buffer));
    (buffer, Peer::start("cuda::ipc::importer", &handle.0))
}

pub fn importer() {
    const LAZY_ENABLE_PEER_ACCESS: u32 = 1;

    start();
    let buffer = get!(usize: CUDA.cuIpcOpenMemHandle_v2(Handle(peer::message()), LAZY_ENABLE_PEER_ACCESS));
    assert!(read(buffer + MIB, MIB) == pattern(MIB));
    write(buffer, REPLY);
    peer::pause();
    assert!(read(buffer + MIB, MIB) == pattern(MIB));
    ok!(CUDA.cuIpcCloseMemHandle(buffer));
    peer::pause();
}

pub fn a_peer_reads_and_writes_a_buffer() {
    let (buffer, _peer) = shared_buffer();
    assert_eq!(read(buffer, REPLY.len()), REPLY);
}

pub fn freed_memory_lives_until_the_peer_closes_it() {
    let (buffer, mut peer) = shared_buffer();
    let without_buffer = free_bytes() + LARGE;
    ok!(CUDA.cuMemFree_v2(buffer));
    assert_eq!(taken_since(without_buffer), 1);
    peer.resume();
    assert_eq!(taken_since(without_buffer), 0);
}

pub fn freed_memory_lives_until_the_peer_dies() {
    start();
    let before = free_bytes();
    let (buffer, peer) = shared_buffer();
    ok!(CUDA.cuMemFree_v2(buffer));
    assert_ne!(taken_since(before), 0);
    drop(peer);
    assert_eq!(taken_since(before), 0);
}
