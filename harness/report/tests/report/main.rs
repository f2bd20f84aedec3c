//! Reports of made-up runs. `harness/cli/tests/report.rs` has those of real ones.

mod browser;
mod changes;
mod chromium;
mod formats;
mod input;
mod page;
mod ranks;
mod synthetic;
