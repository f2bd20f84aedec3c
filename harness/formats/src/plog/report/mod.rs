//! Prints a summary.

mod json;
mod text;

use super::{Reference, Summary};

/// A run and what to hold it against.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a> {
    /// The run.
    pub run: &'a Summary,
    /// An earlier, good run.
    pub baseline: Option<&'a Summary>,
    /// What to expect of CANN's own modules.
    pub reference: Reference,
}

impl<'a> Report<'a> {
    /// The run and the baseline, each with its name.
    fn sides(&self) -> impl Iterator<Item = (&'static str, &'a Summary)> {
        [("run", self.run)].into_iter().chain(self.baseline.map(|baseline| ("baseline", baseline)))
    }
}
