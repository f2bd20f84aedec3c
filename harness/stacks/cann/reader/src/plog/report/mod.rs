//! Prints a summary.

mod capacity;
mod json;
mod text;

use super::{Capacity, Fit, Reference, Summary};

/// A run, and what to compare it with.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a> {
    /// The run.
    pub run: &'a Summary,
    /// An earlier, good run.
    pub baseline: Option<&'a Summary>,
    /// What to expect of CANN's own modules.
    pub reference: Reference,
    /// The memory of each device.
    pub capacity: Option<Capacity>,
}

impl<'a> Report<'a> {
    /// Each device's peak beside the capacity, the fullest first. Empty without a capacity.
    pub fn fits(&self) -> Vec<Fit<'a>> {
        self.capacity.map(|capacity| self.run.fits(capacity)).unwrap_or_default()
    }

    /// The run and the baseline, each with its name.
    fn sides(&self) -> impl Iterator<Item = (&'static str, &'a Summary)> {
        [("run", self.run)].into_iter().chain(self.baseline.map(|baseline| ("baseline", baseline)))
    }
}
