//! Virtual memory, as MemFabric uses it.

use super::calls::{ACL, HAL, LARGE, in_use, read, start, taken_since, try_write};
use crate::peer::{self, Peer};
use crate::{MIB, get, ok, pattern, status};

const WITHIN_SERVER: i32 = 0;
const REPLY: &[u8] = b"from the peer";

/// `struct ShareHandleAttr`, which is passed by value.
#[repr(C)]
struct Attribute([u32; 9]);

fn logic_id() -> u32 {
    let mut id = 0u32;
    ok!(ACL.rtGetLogicDevIdByUserDevId(0i32, &raw mut id));
    id
}

pub fn reserve(bytes: usize) -> usize {
    get!(usize: HAL.halMemAddressReserve(bytes, 0usize, 0usize, 0u64))
}

/// Huge pages of the first device's HBM.
pub fn try_create(bytes: usize) -> Result<usize, i32> {
    let (mut handle, properties) = (0usize, [1u32, logic_id(), 0, 1, 0, 0, 0, 0]);
    match status!(HAL.halMemCreate(&raw mut handle, bytes, properties.as_ptr(), 0u64)) {
        0 => Ok(handle),
        code => Err(code),
    }
}

fn try_map(address: usize, bytes: usize, handle: usize) -> i32 {
    status!(HAL.halMemMap(address, bytes, 0usize, handle, 0u64))
}

/// Maps new memory at `address` and gives its handle.
pub fn back(address: usize, bytes: usize) -> usize {
    let handle = try_create(bytes).unwrap();
    assert_eq!(try_map(address, bytes, handle), 0);
    handle
}

pub fn a_copy_crosses_neighbouring_mappings() {
    start();
    let (range, data) = (reserve(4 * MIB), pattern(2 * MIB));
    back(range, 2 * MIB);
    back(range + 2 * MIB, 2 * MIB);
    assert_eq!(try_write(range + MIB, &data), 0);
    assert!(read(range + MIB, MIB) == data[..MIB] && read(range + 2 * MIB, MIB) == data[MIB..]);
}

pub fn a_map_must_fit_a_free_part_of_its_range() {
    start();
    let (range, handle) = (reserve(8 * MIB), try_create(4 * MIB).unwrap());
    back(range + 2 * MIB, 2 * MIB);
    for (offset, bytes, fault) in [
        (6 * MIB, 4 * MIB, "leaves the range"),
        (0, 4 * MIB, "overlaps a mapping"),
        (4 * MIB + 4096, 2 * MIB, "is not aligned"),
    ] {
        assert_ne!(try_map(range + offset, bytes, handle), 0, "a map that {fault}");
    }
    assert_ne!(status!(HAL.halMemUnmap(range)), 0);
    assert_eq!(try_map(range + 4 * MIB, 4 * MIB, handle), 0);
}

pub fn released_memory_lives_until_it_is_unmapped() {
    start();
    let (before, range) = (in_use(), reserve(LARGE));
    ok!(HAL.halMemRelease(back(range, LARGE)));
    assert_eq!((try_write(range, REPLY), taken_since(before)), (0, 1));
    ok!(HAL.halMemUnmap(range));
    assert_eq!(taken_since(before), 0);
    ok!(HAL.halMemAddressFree(range));
}

pub fn released_memory_lives_until_the_peer_lets_go() {
    const NO_ALLOW_LIST: i32 = 0;

    start();
    let range = reserve(LARGE);
    let handle = back(range, LARGE);
    assert_eq!(try_write(range + MIB, &pattern(MIB)), 0);
    let (mut shared, mut short) = ([0u8; 128], 0u64);
    ok!(HAL.halMemExportToShareableHandleV2(handle, WITHIN_SERVER, 0u64, &raw mut shared));
    ok!(HAL.halMemTransShareableHandle(WITHIN_SERVER, &raw mut shared, &mut 0u32, &raw mut short));
    ok!(HAL.halMemShareHandleSetAttribute(short, NO_ALLOW_LIST, Attribute([1, 0, 0, 0, 0, 0, 0, 0, 0])));
    let mut peer = Peer::start("ascend::hal::importer", &shared);
    assert_eq!(read(range, REPLY.len()), REPLY);

    let while_shared = in_use();
    ok!(HAL.halMemUnmap(range));
    ok!(HAL.halMemRelease(handle));
    assert_eq!(taken_since(while_shared), 0);
    peer.resume();
    assert_eq!(taken_since(while_shared), -1);
}

pub fn importer() {
    start();
    let (shared, mut handle, range) = (peer::message::<128>(), 0usize, reserve(LARGE));
    ok!(HAL.halMemImportFromShareableHandleV2(WITHIN_SERVER, shared.as_ptr(), logic_id(), &raw mut handle));
    assert_eq!((try_map(range, LARGE, handle), try_write(range, REPLY)), (0, 0));
    peer::pause();
    assert!(read(range + MIB, MIB) == pattern(MIB));
    ok!(HAL.halMemUnmap(range));
    ok!(HAL.halMemRelease(handle));
    peer::pause();
}
