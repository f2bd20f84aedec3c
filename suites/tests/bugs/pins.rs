//! The catalogue runs on exact builds. The old releases are pinned for x86-64 only.

use rankle::{Case, Config};
use rankle_suites::{BugFile, catalogue};
use rankle_toolchain::Origin;

/// The first toolchain of `case` that is neither pinned nor an image.
fn unpinned(case: &Case) -> Option<&String> {
    case.toolchains.iter().find(|name| Origin::of(name, &Config::default()) == Origin::Resolved)
}

fn advice(name: &str) -> String {
    format!("{name} has no pin; run `cargo run -p rankle-provision --example pin -- {name}`")
}

/// What the author of a bug file is told if it names a release that has no pin.
fn complaint(path: &str, text: &str) -> Option<String> {
    let cases = Case::from_bug_file("any", path, text).unwrap_or_else(|error| panic!("{error}"));
    let name = cases.iter().find_map(unpinned)?;
    let line = 1 + text.lines().position(|line| line.contains(name)).unwrap_or(0);
    Some(format!("{path}, line {line}: {}", advice(name)))
}

#[test]
fn every_toolchain_that_a_case_names_is_pinned_or_an_image() {
    let of_files = BugFile::ALL.iter().filter_map(|file| complaint(&file.path(), file.text));
    let written_in_rust = catalogue().into_iter().filter(|case| case.files.is_empty());
    let of_others =
        written_in_rust.filter_map(|case| Some(format!("{}: {}", case.label(), advice(unpinned(&case)?))));
    let complaints = Vec::from_iter(of_files.chain(of_others));
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[test]
fn a_release_with_no_pin_is_named_with_its_line() {
    let header = "//@ report = 'r'\n//@ defect = 'd'\n//@ broken = 'mpich-3.0.1'\n//@ outcome = 'hang'";
    assert!(complaint("old.c", header).unwrap().starts_with("old.c, line 3: mpich-3.0.1 has no pin"));
}
