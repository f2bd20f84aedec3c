//! A report as JUnit XML. It has a failure or an error exactly when the report fails.
//!
//! GitLab and Jenkins track a test by its suite and name, so these hold no version and no count of repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rankle::Verdict;
use rankle_text::output::printable;

use crate::cell::Cell;
use crate::change::Kind;
use crate::history::Past;
use crate::pairing::order;
use crate::report::Change;
use crate::{Report, grouped};

/// Whether a file that begins with `start` was written by [`render`].
pub fn is_report(start: &str) -> bool {
    start.starts_with("<?xml ")
        && start.lines().nth(1).is_some_and(|line| line.starts_with("<testsuites name=\"rankle\" "))
}

/// Renders one suite for each toolchain, with one test for each case.
pub fn render(report: &Report) -> io::Result<String> {
    let mut tests = Vec::new();
    for problem in &report.problems {
        let status = failure(NonSuccessKind::Error, "no results", &problem.reason);
        let name = if problem.toolchain.is_some() { "the toolchain is broken" } else { &problem.title };
        tests.push((problem.toolchain.as_deref().unwrap_or("rankle"), TestCase::new(xml(name), status)));
    }
    for (cell, changes) in report.cells.iter().zip(report.changes_by_cell()) {
        tests.push((cell.toolchain(), test(report, cell, &changes)));
    }
    for change in report.changes.iter().filter(|change| change.now.is_none()) {
        let (cell, status) = (report.subject(change), of_change(change, ""));
        tests.push((cell.toolchain(), TestCase::new(xml(&cell.label()), status)));
    }

    let matrix = report.history.iter().flat_map(|it| &it.plan).flat_map(|plan| &plan.matrix);
    let names = stable_names(tests.iter().map(|(toolchain, _)| *toolchain).chain(matrix.map(String::as_str)));
    let mut junit = quick_junit::Report::new("rankle");
    for tests in grouped(tests, |(toolchain, _)| *toolchain) {
        let (toolchain, name) = (tests[0].0, xml(&names[tests[0].0]));
        let mut suite = TestSuite::new(&name);
        suite.add_property(("toolchain", xml(toolchain).as_str()));
        suite.set_time(
            tests.iter().filter_map(|(_, test)| test.time).fold(Duration::ZERO, Duration::saturating_add),
        );
        for (_, mut test) in tests {
            test.set_classname(&name);
            suite.add_test_case(test);
        }
        junit.add_test_suite(suite);
    }
    junit.to_string().map_err(io::Error::other)
}

/// Gives each toolchain a name without versions: `ucx` for the newest release, and `ucx (1 older)` for the next.
fn stable_names<'a>(toolchains: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, String> {
    let all =
        BTreeSet::from_iter(BTreeSet::from_iter(toolchains).into_iter().map(|name| (order(name), name)));
    let mut names = BTreeMap::new();
    for releases in grouped(all.iter().rev(), |((family, _), _)| family) {
        for (age, ((family, _), toolchain)) in releases.into_iter().enumerate() {
            let older = if age == 0 { String::new() } else { format!(" ({age} older)") };
            names.insert(*toolchain, family.join("+") + &older);
        }
    }
    names
}

fn test(report: &Report, cell: &Cell, changes: &[&Change]) -> TestCase {
    let result = cell.worst;
    let of_kind = |is_it: fn(Kind) -> bool| changes.iter().find(|change| is_it(change.kind));
    let status = match (of_kind(Kind::fails), result.verdict) {
        (Some(change), Verdict::Skip) => of_change(change, ""),
        (Some(change), _) => of_change(change, &format!(": {}", result.reason)),
        (None, Verdict::Inconclusive) if cell.needs_attention() => {
            failure(NonSuccessKind::Error, "inconclusive", &result.reason)
        }
        (None, verdict) if cell.needs_attention() => {
            failure(NonSuccessKind::Failure, verdict.name(), &result.reason)
        }
        _ if of_kind(|kind| kind == Kind::Quarantined).is_some() => {
            skipped("quarantined", &format!("{cell}, in quarantine: {}", result.reason))
        }
        // JUnit has no expected failure, so a known defect is a skip, as in pytest.
        (None, Verdict::Known) => skipped("known", &format!("known defect: {}", result.reason)),
        (None, Verdict::Skip) => skipped("skip", &result.reason),
        (None, _) => TestCaseStatus::success(),
    };
    let mut test = TestCase::new(xml(&cell.label()), status);
    test.time = Duration::try_from_secs_f64(cell.results.iter().map(|result| result.seconds).sum()).ok();
    test.add_properties([("verdict", result.verdict.name()), ("evidence", result.evidence.name())]);
    test.add_properties(result.layer().map(|layer| ("layer", layer.name())));
    test.add_properties(result.outcome.map(|outcome| ("outcome", outcome.name())));
    let details = || {
        let repeats = (cell.results.len() > 1).then(|| ("repeats", cell.to_string()));
        let rows =
            repeats.into_iter().chain(report.past(cell).iter().flat_map(Past::rows).collect::<Vec<_>>());
        let rows = rows.map(|(name, text)| xml(&format!("  {name:<9} {text}")));
        Vec::from_iter(result.to_string().lines().map(xml).chain(rows)).join("\n")
    };
    match test.status {
        _ if !cell.ran() => {}
        TestCaseStatus::NonSuccess { .. } => _ = test.status.set_description(details()),
        _ => _ = test.set_system_out(details()),
    }
    test
}

/// Makes a failure from `change`, with `more` appended to its message.
fn of_change(change: &Change, more: &str) -> TestCaseStatus {
    let (noun, text) = (change.kind.nouns().0, &change.text);
    let versions = change.versions_text().map_or(String::new(), |versions| format!(" ({versions})"));
    failure(NonSuccessKind::Failure, noun, &format!("{noun}: {text}{versions}{more}"))
}

fn skipped(name: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_type(name).set_message(xml(message));
    status
}

fn failure(kind: NonSuccessKind, name: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(name).set_message(xml(message));
    status
}

/// Replaces the characters that XML cannot hold: U+FFFE, U+FFFF and most control characters.
fn xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
