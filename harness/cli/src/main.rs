//! The `rankle` command.

mod calibration;
mod commands;
mod nightly;
mod output_file;
mod output_options;
mod prepare;
mod progress;
mod recorded;
mod releases;
mod reports;
mod resume;
mod schedule;
mod selection;
mod settings;

use std::process::ExitCode;

use clap::Parser;
use rankle_text::tell;

/// The exit status for a wrong call or a failed set-up.
const CANNOT_RUN: u8 = 2;

#[derive(Parser)]
#[command(name = "rankle", version, about)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| {
        tell!("error: {error:#}");
        ExitCode::from(CANNOT_RUN)
    })
}
