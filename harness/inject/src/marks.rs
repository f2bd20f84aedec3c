//! The two functions with which a program ends a round and reports wrong data. `rankle.h` and the crate
//! `rankle-marks` look them up by name.

use std::ffi::{CStr, c_char};

use rankle_protocol::event::Event;

use crate::rank::{Quota, ThisRank};
use crate::rounds;
use crate::thread::Errno;

/// How many bytes of a description are kept. It is less than `rankle.h` passes on, so that only we cut words.
const LONGEST_DESCRIPTION: usize = 512;

/// See [`rankle_protocol::sample::END_ROUND`].
#[unsafe(no_mangle)]
extern "C" fn rankle_end_round(buffer: u64) {
    let _errno = Errno::save();
    let Some(rank) = ThisRank::get() else { return };
    rank.journal.note_progress();
    if rank.plan.sample_on.is_none() && rank.plan.sample_every.is_none() {
        rounds::end(rank, Some(buffer).filter(|bytes| *bytes > 0 && !rank.plan.workload.is_program()));
    }
}

/// `description` is a C string, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn rankle_wrong_data(description: *const c_char) {
    static REPORTS: Quota = Quota::new();
    let _errno = Errno::save();
    let Some(rank) = ThisRank::get() else { return };
    rank.emit_within(&REPORTS, || {
        // SAFETY: the caller passes a C string.
        let description = if description.is_null() { c"" } else { unsafe { CStr::from_ptr(description) } };
        Event::WrongData { detail: shortened(description.to_bytes()) }
    });
}

/// Shortens a description. It cuts between words, because a part of a secret would not be masked.
fn shortened(text: &[u8]) -> String {
    if text.len() <= LONGEST_DESCRIPTION {
        return String::from_utf8_lossy(text).into_owned();
    }
    let end = text[..LONGEST_DESCRIPTION].iter().rposition(u8::is_ascii_whitespace);
    format!("{} ...", String::from_utf8_lossy(&text[..end.unwrap_or(LONGEST_DESCRIPTION)]))
}
