//! The known causes in a job's logs, as `rankle explain` names them.

use std::sync::LazyLock;

use rankle_explain::{Cause, Logs, Tables};

use crate::{CaseResult, Outcome, Record, Stack};

/// Prepared once, since a report judges thousands of records.
static BUILT_IN: LazyLock<Tables> = LazyLock::new(|| Tables::new(Stack::built_in()));

/// The causes for `result` to show. One that needs no attention shows only root causes, since it is no news that
/// a rank which was killed on purpose is missed by its peers.
pub fn of(record: &Record, result: &CaseResult) -> Vec<Cause> {
    if result.verdict.is_ok() && result.outcome == Some(Outcome::Clean) {
        return Vec::new();
    }
    let with_own = (!record.case.stacks.is_empty()).then(|| Tables::new(record.case.all_stacks()));
    let mut logs = Logs::new(with_own.as_ref().unwrap_or(&BUILT_IN));
    let all = record.ranks.iter().flat_map(|rank| &rank.logs).chain([&record.launcher_log]);
    for log in all.filter(|log| !log.text.is_empty()) {
        let name = log.path.strip_prefix(&record.folder).unwrap_or(&log.path);
        // This fails only for output that is not text, which names no cause.
        let _ = logs.add(&name.to_string_lossy(), log.text.as_bytes());
    }
    let explanation = logs.explain();
    if explanation.has_root_cause || !result.verdict.is_ok() { explanation.causes } else { Vec::new() }
}

impl CaseResult {
    /// The first cause and its remedy, each with the name of its row in a report.
    #[doc(hidden)]
    pub fn cause_rows(&self) -> impl Iterator<Item = (&'static str, String)> {
        let first = self.causes.first().into_iter();
        first.flat_map(|it| [("cause", format!("{it}: {}", it.quote.text)), ("remedy", it.remedy.clone())])
    }
}
