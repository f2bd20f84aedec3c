//! The shorthand for a condition on UCX's version.

use super::{When, package};

/// UCX within `range`.
#[track_caller]
pub fn ucx(range: &str) -> When {
    package("ucx", range)
}
