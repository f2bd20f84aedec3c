//! The suites that need an installed CANN, tested without one.

mod bindings;
mod replay;
mod samples;

use rankle::Case;

/// The catalogue's case with this name, and variant after a slash.
fn case(label: &str) -> Case {
    let found = rankle_suites::catalogue().into_iter().find(|case| case.label() == label);
    found.unwrap_or_else(|| panic!("there is no case {label}"))
}

#[test]
fn every_case_can_be_stored_and_read_again() {
    for case in rankle_suites::catalogue() {
        assert_eq!(Case::from_toml(&case.to_toml().unwrap()).unwrap(), case);
    }
}
