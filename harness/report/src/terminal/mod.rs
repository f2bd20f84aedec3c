//! Results as plain text.

mod report;
mod skips;

use std::collections::{BTreeMap, BTreeSet};

use rankle::{CaseResult, Evidence, Verdict};
use rankle_text::output::{columns, printable};
pub use report::render;
pub(crate) use report::{detail_lines, paragraph};
pub use skips::skip_lines;

use crate::grouped;

/// One result on one line, followed by the largest backtrace of its leaks and by its warnings.
pub fn line(result: &CaseResult) -> String {
    let outcome = result.outcome.map_or(String::new(), |outcome| format!("{outcome}: "));
    let heading =
        format!("{} on {} [{}]{}", result.label(), result.toolchain, result.evidence, layer_tag(result));
    let line = format!("{:>12}  {heading} {outcome}{}", result.verdict.name().to_uppercase(), result.reason);
    let retries = (!result.earlier_attempts.is_empty())
        .then(|| format!("this was attempt {}", result.earlier_attempts.len() + 1));
    let accepted = result
        .amendment
        .iter()
        .filter(|_| result.outcome.is_some() || result.is_quarantined())
        .map(|it| format!("accepted {it}"));
    let notes = result
        .warnings
        .iter()
        .cloned()
        .chain(retries)
        .chain(accepted)
        .map(|text| format!("{:>12}  {text}", "note"));
    let stack = result.leak_stacks().first().map(|stack| format!("{:>12}  {stack}", "leak"));
    Vec::from_iter([line].into_iter().chain(stack).chain(notes).map(|line| printable(&line))).join("\n")
}

/// The layer of ROCm that `result` ran on, if any, to follow its evidence.
pub(crate) fn layer_tag(result: &CaseResult) -> String {
    result.layer().map_or(String::new(), |layer| format!(" [{}]", layer.description()))
}

/// Tables of cases by toolchains, without the rows and columns in which all was skipped.
pub fn tables(results: &[CaseResult]) -> String {
    let ran = || results.iter().filter(|result| result.verdict != Verdict::Skip);
    let labels = BTreeSet::from_iter(ran().map(CaseResult::label));
    let toolchains = BTreeSet::from_iter(ran().map(|result| &result.toolchain));
    tables_of(results.iter().filter(|it| labels.contains(&it.label()) && toolchains.contains(&it.toolchain)))
}

/// Renders the tables. Suites that ran on different toolchains get separate tables, which keeps each narrow.
pub(crate) fn tables_of<'a>(results: impl Iterator<Item = &'a CaseResult>) -> String {
    let mut tables = Vec::<(BTreeSet<&String>, Vec<&CaseResult>)>::new();
    for suite in grouped(results, |result| result.case.split("::").next()) {
        let toolchains = BTreeSet::from_iter(suite.iter().map(|it| &it.toolchain));
        match tables.last_mut().filter(|(columns, _)| toolchains.is_subset(columns)) {
            Some((_, results)) => results.extend(suite),
            None => tables.push((toolchains, suite)),
        }
    }
    Vec::from_iter(tables.iter().map(|(_, results)| table(results))).join("\n")
}

fn table(results: &[&CaseResult]) -> String {
    let labels = grouped(results, |result| result.label()).into_iter().map(|group| group[0].label());
    let toolchains = grouped(results, |result| &result.toolchain);
    let toolchains = Vec::from_iter(toolchains.iter().map(|group| group[0].toolchain.as_str()));
    let mut cells: BTreeMap<(String, &str), Vec<&CaseResult>> = BTreeMap::new();
    for result in results {
        cells.entry((result.label(), &result.toolchain)).or_default().push(result);
    }
    let mut rows = Vec::new();
    for label in labels {
        let of_case: Vec<_> =
            toolchains.iter().map(|toolchain| cells.get(&(label.clone(), *toolchain))).collect();
        let evidence = BTreeSet::from_iter(of_case.iter().flatten().copied().flatten().map(|it| it.evidence));
        let evidence = Vec::from_iter(evidence.into_iter().map(Evidence::name)).join(", ");
        let cells = of_case.iter().map(|results| results.map_or("-".into(), |results| cell(results)));
        rows.push([label, evidence].into_iter().chain(cells).collect());
    }
    columns(&[&["case", "evidence"], &toolchains[..]].concat(), rows)
}

/// Renders one cell. Verdicts that need attention are in capitals, and repeats are counted.
fn cell(results: &[&CaseResult]) -> String {
    let mut kinds = BTreeMap::new();
    results.iter().for_each(|result| *kinds.entry((result.verdict, result.outcome)).or_insert(0) += 1);
    let is_quarantined = results.iter().any(|result| result.is_quarantined());
    let texts = kinds.iter().map(|((verdict, outcome), count)| {
        let verdict = match verdict.is_ok() {
            true => verdict.name().to_owned(),
            false if is_quarantined => format!("{verdict} in quarantine"),
            false => verdict.name().to_uppercase(),
        };
        let outcome = outcome.map_or(String::new(), |outcome| format!(" ({outcome})"));
        if results.len() > 1 { format!("{count}x {verdict}{outcome}") } else { format!("{verdict}{outcome}") }
    });
    Vec::from_iter(texts).join(", ")
}

/// How many results have each verdict, such as `3 pass, 1 known`.
pub fn tally(results: &[CaseResult]) -> String {
    let counts = Verdict::ALL
        .iter()
        .map(|verdict| (results.iter().filter(|it| it.verdict == *verdict).count(), verdict));
    let parts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, verdict)| format!("{count} {verdict}")).collect();
    if parts.is_empty() { "no results".into() } else { parts.join(", ") }
}
