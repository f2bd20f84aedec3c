//! `rankle report`: stored runs.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use rankle::CaseResult;
use rankle_formats::output::Pipe;

#[derive(clap::Args)]
pub struct Args {
    /// The folders of runs
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut results: Vec<CaseResult> = Vec::new();
    for path in args.folders.iter().map(|folder| folder.join("results.jsonl")) {
        let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
        results.extend(text.lines().map(serde_json::from_str).collect::<Result<Vec<_>, _>>()?);
    }
    writeln!(Pipe(io::stdout()), "{}", rankle_report::terminal::tables(&results))?;
    Ok(super::exit_status(&results, true))
}
