//! `rankle history`: the state of each case over the nights, and when it began.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use rankle_report::history::{self, History};
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;

use crate::reports::{PAGE, expectations_for};
use crate::selection::ResultSelection;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds the nights, or one night for the history up to it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    selection: ResultSelection,
    /// Print one JSON object per case and toolchain, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    /// Write one page with the plots, which works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let nights = match history::is_night(&args.folder) {
        true => [history::nights_before(&args.folder)?, vec![args.folder.clone()]].concat(),
        false => history::nights_in(&args.folder)?,
    };
    let no_nights =
        || format!("{:?} holds no night with results; name the --out of `rankle nightly`", args.folder);
    let last = nights.last().ok_or_else(|| anyhow::anyhow!(no_nights()))?;
    let mut history = History::of(&nights, &expectations_for(last)?);
    if args.json || history.results().next().is_none() {
        history.notes().iter().for_each(|note| tell!("note: {}", printable(note)));
    }
    ensure!(history.results().next().is_some(), no_nights());
    args.selection.check(&Vec::from_iter(history.results()))?;
    history.retain(|result| args.selection.includes(result));

    let out = &mut Pipe(io::stdout().lock());
    match args.json {
        true => history::json::write(&history, out)?,
        false => write!(out, "{}", history::terminal::render(&history))?,
    }
    args.html
        .iter()
        .try_for_each(|path| PAGE.write(path, rankle_report::html::render_history(&history).as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}
