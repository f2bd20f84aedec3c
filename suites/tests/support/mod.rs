//! What the tests of the suites that need hardware share.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod double;
pub mod recorded;

use rankle::Case;

/// The catalogue's case with this name, and variant after a slash.
pub fn case(label: &str) -> Case {
    let found = rankle_suites::catalogue().into_iter().find(|case| case.label() == label);
    found.unwrap_or_else(|| panic!("there is no case {label}"))
}
