//! Whether a case that was to be profiled left a profile.

use std::path::Path;

use rankle_profiler::TaskTime;
use rankle_protocol::layout::JobDir;

use super::Observations;
use crate::Record;

pub fn check(record: &Record, seen: &mut Observations) {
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

/// ACL's profiler writes to `MMDD-HHMM/PROF_*`.
fn has_operator_data(profile: &Path) -> bool {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    entries(profile)
        .flat_map(|start| entries(&start.path()))
        .any(|entry| entry.file_name().to_string_lossy().starts_with("PROF_"))
}
