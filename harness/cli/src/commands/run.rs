//! `rankle run`: cases from the catalogue, side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::Instant;

use rankle::{Case, Error, Runner, Verdict};
use rankle_formats::output::{Pipe, printable};
use rankle_formats::tell;
use rankle_report::terminal;

use crate::prepare;
use crate::progress::{Progress, tracked};
use crate::schedule::{Task, run_all};
use crate::selection::Selection;
use crate::settings::{Settings, TrustOption};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Include the slow cases, which otherwise run only when they are named in full
    #[arg(long)]
    all: bool,
    /// Test the cases themselves: with their faults made harmless, all must be clean
    #[arg(long)]
    harmless: bool,
    /// Run each case this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
    /// Run this many jobs at once [default: four for each core, at most 16, and as many that mostly sleep]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU32>,
    #[command(flatten)]
    trust: TrustOption,
    /// Print one JSON object per result, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    tracked(&args.settings, |progress| run_cases(&args, progress))
}

fn run_cases(args: &Args, progress: &mut Progress) -> anyhow::Result<ExitCode> {
    let mut cases =
        Vec::from_iter(args.selection.cases(args.all)?.into_iter().map(|it| args.trust.apply(it)));
    let config = args.settings.config(&args.selection.toolchains)?;
    let mut options = [args.selection.words(), args.settings.words(&config)].concat();
    options.extend(args.trust.trust.then(|| "--trust".into()));
    // A name alone would choose every variant.
    let whole_name = |case: &Case| format!("{}/{}", case.name, case.variant);
    let mut originals = BTreeMap::new();
    if args.harmless {
        let disarm =
            |case: &Case| case.harmless().inspect(|it| _ = originals.insert(it.label(), whole_name(case)));
        cases = cases.iter().filter_map(disarm).collect();
        anyhow::ensure!(!cases.is_empty(), "none of these cases has a fault or a trigger to make harmless");
        options.push("--harmless".into());
    }
    let runner = Runner::new(config)?.without_marks().rerun_with(move |case, toolchain| {
        let label = originals.get(&case.label()).cloned().unwrap_or_else(|| whole_name(case));
        let words = ["rankle", "run", "--exact", &label, "--toolchain", toolchain].map(String::from);
        [&words[..], &options].concat()
    });
    let pairs =
        cases.iter().flat_map(|case| runner.toolchains_for(case).into_iter().map(move |name| (case, name)));
    let pairs: Vec<_> = pairs.collect();
    progress.plan(
        &runner,
        pairs.iter().map(|(case, name)| format!("{} {}", runner.experiment(case, name), args.repeat)),
    )?;
    cases.iter().try_for_each(|case| prepare::check_stranger(case, &runner))?;
    install(&runner, &pairs)?;
    let repeats = |(case, toolchain): (_, String)| {
        (0..args.repeat).map(move |repeat| Task { case, toolchain: toolchain.clone(), repeat })
    };
    let tasks: Vec<Task> = pairs.into_iter().flat_map(repeats).collect();

    prepare::for_interrupts()?;
    let start = Instant::now();
    let mut text: Box<dyn Write> =
        if args.json { Box::new(Pipe(io::stderr())) } else { Box::new(Pipe(io::stdout())) };
    let mut finished = 0;
    let (results, error) = run_all(&runner, &tasks, args.jobs, |result| {
        finished += 1;
        progress.say(&format!("it stopped after {finished} of {} results", tasks.len()));
        if args.json {
            writeln!(Pipe(io::stdout()), "{}", serde_json::to_string(result)?)?;
        }
        // A few skips are worth their lines; a screen of them is not.
        if result.verdict != Verdict::Skip || tasks.len() <= 20 {
            writeln!(text, "{}", terminal::line(result))?;
        }
        Ok(())
    });

    if results.len() == tasks.len() {
        progress.finish();
    }
    for result in results.iter().filter(|result| !result.verdict.is_ok() || tasks.len() == 1) {
        writeln!(text, "\n{result}")?;
    }
    if !results.is_empty() {
        writeln!(text, "\n{}", terminal::tables(&results))?;
        rankle_report::settings::tables(&results).iter().try_for_each(|table| writeln!(text, "{table}"))?;
        let (tally, folder) = (terminal::tally(&results), printable(&runner.folder().to_string_lossy()));
        writeln!(text, "{tally} in {:.1} s; records are in {folder}", start.elapsed().as_secs_f64())?;
        // The results are safe without it, so it does not decide the exit status.
        match super::report::save_page(runner.folder()) {
            Ok(page) => writeln!(text, "the report is {}", printable(&page.to_string_lossy()))?,
            Err(error) => tell!("warning: there is no report: {error:#}"),
        }
    }
    if results.iter().any(|result| result.verdict == Verdict::Skip) && tasks.len() > 20 {
        writeln!(text, "`rankle list` gives the reason for each skip")?;
    }
    match error {
        Some(error) if !matches!(error.downcast_ref(), Some(Error::Interrupted)) => return Err(error),
        Some(_) => writeln!(text, "interrupted after {} of {} results", results.len(), tasks.len())?,
        None => {}
    }
    Ok(super::exit_status(&results, results.len() == tasks.len()))
}

/// Installs the toolchains that some case can run on. Offline, a missing one is an error only if it was named.
fn install(runner: &Runner, pairs: &[(&Case, String)]) -> anyhow::Result<()> {
    let config = runner.config();
    let mut needed = BTreeSet::new();
    for (case, toolchain) in pairs {
        let can_install = !config.offline || !config.toolchains.is_empty();
        if runner.skip(case, toolchain)?.is_none_or(|skip| skip.needs_install && can_install) {
            needed.insert(toolchain.as_str());
        }
    }
    prepare::toolchains(&Vec::from_iter(needed.clone()), config, rankle_provision::install)?;
    let mut wanted = pairs.iter().filter(|(_, toolchain)| needed.contains(toolchain.as_str()));
    wanted.try_for_each(|(case, toolchain)| prepare::headers(case, toolchain, config))
}
