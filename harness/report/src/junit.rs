//! A report as JUnit XML. It has a failure or an error exactly when the report fails.

use std::io;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rankle::{CaseResult, Verdict};
use rankle_formats::output::printable;

use crate::report::Change;
use crate::{Report, grouped};

/// Whether a file that starts so is one that [`render`] wrote.
pub fn is_report(start: &str) -> bool {
    start.starts_with("<?xml ")
        && start.lines().nth(1).is_some_and(|line| line.starts_with("<testsuites name=\"rankle\" "))
}

/// One suite for each toolchain, and in it one test for each result.
pub fn render(report: &Report) -> io::Result<String> {
    let mut tests = Vec::new();
    for problem in &report.problems {
        let status = failure(NonSuccessKind::Error, "no results", &problem.reason);
        tests.push((
            problem.toolchain.as_deref().unwrap_or("rankle"),
            TestCase::new(xml(&problem.title), status),
        ));
    }
    for (cell, changes) in report.cells.iter().zip(report.changes_by_cell()) {
        for (number, result) in cell.results.iter().enumerate() {
            let repeat = if cell.results.len() > 1 { format!(" #{number}") } else { String::new() };
            let changes = if std::ptr::eq(*result, cell.worst) { &changes[..] } else { &[] };
            tests.push((cell.toolchain(), test(&format!("{}{repeat}", cell.label()), result, changes)));
        }
    }
    for change in report.changes.iter().filter(|change| change.now.is_none()) {
        let (cell, status) = (report.subject(change), of_change(change));
        tests.push((cell.toolchain(), TestCase::new(xml(&cell.label()), status)));
    }

    let mut junit = quick_junit::Report::new("rankle");
    for tests in grouped(tests, |(toolchain, _)| *toolchain) {
        let name = xml(tests[0].0);
        let mut suite = TestSuite::new(&name);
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

fn test(name: &str, result: &CaseResult, changes: &[&Change]) -> TestCase {
    let status = match (changes.iter().find(|change| change.kind.fails()), result.verdict) {
        (Some(change), Verdict::Skip) => of_change(change),
        (Some(change), _) => {
            let mut status = of_change(change);
            status.set_message(xml(&format!("{}: {}", message(change), result.reason)));
            status
        }
        (None, Verdict::Pass | Verdict::Known) => TestCaseStatus::success(),
        (None, Verdict::Skip) => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(xml(&result.reason));
            status
        }
        (None, Verdict::Inconclusive) => failure(NonSuccessKind::Error, "inconclusive", &result.reason),
        (None, verdict) => failure(NonSuccessKind::Failure, verdict.name(), &result.reason),
    };
    let mut test = TestCase::new(xml(name), status);
    test.time = Duration::try_from_secs_f64(result.seconds).ok();
    test.add_properties([("verdict", result.verdict.name()), ("evidence", result.evidence.name())]);
    test.add_properties(result.outcome.map(|outcome| ("outcome", outcome.name())));
    let details = || Vec::from_iter(result.to_string().lines().map(xml)).join("\n");
    match test.status {
        TestCaseStatus::Skipped { .. } => {}
        TestCaseStatus::Success { .. } => _ = test.set_system_out(details()),
        TestCaseStatus::NonSuccess { .. } => _ = test.status.set_description(details()),
    }
    test
}

fn message(change: &Change) -> String {
    let versions = change.versions_text().map_or(String::new(), |versions| format!(" ({versions})"));
    format!("{}: {}{versions}", change.kind.nouns().0, change.text)
}

fn of_change(change: &Change) -> TestCaseStatus {
    failure(NonSuccessKind::Failure, change.kind.nouns().0, &message(change))
}

fn failure(kind: NonSuccessKind, name: &str, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(name).set_message(xml(message));
    status
}

/// XML has no way to write these two, or most control characters.
fn xml(text: &str) -> String {
    printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
