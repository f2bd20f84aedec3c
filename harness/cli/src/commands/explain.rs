//! `rankle explain`: the first cause of a failure, from the logs of any job.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankle::Stack;
use rankle_explain::{Logs, Tables};
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;

use crate::settings::{Settings, StackOption};

const STANDARD_INPUT: &str = "-";

#[derive(clap::Args)]
pub struct Args {
    /// The logs of one job: files, folders or tar archives; - or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one JSON object for each cause, the first cause first, and then the totals
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    stacks: StackOption,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.paths.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a log file or folder, or - to paste a log");
        args.paths.push(STANDARD_INPUT.into());
    }
    // A typo in the last path should not wait for gigabytes to be read.
    for path in args.paths.iter().filter(|path| *path != Path::new(STANDARD_INPUT)) {
        path.metadata().with_context(|| format!("cannot read {path:?}"))?;
    }
    let config = Settings::from(args.stacks).config(&[])?;
    let tables = Tables::new(Stack::built_in().iter().chain(&config.stacks));
    let mut logs = Logs::new(&tables).with_error_line();
    let read = args.paths.iter().try_for_each(|path| add(&mut logs, path));

    let explanation = logs.explain();
    // A cause is worth showing even if its log then broke off, but finding none would prove nothing.
    if !explanation.causes.is_empty() || read.is_ok() {
        ensure!(explanation.logs > 0, "there is no log to read in {:?}", args.paths[0]);
        let out = &mut Pipe(io::stdout().lock());
        if args.json { explanation.write_json(out) } else { explanation.write_text(out) }?;
    }
    read.map(|()| ExitCode::SUCCESS)
}

fn add(logs: &mut Logs, path: &Path) -> anyhow::Result<()> {
    if path == Path::new(STANDARD_INPUT) {
        return logs.add("(standard input)", io::stdin().lock()).context("cannot read standard input");
    }
    let warn = |file: &Path, reason: &io::Error| {
        tell!("warning: cannot read {file:?}: {}", printable(&reason.to_string()));
    };
    logs.add_path(path, warn).with_context(|| format!("cannot read {path:?}"))
}
