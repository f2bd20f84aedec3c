//! Where a rank is right now: a small mapped file that `inject` updates on every call.
//!
//! It costs no system call, and it outlives a killed rank.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

use memmap2::MmapRaw;
use serde::{Deserialize, Serialize};

use crate::call::{Arg, Call, Kind};

/// Threads past this many share a slot, which keeps their rank from being judged as hung.
const SLOTS: usize = 64;
const NOT_AN_ARGUMENT: i64 = i64::MIN;

/// The arguments that a journal keeps for the call in progress.
pub const KEPT_ARGUMENTS: [Arg; 5] = [Arg::Count, Arg::Size, Arg::Peer, Arg::Tag, Arg::Root];

#[repr(C)]
struct Page {
    /// Tells a payload from another release, whose calls are numbered differently.
    table: AtomicU64,
    collectives: AtomicU64,
    exited: AtomicU64,
    calls: [AtomicU64; Call::ALL.len()],
    slots: [Slot; SLOTS],
}

/// One thread's place in the journal.
#[repr(C, align(128))]
pub struct Slot {
    threads: AtomicU32,
    /// The call in progress, or the last one, numbered from 1.
    call: AtomicU32,
    inside: AtomicU32,
    steps: AtomicU64,
    empty_polls: AtomicU64,
    arguments: [AtomicI64; KEPT_ARGUMENTS.len()],
}

impl Slot {
    /// The thread enters `call`.
    #[inline]
    pub fn enter(&self, call: Call, arguments: [Option<i64>; KEPT_ARGUMENTS.len()]) {
        for (kept, value) in self.arguments.iter().zip(arguments) {
            kept.store(value.unwrap_or(NOT_AN_ARGUMENT), Relaxed);
        }
        self.call.store(call as u32 + 1, Relaxed);
        self.inside.store(1, Relaxed);
        if !matches!(call.kind(), Kind::Poll { .. }) {
            bump(&self.steps);
        }
    }

    /// The thread leaves its call. A poll that found nothing has not `advanced`.
    #[inline]
    pub fn leave(&self, advanced: bool) {
        self.inside.store(0, Relaxed);
        bump(if advanced { &self.steps } else { &self.empty_polls });
    }

    /// The thread has ended.
    pub fn release(&self) {
        self.threads.fetch_sub(1, Relaxed);
    }
}

/// Adds one without a locked instruction: a slot has one writer, and readers only look for change.
#[inline]
fn bump(counter: &AtomicU64) {
    counter.store(counter.load(Relaxed).wrapping_add(1), Relaxed);
}

/// A rank's journal.
#[derive(Debug)]
pub struct Journal(MmapRaw);

impl Journal {
    /// Makes an empty journal.
    pub fn create(path: &Path) -> io::Result<Self> {
        // Written out, because a store into a hole of a full disk is a SIGBUS in the rank.
        let mut page = vec![0; size_of::<Page>()];
        page[..8].copy_from_slice(&table_fingerprint().to_ne_bytes());
        std::fs::write(path, page)?;
        Self::open(path)
    }

    /// Maps a journal that [`Journal::create`] made.
    pub fn open(path: &Path) -> io::Result<Self> {
        let journal = Self(MmapRaw::map_raw(&File::options().read(true).write(true).open(path)?)?);
        if journal.0.len() != size_of::<Page>() || journal.page().table.load(Relaxed) != table_fingerprint() {
            return Err(io::Error::other("the payload and the harness come from different releases"));
        }
        Ok(journal)
    }

