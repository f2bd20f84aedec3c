//! The path that every call takes.

use std::cell::Cell;

use rankle_protocol::call::{Api, Arg, Call, Kind, Returns};
use rankle_protocol::journal::{KEPT_ARGUMENTS, Slot};

use crate::rank::ThisRank;
use crate::{Words, device, effects, history, observe, pending, rounds};

thread_local! {
    /// A stack calls its own entry points, and `MPI_X` calls `PMPI_X`. Only the outermost counts.
    static IN_STACK: Cell<bool> = const { Cell::new(false) };
    /// The innermost driver call in progress. A stack's hook on one calls the same one again.
    static IN_DRIVER: Cell<Option<Call>> = const { Cell::new(None) };
    static SLOT: Cell<Option<&'static Slot>> = const { Cell::new(None) };
    static SLOT_OWNER: SlotOwner = const { SlotOwner };
}

/// Apart from `SLOT`, because exit handlers make calls after a thread's destructors have run.
struct SlotOwner;

impl Drop for SlotOwner {
    fn drop(&mut self) {
        if let Some(slot) = SLOT.take() {
            slot.release();
        }
    }
}

fn slot(rank: &'static ThisRank) -> &'static Slot {
    SLOT.get().unwrap_or_else(|| {
        let slot = rank.journal.claim_slot();
        SLOT.set(Some(slot));
        let _ = SLOT_OWNER.try_with(|_| ());
        slot
    })
}

/// For each call, the places of the arguments that the journal keeps.
static KEPT_PLACES: [[Option<u8>; KEPT_ARGUMENTS.len()]; Call::ALL.len()] = {
    let mut places = [[None; KEPT_ARGUMENTS.len()]; Call::ALL.len()];
    let mut at = 0;
    while at < Call::ALL.len() * KEPT_ARGUMENTS.len() {
        let (call, role) = (at / KEPT_ARGUMENTS.len(), at % KEPT_ARGUMENTS.len());
        if let Some(place) = Call::ALL[call].place_of(KEPT_ARGUMENTS[role]) {
            places[call][role] = Some(place as u8);
        }
        at += 1;
    }
    places
};

/// One call on its way through.
pub struct Passage<'a> {
    pub rank: &'static ThisRank,
    pub call: Call,
    pub words: &'a mut Words,
    /// Whether the stack or a driver makes it, whose failures are their own affair.
    pub internal: bool,
    /// The driver call that makes it, if one does.
    pub within: Option<Call>,
    /// A driver call is no step of the stack, and has none.
    slot: Option<&'static Slot>,
}

impl Passage<'_> {
    /// Puts the call into the journal, with the arguments that the stack is about to get.
    #[inline]
    pub fn enter(&self) {
        let number = |place: u8| self.call.args()[place as usize].number(self.words[place as usize]);
        if let Some(slot) = self.slot {
            let places = &KEPT_PLACES[self.call as usize];
            slot.enter(self.call, std::array::from_fn(|role| places[role].map(number)));
        }
    }

    /// Makes the real call, and records what came of it.
    #[inline]
    pub fn make(&self, real: impl FnOnce(&Words) -> usize) -> usize {
        let awaited = pending::awaited_by(self.call, self.words);
        let recorder = self.rank.history.as_ref();
        let entry = recorder.and_then(|recorder| history::before(recorder, self.call, self.words));
        let result = real(self.words);
        if let Some(recorder) = recorder.filter(|_| !self.failed(result)) {
            history::after(recorder, self.call, self.words, entry, self.rank.plan.ranks);
        }
        if let Some(awaited) = awaited {
            awaited.settle(self.rank, self.failed(result));
        }
        observe::result(self, result);
        result
    }

    #[inline]
    pub fn failed(&self, result: usize) -> bool {
        match self.call.returns() {
            Returns::Status => result as i32 != 0,
            Returns::Pointer => result == 0,
            _ => false,
        }
    }
}

#[inline]
pub fn intercept(call: Call, words: &mut Words, real: impl Fn(&Words) -> usize) -> usize {
    if call.kind() == Kind::Driver {
        return driver_call(call, words, real);
    }
    if IN_STACK.replace(true) {
        return real(words);
    }
    let result = match ThisRank::get() {
        Some(rank) => journaled(
            Passage { rank, call, words, internal: false, within: None, slot: Some(slot(rank)) },
            real,
        ),
        None => real(words),
    };
    IN_STACK.set(false);
    result
}

#[cold]
fn driver_call(call: Call, words: &mut Words, real: impl Fn(&Words) -> usize) -> usize {
    let outer = IN_DRIVER.replace(Some(call));
    let result = match ThisRank::get().filter(|_| outer != Some(call) && !device::is_our_turn()) {
        Some(rank) => {
            // A thread that is neither the first nor a caller of the stack is taken for one of the stack's own.
            // SAFETY: neither call takes an argument.
            let programs = SLOT.get().is_some()
                || unsafe { libc::syscall(libc::SYS_gettid) == i64::from(libc::getpid()) };
            let internal = IN_STACK.get()
                || !programs
                || outer.is_some_and(|outer| {
                    outer.api() != Api::CudaRuntime && outer.place_of(Arg::NewDeviceBuffer).is_none()
                });
            journaled(Passage { rank, call, words, internal, within: outer, slot: None }, real)
        }
        None => real(words),
    };
    IN_DRIVER.set(outer);
    result
}

#[inline]
fn journaled(mut passage: Passage<'_>, real: impl Fn(&Words) -> usize) -> usize {
    let (rank, call) = (passage.rank, passage.call);
    let number = rank.journal.count(call);
    let result = if !rank.faults[call as usize].iter().any(|fault| fault.is_for(number)) {
        passage.enter();
        passage.make(real)
    } else {
        effects::call_with_faults(&mut passage, number, real)
    };
    let failed = passage.failed(result);
    if let Some(slot) = passage.slot {
        slot.leave(match call.kind() {
            // SAFETY: a poll that succeeded has stored an `int` there.
            Kind::Poll { found } if !failed => unsafe { *(passage.words[found] as *const i32) != 0 },
            _ => true,
        });
    }
    if call.is_collective() && !failed {
        rank.journal.finish_collective();
    }
    if rank.plan.sample_on == Some(call) && !passage.internal {
        rounds::end(rank, None);
    }
    result
}
