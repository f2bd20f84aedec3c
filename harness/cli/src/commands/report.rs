//! `rankle report`: stored runs, and what changed against a baseline or the nights before.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rankle_report::{json, terminal};
use rankle_text::output::Pipe;

use crate::reports::{Files, Stored, expectations_for};

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, a night, or a folder that holds several
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Earlier runs to compare with. A case that got worse or no longer runs fails the report. Further baselines,
    /// newest first, fill in where the first is broken or inconclusive [default: for a night, what earlier nights
    /// accepted]
    #[arg(long = "baseline", value_name = "DIR")]
    baselines: Vec<PathBuf>,
    #[command(flatten)]
    files: Files,
    /// Print one JSON object per change and then a summary, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stored = Stored::load(&args.folders, &args.baselines, &expectations_for(&args.folders[0])?)?;
    let report = stored.report();
    let text = terminal::render(&report);
    if args.json {
        json::write(&report, &mut Pipe(io::stdout()))?;
        write!(Pipe(io::stderr()), "{text}")?;
    } else {
        write!(Pipe(io::stdout()), "{text}")?;
    }
    args.files.write(&report)?;
    Ok(ExitCode::from(u8::from(!report.passes())))
}
