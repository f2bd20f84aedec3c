//! The work on the streams of a virtual device, as the device reports it.

use std::time::{Duration, Instant};

use rankle_device_model::Notice;

use crate::fork::ProcessLocal;
use crate::rank::ThisRank;
use crate::thread::{self, Errno};

/// How long a sample waits for kernels that do not get on. They may be waiting for what this thread does next.
const LONGEST_STALL: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Kernels {
    unfinished: u64,
    /// Whether a sample has waited for them in vain, after which none waits again.
    have_stalled: bool,
}

static KERNELS: ProcessLocal<Kernels> = ProcessLocal::new();

/// The virtual devices look this function up by its name.
#[unsafe(no_mangle)]
extern "C" fn rankle_device_notice(notice: Notice) {
    let _errno = Errno::save();
    let Some(journal) = ThisRank::journal() else { return };
    match notice {
        Notice::DeviceStarted => journal.note_virtual_device(),
        Notice::ThreadServesDevice => thread::with(|thread| thread.become_background_thread(journal)),
        Notice::ThreadServesProgram => thread::with(|thread| thread.become_foreground_thread()),
        Notice::Progress => journal.note_progress(),
        Notice::KernelLaunched => KERNELS.lock().unfinished += 1,
        Notice::KernelEnded => KERNELS.lock().unfinished -= 1,
    }
}

/// Lets the kernels finish before a sample. An interpreted kernel takes the host's memory, and is so slow that a
/// program would run further ahead of it in each round, which looks like a leak.
pub fn let_kernels_finish(rank: &ThisRank) {
    let are_due = |kernels: &Kernels| kernels.unfinished > 0 && !kernels.have_stalled;
    let (mut steps, mut since) = (rank.journal.steps(), Instant::now());
    while are_due(&KERNELS.lock()) {
        std::thread::sleep(Duration::from_micros(200));
        if steps != rank.journal.steps() {
            (steps, since) = (rank.journal.steps(), Instant::now());
        }
        KERNELS.lock().have_stalled |= since.elapsed() > LONGEST_STALL;
    }
}
