//! What a call's result tells the checkers.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::call::{Api, Arg, Call, Found, Kind, Returns};
use rankle_protocol::event::Event;

use crate::intercept::Passage;
use crate::rank::{Quota, ThisRank};
use crate::{device, mpi, nccl, resolve};

#[inline]
pub fn result(passage: &Passage<'_>, result: usize) {
    if passage.failed(result) && !passage.internal {
        let is_empty = passage.call.returns() == Returns::Pointer && requested_bytes(passage) == 0;
        (!is_empty).then(|| error(passage.rank, passage.call, result as i32));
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
        Kind::Poll(Found::State(place)) if result as i32 == 0 => nccl::observe_state(passage, place),
        // Stacks load their plug-ins as they start, and some only at the first transfer.
        Kind::Start | Kind::Finish => libraries(passage.rank),
        _ => {}
    }
}

/// Under a launcher that is not its own, an MPI makes each rank a job by itself, and says nothing.
#[cold]
fn world(rank: &ThisRank) {
    if rank.plan.ranks > 1 && !rank.is_spawned && mpi::world_size() == Some(1) {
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
        rank.events.emit(&Event::Libraries { paths: canonical(paths) });
    }
}

/// The files behind `paths`, as far as an event can name them.
pub fn canonical(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let files = paths.into_iter().map(|path| path.canonicalize().unwrap_or(path));
    files.filter(|path| path.to_str().is_some()).collect()
}

fn requested_bytes(passage: &Passage<'_>) -> u64 {
    let factors = passage.call.args().iter().zip(passage.words.iter());
    let factors = factors.filter(|(arg, _)| matches!(arg, Arg::Size | Arg::Elements(_)));
    factors.fold(1, |bytes: u64, (_, word)| bytes.saturating_mul(*word as u64))
}

#[cold]
pub fn error(rank: &ThisRank, call: Call, code: i32) {
    static ERRORS: Quota = Quota::new();
    static ERRORS_AFTER_FAULT: Quota = Quota::new();
    libraries(rank);
    // Errors that the program has handled before must not crowd out those that answer a fault.
    let has_fired = rank.faults.iter().any(|fault| fault.receipts.is_used());
    rank.emit_within(if has_fired { &ERRORS_AFTER_FAULT } else { &ERRORS }, || {
        let (class, message) = match (call.returns(), call.api()) {
            (Returns::Pointer, _) => (Some("NULL".into()), None),
            (_, Api::Mpi) if can_be_asked(rank, call) => mpi::describe_error(code),
            (_, Api::Nccl) => (nccl::name_of(code), None),
            _ => (None, None),
        };
        Event::Error { call: call.to_string(), code: code.into(), class, message }
    });
}

/// An MPI that is not running may abort at a question. The codes of its tools' interface are not its own.
fn can_be_asked(rank: &ThisRank, failed: Call) -> bool {
    let has_session =
        rank.journal.count_of(Call::MpiSessionInit) > rank.journal.count_of(Call::MpiSessionFinalize);
    failed.kind() != Kind::Start && !failed.name().starts_with("MPI_T_") && (has_session || mpi::is_running())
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
