//! The path that every call takes.

use rankle_protocol::call::{Api, Arg, Call, Found, Kind, Returns};
use rankle_protocol::journal::{KEPT_ARGUMENTS, Slot};

use crate::rank::ThisRank;
use crate::thread::{self, Errno, Thread, Unwinding};
use crate::{Words, device, effects, history, hooks, nccl, observe, pending, retry, rounds};

/// For each call, the places of the arguments that the journal keeps, each with whether it is wider than an `int`.
#[allow(long_running_const_eval)]
static KEPT_PLACES: [[Option<(u8, bool)>; KEPT_ARGUMENTS.len()]; Call::ALL.len()] = {
    let mut places = [[None; KEPT_ARGUMENTS.len()]; Call::ALL.len()];
    let mut at = 0;
    while at < Call::ALL.len() * KEPT_ARGUMENTS.len() {
        let (call, role) = (at / KEPT_ARGUMENTS.len(), at % KEPT_ARGUMENTS.len());
        if let Some(place) = Call::ALL[call].place_of(KEPT_ARGUMENTS[role]) {
            places[call][role] =
                Some((place as u8, matches!(Call::ALL[call].args()[place], Arg::Size | Arg::Elements(_))));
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
        let number = |(place, is_wide): (u8, bool)| match self.words[place as usize] {
            word if is_wide => word as i64,
            word => (word as i32).into(),
        };
        if let Some(slot) = self.slot {
            let places = &KEPT_PLACES[self.call.index()];
            slot.enter(self.call, |role| places[role].map(number));
        }
    }

    /// Makes the real call, and records what came of it.
    #[inline]
    pub fn make(&self, real: impl FnOnce(&Words) -> usize) -> usize {
        let awaited = pending::awaited_by(self.call, self.words);
        let recorder = self.rank.history.as_ref();
        let entry = recorder.and_then(|recorder| history::before(recorder, self.call, self.words));
        let is_adopted = awaited.as_ref().is_some_and(|awaited| awaited.adopts(self.words));
        let result = if is_adopted { 0 } else { real(self.words) };
        if let Some(recorder) = recorder.filter(|_| !self.failed(result)) {
            history::after(self.rank, recorder, self.call, self.words, entry);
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
            Returns::Status => {
                result as i32 != 0 && (self.call.api(), result as i32) != (Api::Nccl, nccl::IN_PROGRESS)
            }
            Returns::Pointer => result == 0,
            _ => false,
        }
    }
}

#[inline]
pub fn intercept(call: Call, words: &mut Words, real: impl Fn(&Words) -> usize) -> usize {
    thread::with(|thread| {
        if call.kind() == Kind::Driver {
            return driver_call(thread, call, words, real);
        }
        if call.kind() == Kind::Abort {
            hooks::endings::note_abort(thread, call);
        }
        if thread.works_for_stack() {
            return real(words);
        }
        thread.in_stack.set(true);
        let (errno, unwinding) = (Errno::save(), Unwinding(thread));
        let real = |words: &Words| errno.lend(|| real(words));
        let result = match ThisRank::get() {
            Some(rank) => {
                let slot = Some(thread.claim_slot(rank));
                journaled(Passage { rank, call, words, internal: false, within: None, slot }, real)
            }
            None => real(words),
        };
        std::mem::forget(unwinding);
        thread.in_stack.set(false);
        result
    })
}

#[cold]
fn driver_call(thread: &Thread, call: Call, words: &mut Words, real: impl Fn(&Words) -> usize) -> usize {
    /// The stack may catch what its driver throws, and is then still in its own call.
    struct Restore<'a>(&'a Thread, Option<Call>);
    impl Drop for Restore<'_> {
        fn drop(&mut self) {
            self.0.in_driver.set(self.1);
        }
    }
    let outer = thread.in_driver.replace(Some(call));
    let (errno, _restore) = (Errno::save(), Restore(thread, outer));
    let real = |words: &Words| errno.lend(|| real(words));
    match ThisRank::get().filter(|_| outer != Some(call) && !device::is_our_turn()) {
        Some(rank) => {
            // A thread that is neither the first nor a caller of the stack is taken for one of the stack's own.
            let programs = thread.slot.get().is_some() || thread::id() == std::process::id();
            let internal = thread.works_for_stack()
                || !programs
                || outer.is_some_and(|outer| {
                    outer.api() != Api::CudaRuntime && outer.place_of(Arg::NewDeviceBuffer).is_none()
                });
            journaled(Passage { rank, call, words, internal, within: outer, slot: None }, real)
        }
        None => real(words),
    }
}

#[inline]
fn journaled(mut passage: Passage<'_>, real: impl Fn(&Words) -> usize) -> usize {
    let (rank, call) = (passage.rank, passage.call);
    let (number, is_retry) = (rank.journal.count(call), retry::is_one(&passage));
    let result = if !rank.faults.iter().any(|fault| fault.is_for(call, number)) {
        passage.enter();
        passage.make(real)
    } else {
        effects::call_with_faults(&mut passage, number, real)
    };
    let failed = passage.failed(result);
    if is_retry && !failed {
        retry::succeeded(rank);
    }
    if let Some(slot) = passage.slot {
        slot.leave(match call.kind() {
            Kind::Poll(_) if failed => true,
            // SAFETY: a poll that succeeded has stored an `int` there.
            Kind::Poll(Found::Flag(place)) => unsafe { *(passage.words[place] as *const i32) != 0 },
            Kind::Poll(Found::Unless(nothing)) => result as i32 != nothing,
            Kind::Poll(Found::When(something)) => result as i32 == something,
            Kind::Poll(Found::State(_) | Found::Unknown) => false,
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
