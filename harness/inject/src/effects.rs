//! What faults do to a call.

use rankle_protocol::call::{Arg, Kind, Returns};
use rankle_protocol::event::Event;
use rankle_protocol::fault::{Effect, HARMLESS_RECEIPT, Signal};

use crate::intercept::Passage;
use crate::rank::{Armed, ThisRank};
use crate::{Words, arguments, device, mpi, pending};

/// Makes the `number`th call of its name, under the faults that are due.
#[cold]
pub fn call_with_faults(passage: &mut Passage<'_>, number: u64, real: impl Fn(&Words) -> usize) -> usize {
    let (rank, call) = (passage.rank, passage.call);
    let internal = passage.internal;
    let is_due = |fault: &&Armed| fault.is_for(number) && !(internal && fault.effect.reshapes_buffers());
    let all_due = || rank.faults[call as usize].iter().filter(is_due);
    let due = || all_due().filter(|fault| !fault.harmless);
    let receipt = |fault: &Armed, what: &str| {
        let detail = format!("{call} #{number}: {what}");
        rank.emit_within(&fault.receipts, || Event::Receipt { fault: fault.id, detail });
    };
    all_due().filter(|fault| fault.harmless).for_each(|fault| receipt(fault, HARMLESS_RECEIPT));

    let report = |fault: &Armed, done: Result<String, String>| match done {
        Ok(what) => receipt(fault, &what),
        Err(reason) => rank.emit_within(&fault.misfires, || Event::Misfire { fault: fault.id, reason }),
    };

    let profiler = rank.profiler.get().filter(|_| due().next().is_some());
    profiler.inspect(|profiler| profiler.set(true, &rank.events));

    // Before the call is entered, so that a late rank is working and not waiting.
    for fault in due() {
        match fault.effect {
            Effect::Delay(delay) => {
                receipt(fault, &format!("delayed by {delay:?}"));
                std::thread::sleep(delay);
            }
            Effect::Exhaust(left) => report(fault, device::exhaust(rank, left)),
            Effect::Grow(_) | Effect::Random { .. } => report(fault, device::resize(passage, fault)),
            _ => {}
        }
    }

    let mut substitutes = Vec::new();
    for fault in due().filter(|fault| fault.effect.target().is_some()) {
        let changed = arguments::change(call, passage.words, &fault.effect).map(|changed| {
            substitutes.extend(changed.substitutes);
            changed.detail
        });
        report(fault, changed);
    }

    passage.enter();
    let mut in_place_of_call = None;
    for fault in due() {
        match fault.effect {
            Effect::Signal(signal) => send(rank, signal, || receipt(fault, &format!("SIG{signal} on entry"))),
            Effect::Fail(code) => {
                let status = call.returns() == Returns::Status;
                receipt(fault, &if status { format!("returned {code}") } else { "returned NULL".into() });
                in_place_of_call = Some(if status { code as usize } else { 0 });
            }
            Effect::Skip => {
                receipt(fault, "skipped");
                fill_in_results(passage);
                in_place_of_call = Some(0);
            }
            _ => {}
        }
    }
    let result = in_place_of_call.unwrap_or_else(|| match due().find(|fault| fault.effect == Effect::Move) {
        Some(fault) => {
            passage.make(|words| device::elsewhere(passage, || real(words), |what| receipt(fault, what)))
        }
        None => passage.make(real),
    });
    let started = in_place_of_call.is_none() && !passage.failed(result);
    pending::finish_or_defer(passage, started, substitutes);

    for fault in due() {
        if let Effect::SignalAfter(signal) = fault.effect {
            send(rank, signal, || receipt(fault, &format!("SIG{signal} on return")));
        }
    }
    // A fault that fires at every call keeps it on.
    profiler.filter(|_| due().all(|fault| fault.nth.is_some())).inspect(|it| it.set(false, &rank.events));
    result
}

fn send(rank: &ThisRank, signal: Signal, receipt: impl FnOnce()) {
    crate::observe::libraries(rank);
    receipt();
    // SAFETY: `raise` takes no pointers.
    unsafe { libc::raise(signal.number()) };
}

/// Gives a skipped call harmless results, so that the program does not trip over garbage.
fn fill_in_results(passage: &Passage<'_>) {
    if let Some(place) = passage.call.args().iter().position(|arg| *arg == Arg::NewRequest) {
        // SAFETY: the program passed a place for a request.
        unsafe { mpi::abi().store_null_request(passage.words[place]) };
    }
    if let Kind::Poll { found } = passage.call.kind() {
        // SAFETY: the program passed a place for an `int`.
        unsafe { *(passage.words[found] as *mut i32) = 0 };
    }
}
