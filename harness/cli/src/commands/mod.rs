//! One module per subcommand.

mod accept;
mod bisect;
pub mod bundle;
mod calibrate;
mod completions;
mod doctor;
mod doctor_variables;
mod exec;
mod header;
mod history;
#[path = "../../../stacks/libcost/command.rs"]
mod libcost;
mod list;
mod nightly;
#[path = "../../../stacks/cann/command.rs"]
mod plog;
#[path = "../../../stacks/profiler/command.rs"]
mod profiler;
mod replay;
mod report;
mod run;
mod toolchain;

use std::process::ExitCode;

use profiler::profile_settings;
use rankle::{CaseResult, Verdict};
use rankle_text::tell;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run cases from the catalogue, and show a table of cases by toolchains
    Run(run::Args),
    /// Show the catalogue, and why a case cannot run here
    List(list::Args),
    /// Run your own program, with faults injected, and judge what the stack did
    Exec(exec::Args),
    /// Run a record, a bundle or a case file again, and say whether the outcome is the same
    Replay(replay::Args),
    /// Pack a record into one file for someone else, and print a summary to paste into an issue
    Bundle(bundle::Args),
    /// Find the releases of a package at which a case's outcome changes
    Bisect(bisect::Args),
    /// Show stored runs, and what changed against a baseline
    Report(report::Args),
    /// Run a matrix of toolchains, and compare each case with its last accepted state
    Nightly(nightly::Args),
    /// Accept the failures of a run or a night, by adding them to rankle-expectations.toml
    Accept(accept::Args),
    /// Show each case's state over the nights, and when that state began
    History(history::Args),
    /// Check what this machine can run
    Doctor(doctor::Args),
    /// Run the conformance checks and the leak cases on a real device and a virtual one, and show where they differ
    Calibrate(calibrate::Args),
    /// Estimate the device memory that loading a CUDA or HIP library takes
    Libcost(libcost::Args),
    /// Show memory use and the first error in CANN logs, or compare two runs
    Plog(plog::Args),
    /// Check a configuration file of Ascend's service profiler
    Profiler(profiler::Args),
    /// List or install the stacks that jobs run on
    Toolchain(toolchain::Args),
    /// Print rankle.h, with which a program ends rounds and reports wrong data
    Header,
    /// Print the completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::List(args) => list::run(args),
            Self::Exec(args) => exec::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Bundle(args) => bundle::run(args),
            Self::Bisect(args) => bisect::run(args),
            Self::Report(args) => report::run(args),
            Self::Nightly(args) => nightly::run(args),
            Self::Accept(args) => accept::run(args),
            Self::History(args) => history::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Calibrate(args) => calibrate::run(args),
            Self::Libcost(args) => libcost::run(args),
            Self::Plog(args) => plog::run(args),
            Self::Profiler(args) => profiler::run(args),
            Self::Toolchain(args) => toolchain::run(args),
            Self::Header => header::run(),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// Returns the command line of this process, for running it again.
pub fn typed_command() -> Vec<String> {
    let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::from_iter(["rankle".to_owned()].into_iter().chain(typed));
    // Drop `--save`: the file exists by now, so saving again would be refused.
    let mut options = words.iter().take_while(|word| *word != "--");
    if let Some(place) = options.position(|word| word == "--save" || word.starts_with("--save=")) {
        let end = place + if words[place] == "--save" { 2 } else { 1 };
        words.drain(place..end.min(words.len()));
    }
    words
}

fn interrupted() -> ExitCode {
    tell!("interrupted");
    ExitCode::FAILURE
}

/// Success needs a `complete` run in which something ran, and no verdict that needs attention.
fn exit_status(results: &[CaseResult], complete: bool) -> ExitCode {
    let ran = results.iter().any(|result| result.verdict != Verdict::Skip);
    if complete && !ran {
        tell!("nothing ran: every case was skipped");
    }
    ExitCode::from(u8::from(!(complete && ran && !results.iter().any(CaseResult::needs_attention))))
}
