//! Any program builds and starts.

mod flags;
mod gpus;
mod input;
mod starting;
mod without_mpi;

use rankle::{CaseResult, Outcome};

use crate::support::*;

/// What `rank` printed in a job that must be clean.
#[track_caller]
fn printed(result: &CaseResult, rank: u32) -> String {
    assert_outcome(result, Outcome::Clean, "");
    output_of(result, rank).trim().to_owned()
}

/// The result that `script` prints. A pipe in it may be left open, so rankle's is the only status that counts.
fn result_of(sandbox: &Sandbox, script: &str) -> CaseResult {
    Ran::of(&mut sandbox.shell(script)).result()
}
