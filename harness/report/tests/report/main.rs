//! Reports of made-up runs. `harness/cli/tests/report.rs` has those of real ones.

mod acceptance;
mod browser;
mod changes;
mod chromium;
mod formats;
mod history;
mod input;
mod noise;
mod page;
mod ranks;
mod site;
mod synthetic;
