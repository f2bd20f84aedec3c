//! Polls through MPI's Fortran bindings.
//!
//! A binding calls the C function, where we see it. But it may answer a poll by itself, and a loop of those would
//! look like work.

use rankle_protocol::call::{Call, Found, Kind};

use crate::{Words, thread};

/// The poll that a Fortran symbol such as `mpi_test_` or `mpi_test_f08_` stands for.
pub fn poll_of(symbol: &str) -> Option<Call> {
    let name = symbol.strip_suffix('_')?;
    let name = name.strip_suffix("_f08").unwrap_or(name);
    let mut polls = Call::ALL.iter().copied().filter(|call| call.is_poll() && call.is_mpi());
    polls.find(|call| call.name().eq_ignore_ascii_case(name))
}

pub fn poll(call: Call, words: &Words, real: impl Fn(&Words) -> usize) -> usize {
    let slot = thread::with(|thread| thread.slot.get().filter(|_| !thread.works_for_stack()));
    let (Some(slot), Kind::Poll(Found::Flag(place))) = (slot, call.kind()) else { return real(words) };
    let before = (slot.steps(), slot.empty_polls());
    let result = real(words);
    if before == (slot.steps(), slot.empty_polls()) {
        slot.enter(call, |_| None);
        // SAFETY: the binding has its flag where C has, and has stored a `LOGICAL` or an `INTEGER` there.
        slot.leave(unsafe { *(words[place] as *const i32) } != 0);
    }
    result
}
