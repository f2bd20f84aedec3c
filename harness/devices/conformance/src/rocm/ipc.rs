//! Memory that another process has opened.

use super::{HIP, LARGE, allocate, free_bytes, read, taken_since, write};
use crate::peer::{self, Peer};
use crate::{MIB, get, ok, pattern, status};

const REPLY: &[u8] = b"from the peer";
const LAZY_ENABLE_PEER_ACCESS: u32 = 1;

/// `hipIpcMemHandle_t`, which is passed by value.
#[derive(Debug, PartialEq)]
#[repr(C)]
struct Handle([u8; 64]);

fn handle_of(buffer: usize) -> Handle {
    let mut handle = Handle([0; 64]);
    ok!(HIP.hipIpcGetMemHandle(&raw mut handle, buffer));
    handle
}

/// A buffer of [`LARGE`], and a peer that has checked its contents and has it open.
pub fn shared_buffer() -> (usize, Peer) {
    let buffer = allocate(LARGE);
    write(buffer + MIB, &pattern(MIB));
    (buffer, Peer::start("rocm::ipc::importer", &handle_of(buffer).0))
}

pub fn importer() {
    let buffer = get!(usize: HIP.hipIpcOpenMemHandle(Handle(peer::message()), LAZY_ENABLE_PEER_ACCESS));
    assert!(read(buffer + MIB, MIB) == pattern(MIB));
    write(buffer, REPLY);
    peer::pause();
    assert!(read(buffer + MIB, MIB) == pattern(MIB));
    ok!(HIP.hipIpcCloseMemHandle(buffer));
    peer::pause();
}

pub fn a_peer_reads_and_writes_a_buffer() {
    let (buffer, _peer) = shared_buffer();
    assert_eq!(read(buffer, REPLY.len()), REPLY);
}

pub fn freed_memory_lives_until_the_peer_closes_it() {
    let (buffer, mut peer) = shared_buffer();
    let without_buffer = free_bytes() + LARGE;
    ok!(HIP.hipFree(buffer));
    assert_eq!(taken_since(without_buffer), 1);
    peer.resume();
    assert_eq!(taken_since(without_buffer), 0);
}

pub fn freed_memory_lives_until_the_peer_dies() {
    let before = free_bytes();
    let (buffer, peer) = shared_buffer();
    ok!(HIP.hipFree(buffer));
    assert_ne!(taken_since(before), 0);
    drop(peer);
    assert_eq!(taken_since(before), 0);
}

pub fn a_handle_belongs_to_one_allocation() {
    let (first, second) = (allocate(4 * MIB), allocate(4 * MIB));
    assert_eq!(handle_of(first), handle_of(first));
    assert_ne!(handle_of(first), handle_of(second));
}

pub fn a_process_cannot_open_its_own_handle() {
    let handle = handle_of(allocate(4 * MIB));
    assert_ne!(status!(HIP.hipIpcOpenMemHandle(&mut 0usize, handle, LAZY_ENABLE_PEER_ACCESS)), 0);
}
