//! What the tests of the suites that need hardware share.

#![allow(dead_code, reason = "each test program uses a part")]

pub mod double;
pub mod recorded;

use std::sync::LazyLock;

use rankle::Case;

/// The catalogue's case with this name, and variant after a slash.
pub fn case(label: &str) -> Case {
    static CATALOGUE: LazyLock<Vec<Case>> = LazyLock::new(rankle_suites::catalogue);
    let found = CATALOGUE.iter().find(|case| case.label() == label).cloned();
    found.unwrap_or_else(|| panic!("there is no case {label}"))
}
