//! Which threads a stack starts for itself. Those may spin or wake for ever, and say nothing about progress.

use std::ffi::c_void;

use rankle_protocol::device::DeviceKind;

use super::{RealCall, hooks};
use crate::objects::{Object, Objects};
use crate::rank::ThisRank;
use crate::signals::with_spare_stack;
use crate::thread;

hooks! {
    pthread_create => create;
}

pub type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// # Safety
/// The words are those of `pthread_create`.
unsafe fn create([thread, attributes, routine, argument]: [usize; 4], real: RealCall) -> usize {
    let create =
        |start| with_spare_stack(start, |[routine, argument]| real([thread, attributes, routine, argument]));
    let is_of_stack =
        thread::with(|it| it.works_for_stack() || it.in_driver.get().is_some()) || is_in_runtime(routine);
    let is_of_library = thread::with(|it| it.is_in_declared_call() || it.is_background_thread());
    let run: Routine = match (is_of_stack, is_of_library) {
        (true, _) => run::<true>,
        // The library of a declared call may leave its calls of MPI to a thread, and those count.
        (false, true) => run::<false>,
        (false, false) => return create([routine, argument]),
    };
    let start = Box::into_raw(Box::new([routine, argument]));
    let status = create([run as usize, start as usize]);
    if status as i32 != 0 {
        // SAFETY: no thread has started that would take it.
        drop(unsafe { Box::from_raw(start) });
    }
    status
}

/// Whether `routine` is in AMD's HIP or ROCr, which start threads in whichever call first needs them.
fn is_in_runtime(routine: usize) -> bool {
    let device = ThisRank::joined().and_then(|rank| rank.plan.device);
    let runtimes = device.map_or(&[][..], DeviceKind::runtime_libraries);
    let is_runtime = |object: &Object| runtimes.iter().any(|name| object.file_name().starts_with(name));
    !runtimes.is_empty()
        && Objects::loaded().all.iter().any(|it| it.addresses.contains(&routine) && is_runtime(it))
}

unsafe extern "C-unwind" fn run<const BELONGS_TO_STACK: bool>(start: *mut c_void) -> *mut c_void {
    // SAFETY: `create` has made it for this thread.
    let [routine, argument] = *unsafe { Box::from_raw(start.cast::<[usize; 2]>()) };
    if let Some(rank) = ThisRank::joined() {
        thread::with(|thread| {
            thread.belongs_to_stack.set(BELONGS_TO_STACK);
            thread.become_background_thread(&rank.journal);
        });
    }
    // SAFETY: these are the routine and the argument that `pthread_create` was given.
    unsafe { std::mem::transmute::<usize, Routine>(routine)(argument as *mut c_void) }
}
