//! Addresses, copies and what the model costs its host.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::os::unix::fs::MetadataExt;

use rankle_device_model::{Access, AddressPolicy, Config, Error, Memory, Reservation, Session};

use crate::{Job, MIB, alone, read, write};

fn job(addresses: AddressPolicy) -> Job {
    Job::new(Config { addresses, ..Config::default() })
}

/// Allocates and frees, and returns where the buffer was.
fn visit(memory: &mut Memory, bytes: usize) -> usize {
    let address = memory.allocate(0, bytes, 0).unwrap();
    memory.release(address).unwrap();
    address
}

#[test]
fn the_policy_decides_whether_an_address_comes_back() {
    let _alone = alone();
    // A fresh address leaves a gap, and the next large buffer is aligned.
    for (policy, step) in [(AddressPolicy::Fresh, 4 * MIB), (AddressPolicy::Reuse, 0)] {
        let job = job(policy);
        let mut rank = job.rank(0);
        let first = visit(&mut rank, 2 * MIB);
        assert_eq!(visit(&mut rank, 4 * MIB), first + step, "{policy:?}");
    }
}

#[test]
fn a_reused_address_has_a_new_id_and_handle() {
    let _alone = alone();
    let job = job(AddressPolicy::Reuse);
    let mut rank = job.rank(0);
    let [first, second] = [(); 2].map(|()| {
        let address = rank.allocate(0, MIB, 0).unwrap();
        let seen = (rank.find(address).unwrap(), rank.export(address).unwrap());
        rank.release(address).unwrap();
        seen
    });
    assert_eq!(first.0.start, second.0.start);
    assert_ne!(first.0.id, second.0.id);
    assert_ne!(first.1, second.1);
}

#[test]
fn occupying_a_freed_range_moves_the_next_buffer() {
    let _alone = alone();
    for policy in [AddressPolicy::Reuse, AddressPolicy::Fresh] {
        let job = job(policy);
        let mut rank = job.rank(0);
        let mut occupied: Vec<Reservation> = Vec::new();
        for round in 1..=40 {
            let address = visit(&mut rank, round * MIB);
            assert!(occupied.iter().all(|range| !range.range().contains(&address)));
            occupied.push(Reservation::at(address, round * MIB).unwrap());
        }
    }
}

#[test]
fn foreign_mappings_are_left_alone() {
    let _alone = alone();
    let job = job(AddressPolicy::Reuse);
    let mut rank = job.rank(0);
    let start = visit(&mut rank, 8 * MIB);
    let foreign = Reservation::at(start + 4 * MIB, 32 << 30).unwrap();
    let file = tempfile::tempfile().unwrap();
    file.set_len(1).unwrap();
    foreign.map(0, 1, &file).unwrap();
    let byte = foreign.start() as *mut u8;
    // SAFETY: the byte was just mapped.
    unsafe { byte.write(7) };

    assert_eq!(visit(&mut rank, 8 * MIB), foreign.range().end);
    assert_eq!(visit(&mut rank, 4 * MIB), start);
    // SAFETY: the byte is still mapped, or the test rightly crashes.
    assert_eq!(unsafe { byte.read() }, 7);
    assert!(matches!(foreign.map(32 << 30, 1, &file), Err(Error::InvalidRange)));
}

#[test]
fn copies_and_fills_stay_in_bounds() {
    let _alone = alone();
    let job = job(AddressPolicy::Fresh);
    let mut rank = job.rank(0);
    let device = rank.allocate(0, 200_000, 0).unwrap();
    let other = rank.allocate(1, 200_000, 0).unwrap();
    let managed = rank.allocate_managed(200_000, 0).unwrap();
    for start in [device, managed] {
        // SAFETY: every span is in memory from the model.
        unsafe {
            rank.span(start + 2, 199_996).unwrap().fill(&[1, 2]).unwrap();
            rank.span(start + 4, 2).unwrap().fill(&[0]).unwrap();
            let all = rank.span(start, 200_000).unwrap();
            rank.span(other, 200_000).unwrap().copy_from(&all).unwrap();
        }
        assert_eq!(read(&rank, other, 8), [0, 0, 1, 2, 0, 0, 1, 2]);
        assert_eq!(read(&rank, other + 199_996, 4), [1, 2, 0, 0]);
        assert!(matches!(rank.span(start + 1, 200_000), Err(Error::InvalidRange)));
    }
}

#[test]
fn host_access_shows_the_same_bytes() {
    let _alone = alone();
    let job = job(AddressPolicy::Fresh);
    let mut owner = job.rank(0);
    let mut peer = Memory::new(Session::join(&job.ledger, Some(1)).unwrap(), Access::Host).unwrap();
    let buffer = owner.allocate(0, 4, 0).unwrap();
    let import = peer.import(&owner.export(buffer).unwrap(), 0).unwrap();
    write(&owner, buffer, b"ping");
    // SAFETY: with host access the import is mapped.
    assert_eq!(&unsafe { (import as *mut [u8; 4]).replace(*b"pong") }, b"ping");
    assert_eq!(read(&owner, buffer, 4), b"pong");
}

#[test]
fn imports_are_counted_and_checked() {
    let _alone = alone();
    let (job, other_job) = (job(AddressPolicy::Fresh), job(AddressPolicy::Fresh));
    let (mut owner, mut peer) = (job.rank(0), job.rank(1));
    let buffer = owner.allocate(0, 2 * MIB, 0).unwrap();
    let handle = owner.export(buffer + 5).unwrap();
    assert!(matches!(owner.import(&handle, 0), Err(Error::OwnHandle)));
    assert!(matches!(other_job.rank(1).import(&handle, 0), Err(Error::InvalidHandle)));

    let import = peer.import(&handle, 0).unwrap();
    assert_eq!(peer.import(&handle, 0).unwrap(), import);
    assert!(matches!(peer.export(import), Err(Error::InvalidAddress)));
    peer.import(&handle, 9).unwrap();
    owner.release(buffer).unwrap();
    peer.release_context(9);
    for left in [2 * MIB as u64, 0] {
        peer.release(import).unwrap();
        assert_eq!(job.ledger.used(0).unwrap(), left);
    }
    assert!(matches!(peer.import(&handle, 0), Err(Error::StaleHandle)));
}

#[test]
fn the_host_pays_only_for_what_is_written() {
    let _alone = alone();
    let job = job(AddressPolicy::Fresh);
    let mut rank = job.rank(0);
    let buffer = rank.allocate(0, 8 << 30, 0).unwrap();
    write(&rank, buffer + (4 << 30), b"x");
    let stored = job.buffer_files()[0].blocks() * 512;
    assert!(stored <= 4 * MIB as u64, "{stored} bytes");
}

thread_local!(static HEAP: Cell<isize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it only counts what the system's allocator does.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set(HEAP.get() + layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.set(HEAP.get() - layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_correct_program_sees_no_growth() {
    let _alone = alone();
    let job = job(AddressPolicy::Fresh);
    let (mut owner, mut peer) = (job.rank(0), job.rank(1));
    let mut footprint_after = |rounds: usize| {
        for round in 1..=rounds {
            let buffer = owner.allocate(0, round * MIB, 0).unwrap();
            let import = peer.import(&owner.export(buffer).unwrap(), 0).unwrap();
            write(&peer, import, b"data");
            owner.release(buffer).unwrap();
            peer.release(import).unwrap();
        }
        let table = fs::metadata(job.folder.path().join("ledger")).unwrap().len();
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().count();
        (HEAP.get(), descriptors, table)
    };
    assert_eq!(footprint_after(2), footprint_after(200));
    assert!(job.buffer_files().is_empty());
}
