//! What a call's result tells the checkers.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::call::{Api, Arg, Call, Kind, Returns};
use rankle_protocol::event::Event;

use crate::intercept::Passage;
use crate::rank::{Quota, ThisRank};
use crate::{device, mpi, nccl, resolve};

#[inline]
pub fn result(passage: &Passage<'_>, result: usize) {
    if passage.failed(result) && !passage.internal {
        error(passage, result);
    }
    if matches!(passage.call, Call::MpiInit | Call::MpiInitThread) && !passage.failed(result) {
        world(passage.rank);
    }
    match passage.call.kind() {
        Kind::SymmetricAlloc => symmetric_block(passage, result),
        // MPICH's abort returns and counts on the launcher's kill, which the shim passes on a little late.
        Kind::Abort if passage.call.api() == Api::Mpi => {
            std::thread::sleep(std::time::Duration::from_secs(2))
        }
        Kind::Driver if !passage.failed(result) => device::observe(passage),
        // Stacks load their plug-ins as they start, and some only at the first transfer.
        Kind::Start | Kind::Finish => libraries(passage.rank),
        _ => {}
    }
}

/// Under a launcher that is not its own, an MPI makes each rank a job by itself, and says nothing.
#[cold]
fn world(rank: &ThisRank) {
    if rank.plan.ranks > 1 && mpi::world_size() == Some(1) {
        let reason =
            "its MPI_COMM_WORLD has one rank, so the launcher does not belong to the program's MPI".into();
        rank.events.emit(&Event::Unable { reason });
    }
}

/// Records the loaded libraries, if there are more than there were.
pub fn libraries(rank: &ThisRank) {
    static RECORDED: AtomicUsize = AtomicUsize::new(0);
    let paths = resolve::loaded_libraries();
    if RECORDED.fetch_max(paths.len(), Relaxed) < paths.len() {
        let paths = paths.into_iter().map(|path| path.canonicalize().unwrap_or(path));
        rank.events.emit(&Event::Libraries { paths: paths.filter(|path| path.to_str().is_some()).collect() });
    }
}

fn requested_bytes(passage: &Passage<'_>) -> u64 {
    let factors = passage.call.args().iter().zip(passage.words.iter());
    let factors = factors.filter(|(arg, _)| matches!(arg, Arg::Size | Arg::Elements(_)));
    factors.fold(1, |bytes: u64, (_, word)| bytes.saturating_mul(*word as u64))
}

#[cold]
fn error(passage: &Passage<'_>, result: usize) {
    static ERRORS: Quota = Quota::new();
    let (call, code) = (passage.call, result as i32);
    if call.returns() == Returns::Pointer && requested_bytes(passage) == 0 {
        return;
    }
    if call.api() == Api::Nccl && code == nccl::IN_PROGRESS {
        return;
    }
    libraries(passage.rank);
    passage.rank.emit_within(&ERRORS, || {
        let (class, message) = match (call.returns(), call.api()) {
            (Returns::Pointer, _) => (Some("NULL".into()), None),
            // An MPI that failed to start cannot be asked.
            (_, Api::Mpi) if call.kind() != Kind::Start => mpi::describe_error(code),
            (_, Api::Nccl) => (nccl::name_of(code), None),
            _ => (None, None),
        };
        Event::Error { call: call.to_string(), code: code.into(), class, message }
    });
}

#[cold]
fn symmetric_block(passage: &Passage<'_>, address: usize) {
    // Ranks are compared block by block, so all must stop recording at the same one.
    static BLOCKS: AtomicUsize = AtomicUsize::new(0);
    if BLOCKS.fetch_add(1, Relaxed) < 4096 {
        let (call, size) = (passage.call.to_string(), requested_bytes(passage));
        passage.rank.events.emit(&Event::SymmetricBlock { call, size, address: address as u64 });
    }
}