    fn page(&self) -> &Page {
        // SAFETY: the mapping is page-aligned and as long as a `Page`, whose fields are all atomics
        // that are valid for any bytes.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// A slot for the calling thread, until it is [released](Slot::release).
    pub fn claim_slot(&self) -> &Slot {
        let slots = &self.page().slots;
        let free = slots.iter().find(|slot| slot.threads.compare_exchange(0, 1, Relaxed, Relaxed).is_ok());
        free.unwrap_or_else(|| {
            slots[SLOTS - 1].threads.fetch_add(1, Relaxed);
            &slots[SLOTS - 1]
        })
    }

    /// Counts a call, and says which one of its name this is, from 1.
    #[inline]
    pub fn count(&self, call: Call) -> u64 {
        self.page().calls[call as usize].fetch_add(1, Relaxed) + 1
    }

    /// Counts a finished collective.
    #[inline]
    pub fn finish_collective(&self) {
        self.page().collectives.fetch_add(1, Relaxed);
    }

    /// The process that makes the calls has run its exit handlers.
    pub fn note_exit(&self) {
        self.page().exited.store(1, Relaxed);
    }

    /// The little that is needed to tell whether the rank is getting anywhere.
    pub fn pulse(&self) -> Pulse {
        let slots = &self.page().slots;
        let sum = |counter: fn(&Slot) -> &AtomicU64| {
            slots.iter().fold(0, |sum: u64, slot| sum.wrapping_add(counter(slot).load(Relaxed)))
        };
        let mut live = slots.iter().filter(|slot| slot.threads.load(Relaxed) > 0).peekable();
        let mut between_polls = false;
        let waiting = live.peek().is_some()
            && live.all(|slot| {
                let polls = last_call(slot).is_some_and(|call| matches!(call.kind(), Kind::Poll { .. }));
                let inside = slot.inside.load(Relaxed) == 1;
                between_polls |= polls && !inside;
                slot.threads.load(Relaxed) == 1 && (polls || inside)
            });
        Pulse {
            steps: sum(|slot| &slot.steps),
            empty_polls: sum(|slot| &slot.empty_polls),
            waiting,
            between_polls,
        }
    }

    /// Where the rank is, and what it has called.
    pub fn position(&self) -> Position {
        let page = self.page();
        let busy = page.slots.iter().find(|slot| slot.inside.load(Relaxed) == 1);
        let used = || page.slots.iter().find(|slot| last_call(slot).is_some());
        let counts = Call::ALL
            .iter()
            .zip(&page.calls)
            .map(|(call, count)| (call.name().to_owned(), count.load(Relaxed)));
        Position {
            inside: busy.is_some(),
            polling: busy
                .or_else(used)
                .and_then(last_call)
                .is_some_and(|call| matches!(call.kind(), Kind::Poll { .. })),
            call: busy.or_else(used).and_then(|slot| {
                let arguments = KEPT_ARGUMENTS.iter().zip(&slot.arguments);
                let arguments = arguments.map(|(role, value)| (role.label().to_owned(), value.load(Relaxed)));
                Some(CallSite {
                    name: last_call(slot)?.name().to_owned(),
                    arguments: arguments.filter(|(_, value)| *value != NOT_AN_ARGUMENT).collect(),
                })
            }),
            exited: page.exited.load(Relaxed) == 1,
            collectives: page.collectives.load(Relaxed),
            calls: counts.filter(|(_, count)| *count > 0).collect(),
        }
    }
}

fn last_call(slot: &Slot) -> Option<Call> {
    Call::ALL.get((slot.call.load(Relaxed) as usize).checked_sub(1)?).copied()
}

fn table_fingerprint() -> u64 {
    let bytes = Call::ALL.iter().flat_map(|call| call.name().bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// A rank's signs of life at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pulse {
    /// Changes whenever the rank enters or leaves a call.
    pub steps: u64,
    /// Polls that found nothing.
    pub empty_polls: u64,
    /// Every thread that has made a call is in one, or between two polls.
    pub waiting: bool,
    /// Some thread is outside the stack, and its latest call was a poll.
    pub between_polls: bool,
}

/// Where a rank was when its job ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The call in progress, or else the last one.
    pub call: Option<CallSite>,
    /// Whether `call` had not returned.
    pub inside: bool,
    /// Whether `call` is a poll, such as `MPI_Test`.
    pub polling: bool,
    /// Whether the process that made the calls left through `exit`, whatever a wrapper around it returned.
    pub exited: bool,
    /// How many collectives it had finished.
    pub collectives: u64,
    /// How often it had entered each call.
    pub calls: std::collections::BTreeMap<String, u64>,
}

/// A call, with the arguments that say what it waits for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSite {
    /// The call's name.
    pub name: String,
    /// `count`, `size`, `peer`, `tag` and `root`, where it has them.
    pub arguments: std::collections::BTreeMap<String, i64>,
}

impl std::fmt::Display for CallSite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let arguments: Vec<_> =
            self.arguments.iter().map(|(name, value)| format!("{name}={value}")).collect();
        if arguments.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}({})", self.name, arguments.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_waits_only_while_all_its_threads_do() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let (harness, rank) = (Journal::create(&path).unwrap(), Journal::open(&path).unwrap());
        assert!(!harness.pulse().waiting);

        let (listener, worker) = (rank.claim_slot(), rank.claim_slot());
        listener.enter(Call::MpiRecv, [Some(4), None, Some(1), Some(7), None]);
        assert!(!harness.pulse().waiting);
        worker.release();
        assert!(harness.pulse().waiting);
        assert_eq!(harness.position().call.unwrap().to_string(), "MPI_Recv(count=4, peer=1, tag=7)");
    }

    #[test]
    fn an_empty_poll_is_no_step() {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::create(&folder.path().join("journal")).unwrap();
        let slot = journal.claim_slot();
        slot.enter(Call::MpiTest, [None; 5]);
        slot.leave(false);
        assert_eq!(journal.pulse(), Pulse { steps: 0, empty_polls: 1, waiting: true, between_polls: true });
    }
}
