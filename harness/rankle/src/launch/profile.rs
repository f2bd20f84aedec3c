//! The service profiler's files for a case that is profiled. `inject` switches them at a fault.

use std::str::FromStr;

use rankle_profiler::Config;
use rankle_protocol::layout::{JobDir, RankDir};
use rankle_protocol::plan::Plan;
use rankle_protocol::profiler::PATH_VARIABLE;

use super::environment::Variables;
use super::text;
use crate::{Case, Error, Rank, Result};

/// Gives each rank a file of its own, and returns the variable that leads to it.
pub fn lay_out(case: &Case, job: &JobDir) -> Result<Variables> {
    let Some(settings) = &case.profile else { return Ok(Variables::new()) };
    // Settings that come from a case file or from Rust have not been through all of the checks.
    Config::from_str(&settings.to_json())
        .map_err(|error| Error::Case(format!("the profiler's settings do not work: {error}")))?;
    for rank in (0..case.ranks).map(Rank) {
        let folder = job.rank(rank);
        let waits_for_fault =
            case.faults.iter().any(|fault| fault.applies_to(rank) && fault.effect().is_some());
        let config =
            Config { enable: !waits_for_fault, prof_dir: Some(text(&folder.profile())?), ..settings.clone() };
        let written = std::fs::create_dir_all(&folder.0)
            .and_then(|()| std::fs::write(folder.profiler_config(), config.to_json()));
        written.map_err(Error::io("write to", &folder.0))?;
    }
    Ok([(PATH_VARIABLE.to_owned(), text(&RankDir(Plan::RANK_FOLDER.into()).profiler_config())?)].into())
}
