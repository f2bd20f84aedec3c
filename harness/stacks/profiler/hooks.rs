//! Profiling a case with CANN's service profiler. Each rank gets a file of settings, which `inject` switches at a fault.

use std::path::Path;
use std::str::FromStr;

use rankle_formats::profiler::{Config, TaskTime};
use rankle_protocol::layout::{JobDir, RankDir};
use rankle_protocol::plan::Plan;
use rankle_protocol::profiler::{LIBRARY, PATH_VARIABLE};

use super::{Setup, StackHooks};
use crate::check::Observations;
use crate::launch::environment::Variables;
use crate::launch::{Job, text};
use crate::{Case, Error, Rank, Record, Result};

pub struct Hooks;

impl StackHooks for Hooks {
    fn libraries(&self, case: &Case) -> &'static [&'static str] {
        if case.profile.is_some() { &[LIBRARY] } else { &[] }
    }

    fn prepare(&self, job: &Job, setup: &mut Setup) -> Result<()> {
        setup.env.extend(lay_out(job.case, setup.folder)?);
        Ok(())
    }

    fn check(&self, record: &Record, seen: &mut Observations) {
        let Some(settings) = &record.case.profile else { return };
        let job = JobDir(record.folder.clone());
        let first_without = |has: fn(&Path) -> bool| {
            record.judged().map(|rank| rank.rank).find(|rank| !has(&job.rank(*rank).profile()))
        };
        if let Some(rank) = first_without(Path::exists) {
            seen.warnings.push(format!(
                "rank {rank} left no profile; the profiler starts at the first call that rankle sees"
            ));
        } else if settings.acl_task_time == Some(TaskTime::Acl)
            && let Some(rank) = first_without(has_operator_data)
        {
            seen.warnings.push(format!(
            "rank {rank}'s profile has no operator times (no folder PROF_*); acl_task_time 1 needs a real NPU, \
             which the program sets with aclrtSetDevice or aclrtCreateContext"
        ));
        }
    }
}

impl Case {
    /// Has CANN's service profiler record each rank: around its faults at calls, or else throughout.
    /// `enable` and `prof_dir` are rankle's to set. The data is in the rank's folder of the record.
    pub fn profile(mut self, settings: Config) -> Self {
        self.profile = Some(settings);
        self
    }
}

/// Gives each rank a file of its own, and returns the variable that leads to it.
fn lay_out(case: &Case, job: &JobDir) -> Result<Variables> {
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

/// ACL's profiler writes to `MMDD-HHMM/PROF_*`.
fn has_operator_data(profile: &Path) -> bool {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    entries(profile)
        .flat_map(|start| entries(&start.path()))
        .any(|entry| entry.file_name().to_string_lossy().starts_with("PROF_"))
}
