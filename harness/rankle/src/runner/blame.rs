//! Checks a toolchain's files for damage before its stack is blamed for a failure.

use rankle_toolchain::inventory::{self, Depth};

use crate::{CaseResult, Error, Outcome, Result, Toolchain};

/// Fails if damage to `toolchain` may explain `result`. Nothing is checked for a job that went as expected.
pub fn check(result: &CaseResult, toolchain: &Toolchain) -> Result<()> {
    let is_suspect = !result.verdict.is_ok() || result.outcome == Some(Outcome::Crash);
    let is_ours = toolchain.origin.is_packaged();
    let root = toolchain.roots.first().filter(|_| is_suspect && is_ours);
    match root.and_then(|root| inventory::damage(root, Depth::Quick)) {
        Some(problem) => Err(Error::Damaged { name: toolchain.name.clone(), problem }),
        None => Ok(()),
    }
}
