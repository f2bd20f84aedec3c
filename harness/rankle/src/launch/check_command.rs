//! The case's own command, which runs after the job and judges its results.

use std::path::Path;

use super::Job;
use crate::{Record, Result};

pub fn run(_job: &Job, _record: &mut Record, _scratch: &Path) -> Result<()> {
    Ok(())
}
