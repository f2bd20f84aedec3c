//! Whether a case that was to be profiled left a profile.

use rankle_protocol::layout::JobDir;

use super::Observations;
use crate::Record;

pub fn check(record: &Record, seen: &mut Observations) {
    let job = JobDir(record.folder.clone());
    let without =
        record.judged().find(|rank| record.case.profile.is_some() && !job.rank(rank.rank).profile().exists());
    if let Some(rank) = without {
        seen.warnings.push(format!(
            "rank {} left no profile; the profiler starts at the first call that rankle sees",
            rank.rank
        ));
    }
}
