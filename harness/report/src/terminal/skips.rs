//! Skipped cases, folded into one line for each reason.

use rankle::{CaseResult, Verdict};
use rankle_text::output::printable;

use crate::grouped;

/// More cases than this are counted by suite.
const MOST_NAMED: usize = 2;

/// One line for each reason for which some of `results` were skipped.
pub fn skip_lines(results: &[CaseResult]) -> Vec<String> {
    let skipped = results.iter().filter(|result| result.verdict == Verdict::Skip);
    let line = |results: Vec<&CaseResult>| {
        let toolchains = grouped(&results, |result| &result.toolchain);
        let toolchains =
            Vec::from_iter(toolchains.iter().map(|group| group[0].toolchain.as_str())).join(", ");
        printable(&format!("{:>12}  {} on {toolchains}: {}", "SKIP", cases(&results), results[0].reason))
    };
    grouped(skipped, |result| &result.reason).into_iter().map(line).collect()
}

fn cases(results: &[&CaseResult]) -> String {
    let cases = Vec::from_iter(grouped(results, |result| result.label()).into_iter().map(|group| *group[0]));
    if cases.len() <= MOST_NAMED {
        return Vec::from_iter(cases.iter().map(|case| case.label())).join(", ");
    }
    let suites = grouped(cases, |result| result.case.split_inclusive("::").next().unwrap_or_default());
    let count = |suite: &Vec<&CaseResult>| {
        format!("{} {}", suite.len(), suite[0].case.split_inclusive("::").next().unwrap_or_default())
    };
    format!("{} cases", Vec::from_iter(suites.iter().map(count)).join(", "))
}
