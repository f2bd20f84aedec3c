//! Verdicts on programs that are not rankle's own.

mod answers;
mod leaks;
mod preload;
mod processes;
mod waits;

use rankle::CaseResult;

use crate::support::*;

/// A program that is compiled for `toolchain`, as a quoted word.
fn built(sandbox: &Sandbox, toolchain: &str, line: &str) -> String {
    format!("'{}'", sandbox.compiled(toolchain, line).display())
}

/// Two ranks of a program with no MPI.
fn direct(line: &str) -> CaseResult {
    Sandbox::new().rankle(&format!("exec -n 2 --json --launcher direct {line}")).result()
}
