//! The suites that need an installed CANN, tested without one.

mod bindings;
mod replay;
mod samples;
#[path = "../support/mod.rs"]
mod support;
