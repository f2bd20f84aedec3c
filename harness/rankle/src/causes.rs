//! The known causes in a job's logs, as `rankle explain` names them.

use std::sync::LazyLock;

use rankle_explain::{Cause, Logs, Tables};

use crate::stack_patterns::BOILERPLATE_LINES;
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
    // A launcher's standard phrases tell how rankle's own process ended, which Hydra kills when its rank fails.
    let boilerplate = BOILERPLATE_LINES.of(&record.case);
    let of_launcher = record.launcher_log.text.lines();
    let of_launcher =
        of_launcher.map(|line| if boilerplate.iter().any(|it| it.is_match(line)) { "" } else { line });
    let of_launcher = Vec::from_iter(of_launcher).join("\n");
    let of_ranks = record.ranks.iter().flat_map(|rank| &rank.logs).map(|log| (&log.path, &log.text));
    for (path, text) in
        of_ranks.chain([(&record.launcher_log.path, &of_launcher)]).filter(|it| !it.1.is_empty())
    {
        let name = path.strip_prefix(&record.folder).unwrap_or(path);
        // This fails only for output that is not text, which names no cause.
        let _ = logs.add(&name.to_string_lossy(), text.as_bytes());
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
