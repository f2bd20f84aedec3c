//! The exit status of a command that runs jobs or installs their toolchains.

use std::process::ExitCode;

use rankle::{CaseResult, Verdict};
use rankle_text::tell;

/// The status of `rankle toolchain install` if this machine cannot get some toolchain, and the others are ready.
pub const UNOBTAINABLE: u8 = 3;

pub fn interrupted() -> ExitCode {
    tell!("interrupted");
    ExitCode::FAILURE
}

/// Success needs a `complete` run in which something ran, and no verdict that needs attention.
pub fn status(results: &[CaseResult], complete: bool) -> ExitCode {
    let ran = results.iter().any(|result| result.verdict != Verdict::Skip);
    if complete && !ran {
        tell!("nothing ran: every case was skipped");
    }
    ExitCode::from(u8::from(!(complete && ran && !results.iter().any(CaseResult::needs_attention))))
}
