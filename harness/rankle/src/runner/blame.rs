//! Before a stack is blamed, its files are held against those that were installed.

use rankle_toolchain::inventory::{self, Depth};

use crate::{CaseResult, Error, Outcome, Result, Toolchain};

/// Fails if damage to `toolchain` may be behind `result`. A job that went as expected pays nothing.
pub fn check(result: &CaseResult, toolchain: &Toolchain) -> Result<()> {
    let is_suspect = !result.verdict.is_ok() || result.outcome == Some(Outcome::Crash);
    let is_ours = toolchain.origin.is_packaged();
    let root = toolchain.roots.first().filter(|_| is_suspect && is_ours);
    match root.and_then(|root| inventory::damage(root, Depth::Quick)) {
        Some(problem) => Err(Error::Damaged { name: toolchain.name.clone(), problem }),
        None => Ok(()),
    }
}
