//! Writes a snapshot of the calling thread. All but `start` is safe in a signal handler.

use std::ffi::{CStr, c_int};
use std::io::{self, Write};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use rankle_protocol::layout::RankDir;
use rankle_protocol::snapshot::{Buffer, FILE_PREFIX, REQUEST, Thread, Writer};

use crate::hooks::open;
use crate::hooks::unloading::with_earlier_code;
use crate::rank::ThisRank;

/// A snapshot is never larger. Under a lower limit on files, writing one could raise SIGXFSZ.
const LARGEST: u64 = 32 << 20;
const LONGEST_PATH: usize = libc::PATH_MAX as usize + 32;

/// The memory that writing takes, since a handler's stack may be small.
struct Room {
    buffer: Buffer,
    path: [u8; LONGEST_PATH],
    finished_path: [u8; LONGEST_PATH],
}

static ROOM: Mutex<Room> = Mutex::new(Room { buffer: [0; _], path: [0; _], finished_path: [0; _] });
static FOLDER: OnceLock<RankDir> = OnceLock::new();

pub fn start(folder: &RankDir) {
    FOLDER.get_or_init(|| folder.clone());
}

/// Takes a snapshot of the caller.
#[inline(never)]
pub fn take_here() {
    unsafe extern "C" {
        fn getcontext(context: *mut libc::ucontext_t) -> c_int;
    }
    // SAFETY: all zeros is a valid context. The call fills it in, and returns only once since nothing resumes it.
    let mut context = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    if unsafe { getcontext(&mut context) } == 0 {
        take(0, &context);
    }
}

pub fn take(signal: c_int, context: &libc::ucontext_t) {
    let thread = Thread {
        process: std::process::id(),
        id: crate::thread::id(),
        signal,
        has_called: ThisRank::joined().is_some_and(ThisRank::is_this_process),
        ..registers_in(&context.uc_mcontext)
    };
    // A tool in a pipeline is ended by SIGPIPE as a matter of course.
    if limit(libc::RLIMIT_FSIZE) >= LARGEST && (signal != libc::SIGPIPE || thread.has_called) {
        with_room(|room| write(&thread, room));
    }
}

/// Removes the snapshot of the calling thread.
pub fn discard() {
    with_room(|room| {
        let path = path_in(&mut room.path, "")?;
        // SAFETY: the path is a C string.
        Some(unsafe { libc::unlink(path.as_ptr()) })
    });
}

/// Gives up after some seconds, since the lock's holder may be this very thread, or one that a `fork` has left behind.
fn with_room<T>(work: impl FnOnce(&mut Room) -> Option<T>) {
    let attempt = |_| ROOM.try_lock().map_err(|_| std::thread::sleep(Duration::from_millis(1))).ok();
    (0..2000).find_map(attempt).and_then(|mut room| work(&mut room));
}

fn write(thread: &Thread, Room { buffer, path, finished_path }: &mut Room) -> Option<()> {
    // The supervisor stops a rank as soon as the file is there, so it gets its name last.
    let (path, finished_path) = (path_in(path, ".partial")?, path_in(finished_path, "")?);
    let open_all = || {
        let (maps, memory) =
            (open(c"/proc/self/maps", libc::O_RDONLY)?, open(c"/proc/self/mem", libc::O_RDONLY)?);
        Some(Writer { maps, memory, output: open(path, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)? })
    };
    let writer = open_all().or_else(|| make_room_for_files(thread).then(open_all)?)?;
    // Whatever has been written is of use.
    let _ = with_earlier_code(|earlier| writer.write(thread, earlier, buffer));
    // SAFETY: both paths are C strings.
    (unsafe { libc::rename(path.as_ptr(), finished_path.as_ptr()) } == 0).then_some(())
}

/// Closes the last descriptors of a process that has run out of them, if it has crashed or is stuck.
fn make_room_for_files(thread: &Thread) -> bool {
    let is_over =
        thread.signal == REQUEST || thread.signal != 0 && super::handlers::theirs(thread.signal).is_none();
    let is_needed = is_over && io::Error::last_os_error().raw_os_error() == Some(libc::EMFILE);
    for descriptor in (3..limit(libc::RLIMIT_NOFILE) as c_int).rev().take(3).filter(|_| is_needed) {
        // SAFETY: the process does not go on, so nothing relies on the descriptor any more.
        unsafe { libc::close(descriptor) };
    }
    is_needed
}

fn path_in<'a>(room: &'a mut [u8], ending: &str) -> Option<&'a CStr> {
    let mut rest = &mut *room;
    rest.write_all(FOLDER.get()?.0.as_os_str().as_encoded_bytes()).ok()?;
    write!(rest, "/{FILE_PREFIX}{}{ending}\0", crate::thread::id()).ok()?;
    CStr::from_bytes_until_nul(room).ok()
}

fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call only fills the value in.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

#[cfg(target_arch = "x86_64")]
fn registers_in(context: &libc::mcontext_t) -> Thread {
    use libc::{REG_R8, REG_R15, REG_RAX, REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP};
    let first = [REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP];
    let value = |place: c_int| context.gregs[place as usize] as u64;
    Thread::at(value(libc::REG_RIP), first.into_iter().chain(REG_R8..=REG_R15).map(value))
}

#[cfg(target_arch = "aarch64")]
fn registers_in(context: &libc::mcontext_t) -> Thread {
    Thread::at(context.pc, context.regs.into_iter().chain([context.sp]))
}
