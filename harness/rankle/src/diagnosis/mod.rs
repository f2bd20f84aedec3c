//! Explanations of a record: where each rank was, which is the odd one out, and what differs between them.
//! They never change an outcome.

mod backtrace;
mod cycle;
mod mismatch;
mod odd_rank;
mod state;

pub(crate) use backtrace::{frames, refusal};
pub(crate) use mismatch::{Block, blocks};
pub(crate) use state::state;

use crate::{Ending, Record};

/// One sentence on a job that was stuck, or whose ranks disagree on an argument.
pub(crate) fn diagnose(record: &Record) -> Option<String> {
    let stuck = (record.ending != Ending::Finished).then(|| odd_rank::sentence(record)).flatten();
    let parts: Vec<String> = stuck.into_iter().chain(mismatch::first(record)).collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
