//! `rankle accept`: records a run's failures as accepted in the site's expectations.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankle::Config;
use rankle::expectations::Expectations;
use rankle_report::acceptance::{Request, propose};
use rankle_report::history;
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;

use crate::output_file::replace;
use crate::reports::Stored;
use crate::selection::ResultSelection;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a run or a night. For the folder of all nights, the newest night is used
    #[arg(value_name = "RUN")]
    folder: PathBuf,
    #[command(flatten)]
    selection: ResultSelection,
    /// Why it is accepted, such as a link to the report
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Put the cases in quarantine: they run and are shown, but fail nothing
    #[arg(long)]
    flaky: bool,
    /// Earlier runs to compare with, as for `rankle report`
    #[arg(long = "baseline", value_name = "DIR")]
    baselines: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(!args.reason.trim().is_empty(), "--reason must say why it is accepted");
    let config = Config::load()?;
    let path = Expectations::place(&config)?;
    // Even with no file yet, undo the amendments that another machine's file made to the results.
    let expectations =
        if path.exists() { Expectations::read(&path) } else { Expectations::parse(String::new(), &path) }?;
    let newest =
        history::nights_in(&args.folder).unwrap_or_default().pop().filter(|it| history::is_night(it));
    let stored = Stored::load(&[newest.unwrap_or(args.folder)], &args.baselines, &expectations)?;
    let report = stored.report();
    args.selection.check(&report.subjects())?;

    let request = Request {
        is_chosen: &|result| args.selection.includes(result),
        reason: args.reason.trim(),
        is_flaky: args.flaky,
        names_cases: !args.selection.filters.is_empty(),
    };
    let (proposal, out) = (propose(&report, &request), &mut Pipe(io::stdout()));
    if !proposal.entries.is_empty() {
        ensure!(path.is_file() || !path.exists(), "{path:?} is not a file that can keep expectations");
        let text = expectations.with(&proposal.entries, &path)?.text().to_owned();
        replace(&path, text.as_bytes()).with_context(|| format!("cannot write {path:?}"))?;
        for entry in &proposal.entries {
            entry.to_toml().lines().chain([""]).try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        }
        writeln!(out, "added to {}; review and commit it", printable(&path.to_string_lossy()))?;
    } else if proposal.refusals.is_empty() {
        writeln!(out, "there is nothing to accept: none of these cases fails")?;
    }
    proposal.refusals.iter().for_each(|refusal| tell!("not accepted: {}", printable(refusal)));
    Ok(ExitCode::from(u8::from(!proposal.refusals.is_empty())))
}
