//! Memory that a workload cannot get says nothing about the stack.
//!
//! Rust aborts a program whose allocation fails, and that would count as a crash. Its hook for this is not stable,
//! so the allocator itself ends the rank.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rankle_protocol::event::{CANNOT_RECORD, Event};
use rankle_protocol::units::Bytes;

use crate::Job;

/// The job to which a failure is reported, once this process has joined it.
pub static JOB: OnceLock<&Job> = OnceLock::new();

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

struct Reporting;

// SAFETY: every call goes to the system's allocator unchanged, and nothing here unwinds.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn checked(block: *mut u8, size: usize) -> *mut u8 {
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    if !block.is_null() {
        return block;
    }
    // The report needs a little memory too. If even that is refused, the exit status alone tells.
    if let Some(job) = JOB.get().filter(|_| !IS_REPORTING.swap(true, Ordering::Relaxed)) {
        let reason = format!("rankle's own workload cannot allocate {}", Bytes(size as u64).rounded());
        job.emit(&Event::Unable { reason });
    }
    // SAFETY: `_exit` takes no pointers and does not return.
    unsafe { libc::_exit(CANNOT_RECORD) }
}
