//! The suites that need an installed CANN, tested without one.

mod bindings;
mod profiler;
mod releases;
mod replay;
mod samples;
mod sites;
#[path = "../support/mod.rs"]
mod support;
