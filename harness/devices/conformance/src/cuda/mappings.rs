//! Virtual memory management.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::calls::{CUDA, GPU, INVALID_VALUE, LARGE, free_bytes, read, start, write};
use crate::peer::{self, Peer};
use crate::{MIB, get, ok, pattern, status};

const FILE_DESCRIPTOR: i32 = 1;
/// `CUmemAllocationProp`: pinned memory that can be shared by descriptor, on device 0.
const PROPERTIES: [i32; 8] = [1, FILE_DESCRIPTOR, 1, 0, 0, 0, 0, 0];
/// `CUmemAccessDesc`: device 0 may read and write.
const READ_WRITE: [i32; 3] = [1, 0, 3];

fn create() -> u64 {
    get!(u64: CUDA.cuMemCreate(LARGE, &PROPERTIES, 0u64))
}

fn reserve(bytes: usize) -> usize {
    get!(usize: CUDA.cuMemAddressReserve(bytes, 0usize, 0usize, 0u64))
}

/// Maps the memory of `handle`, and releases the handle.
fn map(start: usize, handle: u64) -> usize {
    ok!(CUDA.cuMemMap(start, LARGE, 0usize, handle, 0u64));
    ok!(CUDA.cuMemSetAccess(start, LARGE, &READ_WRITE, 1usize));
    ok!(CUDA.cuMemRelease(handle));
    start
}

pub fn a_copy_crosses_neighbouring_mappings() {
    start();
    let (range, data) = (reserve(4 * LARGE), pattern(2 * MIB));
    let [_, second, _, fourth] = [0, 1, 2, 3].map(|index| map(range + index * LARGE, create()));
    write(second - MIB, &data);
    ok!(CUDA.cuMemcpyDtoD_v2(fourth - 5, second - MIB, data.len()));
    assert!(read(fourth - 5, data.len()) == data);
    assert_eq!(read(fourth, 8), data[5..13]);
}

pub fn memory_lives_while_it_has_a_handle_or_a_mapping() {
    start();
    let (before, handle) = (free_bytes(), create());
    let range = map(reserve(LARGE), handle);
    assert_eq!(GPU.taken_since(before), 1);
    assert_eq!(get!(u64: CUDA.cuMemRetainAllocationHandle(range + MIB)), handle);
    ok!(CUDA.cuMemUnmap(range, LARGE));
    assert_eq!(GPU.taken_since(before), 1);
    ok!(CUDA.cuMemRelease(handle));
    assert_eq!(GPU.taken_since(before), 0);
    ok!(CUDA.cuMemAddressFree(range, LARGE));
}

pub fn a_mapping_needs_a_free_place_and_access() {
    start();
    let (range, handle) = (reserve(LARGE), create());
    let granularity = get!(usize: CUDA.cuMemGetAllocationGranularity(&PROPERTIES, 0i32));
    assert_eq!(status!(CUDA.cuMemCreate(&mut 0u64, granularity + 1, &PROPERTIES, 0u64)), INVALID_VALUE);
    ok!(CUDA.cuMemMap(range, LARGE, 0usize, handle, 0u64));
    assert_ne!(status!(CUDA.cuMemMap(range, LARGE, 0usize, handle, 0u64)), 0);
    assert_ne!(status!(CUDA.cuMemUnmap(range, granularity)), 0);
    assert_ne!(status!(CUDA.cuMemcpyDtoH_v2(&mut 0u8, range, 1usize)), 0);
}

pub fn a_descriptor_carries_memory_to_a_peer_and_keeps_it_alive() {
    start();
    let (before, handle) = (free_bytes(), create());
    let descriptor = get!(i32: CUDA.cuMemExportToShareableHandle(handle, FILE_DESCRIPTOR, 0u64));
    // SAFETY: the descriptor is new. Without its flags, the peer inherits it.
    let descriptor = unsafe {
        libc::fcntl(descriptor, libc::F_SETFD, 0);
        OwnedFd::from_raw_fd(descriptor)
    };
    let range = map(reserve(LARGE), handle);
    write(range, &pattern(MIB));
    ok!(CUDA.cuMemUnmap(range, LARGE));
    drop(Peer::start("cuda::mappings::importer", &descriptor.as_raw_fd().to_le_bytes()));
    assert_eq!(GPU.taken_since(before), 1);
    drop(descriptor);
    assert_eq!(GPU.taken_since(before), 0);
}

pub fn importer() {
    start();
    let descriptor = i32::from_le_bytes(peer::message()) as usize;
    let handle = get!(u64: CUDA.cuMemImportFromShareableHandle(descriptor, FILE_DESCRIPTOR));
    assert!(read(map(reserve(LARGE), handle), MIB) == pattern(MIB));
    peer::pause();
}
