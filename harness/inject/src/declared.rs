//! The calls that a job declares.
//!
//! A declared call is a layer above the stacks: its library may call MPI, or another declared call, and those calls
//! count and carry faults as the program's own do. A declared call that is made from within a compiled call is
//! internal to the stack, and is ignored.

use std::sync::OnceLock;

use rankle_protocol::call::{Arg, Call, DeclaredCalls};
use rankle_protocol::interception::Interception;
use rankle_protocol::layout::JobDir;

use crate::{Words, thread};

static INTERCEPTION: OnceLock<Interception> = OnceLock::new();

/// Reads the job's declarations. A plan that cannot be read is reported at the first call, by the rank that needs it.
pub fn load(job: &JobDir) -> &'static Interception {
    INTERCEPTION.get_or_init(|| Interception::of_job(job).unwrap_or_default())
}

/// `None` outside a job, and until the process has started.
pub fn interception() -> Option<&'static Interception> {
    INTERCEPTION.get()
}

/// The job's declared calls, likewise.
pub fn calls() -> Option<&'static DeclaredCalls> {
    interception().map(|it| &it.calls)
}

/// Whether the user has asked for `call`, as opposed to its being one of our own stacks'.
pub fn is_requested(call: Call) -> bool {
    interception().is_some_and(|it| it.requested.iter().any(|name| name == call.name()))
}

pub fn intercept(call: Call, words: &mut Words, real: impl Fn(&Words) -> usize) -> usize {
    thread::with(|thread| {
        if thread.works_for_stack() || thread.in_driver.get().is_some() {
            return real(words);
        }
        with_plain_arguments(call, words, real, |words, real| {
            crate::intercept::intercept(call, words, |words| {
                thread.in_stack.set(false);
                let result = match thread.slot.get() {
                    Some(slot) => slot.enclose(|| real(words)),
                    None => real(words),
                };
                thread.in_stack.set(true);
                result
            })
        })
    })
}

/// Lets `intercept` see numbers in place of the pointers to them, and a stored status as the result. The library gets
/// the program's own pointers, but for the numbers that a fault has changed: those may be constants, so it gets copies.
fn with_plain_arguments(
    call: Call,
    words: &mut Words,
    real: impl Fn(&Words) -> usize,
    intercept: impl FnOnce(&mut Words, &dyn Fn(&Words) -> usize) -> usize,
) -> usize {
    let status = call.place_of(Arg::StatusOutput);
    if status.is_none() && call.places_by_reference().next().is_none() {
        return intercept(words, &real);
    }
    let given = *words;
    // SAFETY: the declaration says that the argument points to an integer. An optional one may be null.
    let load = |place: usize| unsafe { (given[place] as *const i32).as_ref() }.map_or(0, |it| *it as usize);
    call.places_by_reference().for_each(|place| words[place] = load(place));
    let numbers = *words;
    let result = intercept(words, &|changed| {
        let mut passed = *changed;
        for place in call.places_by_reference() {
            let is_changed = changed[place] != numbers[place];
            passed[place] = if is_changed { &raw const changed[place] as usize } else { given[place] };
        }
        let result = real(&passed);
        status.map_or(result, load)
    });
    // SAFETY: as above.
    if let Some(stored) = status.and_then(|place| unsafe { (given[place] as *mut i32).as_mut() }) {
        *stored = result as i32;
    }
    result
}
