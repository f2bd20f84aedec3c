//! The options that say which results are right.

use rankle::Case;

#[derive(clap::Args)]
pub struct OutputOptions {}

impl OutputOptions {
    pub fn apply(&self, case: Case) -> anyhow::Result<Case> {
        Ok(case)
    }
}
