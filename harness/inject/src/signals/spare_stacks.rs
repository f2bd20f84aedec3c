//! Stacks for signal handlers, without which a thread that overflows its own would die with no snapshot.
//!
//! They are a fixed part of this library, so they never show as a leak, and take no memory until they are used.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::hooks::threads::Routine;

/// Further threads go without.
const STACKS: usize = 32;
/// The stacks' own handlers run here too, and some read debug information.
const STACK_BYTES: usize = 256 << 10;
/// The main thread's is as large as its usual stack, so that no handler has less room than without us.
const MAIN_STACK_BYTES: usize = 8 << 20;
/// The owner of a stack whose thread is yet to start.
const PROMISED: u32 = u32::MAX;

static mut MEMORY: [u8; MAIN_STACK_BYTES + (STACKS - 1) * STACK_BYTES] = [0; _];
static CLAIMS: [Claim; STACKS] = [const { Claim::new() }; STACKS];
static ARE_WANTED: AtomicBool = AtomicBool::new(false);

struct Claim {
    /// The id of the thread that has or had the stack, or 0.
    owner: AtomicU32,
    /// The routine and the argument with which that thread starts.
    start: [AtomicUsize; 2],
}

impl Claim {
    const fn new() -> Self {
        Self { owner: AtomicU32::new(0), start: [AtomicUsize::new(0), AtomicUsize::new(0)] }
    }

    fn take(&self) -> bool {
        let owner = self.owner.load(Relaxed);
        // SAFETY: signal 0 only asks whether the thread exists.
        let has_ended = || unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), owner, 0) } != 0;
        (owner == 0 || owner != PROMISED && has_ended())
            && self.owner.compare_exchange(owner, PROMISED, Acquire, Relaxed).is_ok()
    }
}

/// Gives the main thread the first stack.
pub fn start() {
    ARE_WANTED.store(true, Relaxed);
    adopt(0);
}

/// Has `create` start a thread, with a routine and an argument that set a spare stack up and then run those of `start`.
/// `create` returns the status of `pthread_create`.
pub fn with_spare_stack(start: [usize; 2], create: impl FnOnce([usize; 2]) -> usize) -> usize {
    let _errno = crate::thread::Errno::save();
    let Some(number) = (1..STACKS).find(|number| ARE_WANTED.load(Relaxed) && CLAIMS[*number].take()) else {
        return create(start);
    };
    CLAIMS[number].start.iter().zip(start).for_each(|(place, word)| place.store(word, Relaxed));
    let status = create([run as Routine as usize, number]);
    if status as i32 != 0 {
        CLAIMS[number].owner.store(0, Relaxed);
    }
    status
}

unsafe extern "C-unwind" fn run(number: *mut c_void) -> *mut c_void {
    let [routine, argument] = CLAIMS[number as usize].start.each_ref().map(|word| word.load(Relaxed));
    adopt(number as usize);
    // SAFETY: these are the routine and the argument that `pthread_create` was given.
    unsafe { std::mem::transmute::<usize, Routine>(routine)(argument as *mut c_void) }
}

/// Makes the stack with this number the calling thread's, unless that has one.
fn adopt(number: usize) {
    CLAIMS[number].owner.store(crate::thread::id(), Release);
    let bytes = if number == 0 { MAIN_STACK_BYTES } else { STACK_BYTES };
    let memory =
        (&raw mut MEMORY).cast::<c_void>().wrapping_byte_add(MAIN_STACK_BYTES + number * STACK_BYTES - bytes);
    let mut present = libc::stack_t { ss_sp: null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: no living thread has this memory, and it is never freed.
    unsafe {
        if libc::sigaltstack(null(), &mut present) == 0 && present.ss_flags & libc::SS_DISABLE != 0 {
            libc::sigaltstack(&libc::stack_t { ss_sp: memory, ss_flags: 0, ss_size: bytes }, null_mut());
        }
    }
}
