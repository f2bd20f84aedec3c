//! The reference of case files has every key, and its examples and defaults are right.

use rankle::{Case, FindingKind};
use rstest::rstest;
use serde_json::{Value, json};

const REFERENCE: &str = include_str!("../../../docs/reference/case-files.md");
const GUIDE: &str = include_str!("../../../docs/guides/writing-a-case.md");

/// What is between backticks.
fn code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The names that are valid where `case` has a `?`. The parser lists them as it rejects that.
fn valid_names(case: Value) -> Vec<String> {
    let error = serde_json::from_value::<Case>(case).unwrap_err().to_string();
    let (_, names) = error.split_once("`?`").unwrap_or_else(|| panic!("`?` was not rejected: {error}"));
    code_spans(names).map(String::from).collect()
}

/// The reference from this heading to the next of the second level.
fn section(heading: &str) -> &'static str {
    let (_, rest) = REFERENCE.split_once(&format!("# {heading}\n")).unwrap();
    rest.split("\n## ").next().unwrap()
}

fn has_key(text: &str, key: &str) -> bool {
    text.contains(&format!("`{key}`")) || text.contains(&format!("`{key} = "))
}

fn workload_row(kind: &str) -> &'static str {
    let row = section("Workloads").lines().find(|row| row.starts_with(&format!("| `{kind}` |")));
    row.unwrap_or_else(|| panic!("the reference lacks the workload {kind}"))
}

fn own_workloads() -> impl Iterator<Item = String> {
    valid_names(json!({"workload": {"kind": "?"}})).into_iter().filter(|kind| kind != "program")
}

#[rstest]
#[case::case(&["Name and selection", "The job", "Checks"], json!({"?": 0}))]
#[case::expect(&["Expectations"], json!({"expect": {"?": 0}}))]
#[case::found(&["Rules on findings"], json!({"expect": {"rules": [{"found": {"?": 0}}]}}))]
#[case::known(&["Known defects"], json!({"known": [{"?": 0}]}))]
#[case::when(&["Conditions"], json!({"only_on": [{"?": 0}]}))]
#[case::twin(&["The control"], json!({"control": {"twin": {"?": 0}}}))]
#[case::device(&["Devices"], json!({"device": {"?": 0}}))]
#[case::model(&["Devices"], json!({"device": {"model": {"?": 0}}}))]
#[case::program(&["Workloads"], json!({"workload": {"kind": "program", "?": 0}}))]
fn the_reference_has_every_key(#[case] headings: &[&str], #[case] probe: Value) {
    let mut keys = valid_names(probe);
    assert!(!keys.is_empty());
    keys.retain(|key| !headings.iter().any(|heading| has_key(section(heading), key)));
    assert!(keys.is_empty(), "{headings:?} in docs/reference/case-files.md lack {keys:?}");
}

#[test]
fn the_reference_has_every_kind_of_finding_under_its_outcome() {
    for kind in FindingKind::ALL {
        let start = format!("| `{}` |", kind.outcome());
        let row = section("Rules on findings").lines().find(|row| row.starts_with(&start)).unwrap();
        assert!(has_key(row, &kind.to_string()), "{row} lacks {kind}");
    }
}

#[test]
fn the_reference_has_every_parameter_of_every_workload() {
    for kind in own_workloads() {
        for key in valid_names(json!({"workload": {"kind": kind, "?": 0}})) {
            assert!(has_key(workload_row(&kind), &key), "the reference lacks `{key}` of {kind}");
        }
    }
}

#[test]
fn the_defaults_of_workloads_are_those_shown() {
    for kind in own_workloads() {
        let bare = format!("format = 1\nname = 'a::b'\nranks = 3\n[workload]\nkind = '{kind}'\n");
        let defaults = Vec::from_iter(code_spans(workload_row(&kind)).filter(|it| it.contains(" = ")));
        let shown = Case::from_toml(&format!("{bare}{}", defaults.join("\n"))).unwrap();
        assert_eq!(shown.workload, Case::from_toml(&bare).unwrap().workload);
    }
}

#[rstest]
#[case::guide(GUIDE)]
#[case::reference(REFERENCE)]
fn the_examples_are_valid_cases(#[case] page: &str) {
    let examples = page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let cases = Vec::from_iter(examples.map(|example| Case::from_toml(example).unwrap()));
    assert!(cases.len() >= 2);
}

#[test]
fn the_guide_shows_the_test_that_is_run() {
    let (_, test) = include_str!("../own_test.rs").split_once("\n\n").unwrap();
    assert!(GUIDE.contains(test));
}
