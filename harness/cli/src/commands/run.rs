//! `rankle run`: cases from the catalogue, side by side.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use rankle::{Case, CaseResult, Error, Runner, Verdict};
use rankle_report::terminal;
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;

use crate::git_bisect::GitBisectOption;
use crate::layer_option::LayerOption;
use crate::progress::{Progress, tracked};
use crate::reports::{Files, JUNIT, Stored, save_page};
use crate::schedule::{Task, run_all};
use crate::selection::Selection;
use crate::settings::{Settings, TrustOption};
use crate::warp_seed_option::WarpSeedOption;
use crate::wrap_option::WrapOption;
use crate::{prepare, resume};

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
    /// Name the backtraces that hold each leak, also of those that are on record
    #[arg(long)]
    trace_leaks: bool,
    /// Run each case this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
    /// Run this many jobs at once [default: four for each core, at most 16, and as many that mostly sleep]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU32>,
    #[command(flatten)]
    wrap: WrapOption,
    #[command(flatten)]
    warp_seed: WarpSeedOption,
    #[command(flatten)]
    layer: LayerOption,
    #[command(flatten)]
    git_bisect: GitBisectOption,
    #[command(flatten)]
    trust: TrustOption,
    /// Print one JSON object per result, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run as this line of a nightly matrix: keep the results that are still current, and write no HTML report
    #[arg(long, value_name = "NAME", hide = true)]
    night_line: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.git_bisect.guard(|| tracked(&args.settings, |progress| run_cases(&args, progress)))
}

fn run_cases(args: &Args, progress: &mut Progress) -> anyhow::Result<ExitCode> {
    args.junit.iter().try_for_each(|path| JUNIT.check(path))?;
    let config = args.settings.config(&args.git_bisect.toolchains(&args.selection.toolchains))?;
    let catalogue = args.selection.catalogue(&config)?;
    let chosen = args.selection.choose(&catalogue, args.all)?;
    let mut cases: Vec<_> = chosen
        .into_iter()
        .map(|it| args.wrap.apply(args.layer.apply(args.warp_seed.apply(args.trust.apply(it)))))
        .collect::<Result<_, _>>()?;
    let mut options = [args.selection.words(), args.settings.words(&config)].concat();
    options.extend(args.trust.trust.then(|| "--trust".into()));
    options.extend(args.wrap.word().into_iter().chain(args.layer.word()).chain(args.git_bisect.word()));
    cases.iter_mut().for_each(|case| case.trace_leaks |= args.trace_leaks);
    options.extend(args.trace_leaks.then(|| "--trace-leaks".into()));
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
    let runs = BTreeMap::from_iter(
        cases
            .iter_mut()
            .map(|case| (case.label(), args.repeat.max(args.git_bisect.forget_known_defects(case)))),
    );
    let mut runner = Runner::for_cases(config, &catalogue)?.with_alias(args.night_line.clone());
    if !args.git_bisect.is_on {
        runner = runner.with_expectations()?;
    }
    let runner = runner.without_marks().rerun_with(move |case, toolchain| {
        let label = originals.get(&case.label()).cloned().unwrap_or_else(|| whole_name(case));
        let words = ["rankle", "run", "--exact", &label, "--toolchain", toolchain].map(String::from);
        [&words[..], &options, WarpSeedOption::word(case).as_slice()].concat()
    });
    let pairs =
        cases.iter().flat_map(|case| runner.toolchains_for(case).into_iter().map(move |name| (case, name)));
    let pairs: Vec<_> = pairs.collect();
    progress.plan(
        &runner,
        pairs.iter().map(|(case, name)| format!("{} {}", runner.experiment(case, name), args.repeat)),
    )?;
    cases.iter().try_for_each(|case| prepare::check_untrusted(case, &runner))?;
    install(&runner, &pairs)?;
    let repeats = |(case, toolchain): (_, String)| {
        (0..runs[&Case::label(case)]).map(move |repeat| Task { case, toolchain: toolchain.clone(), repeat })
    };
    let mut tasks: Vec<Task> = pairs.into_iter().flat_map(repeats).collect();
    if args.night_line.is_some() {
        tasks = resume::remaining(&runner, tasks)?;
    }

    prepare::handle_interrupts()?;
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
        if result.verdict != Verdict::Skip {
            writeln!(text, "{}", terminal::line(result))?;
        }
        Ok(())
    });

    if results.len() == tasks.len() {
        progress.finish();
    }
    // A night writes one report for all the lines of its matrix.
    if args.night_line.is_none() {
        summarize(&results, tasks.len(), &mut text)?;
        if !results.is_empty() {
            let (tally, folder) = (terminal::tally(&results), printable(&runner.folder().to_string_lossy()));
            writeln!(text, "{tally} in {:.1} s; records are in {folder}", start.elapsed().as_secs_f64())?;
        }
        if !results.is_empty() || args.junit.is_some() {
            save_reports(args, &runner, &catalogue, &mut text)?;
        }
    }
    match error {
        Some(error) if !matches!(error.downcast_ref(), Some(Error::Interrupted)) => return Err(error),
        Some(_) => writeln!(text, "interrupted after {} of {} results", results.len(), tasks.len())?,
        None => {}
    }
    let is_complete = results.len() == tasks.len();
    Ok(match args.night_line {
        // The night's report decides whether the verdicts fail it.
        Some(_) => ExitCode::from(u8::from(!is_complete)),
        None => args.git_bisect.status(&results, is_complete),
    })
}

/// Prints in full the results that need attention, then all that ran in tables, and last the reasons for skips.
fn summarize(results: &[CaseResult], tasks: usize, text: &mut dyn Write) -> io::Result<()> {
    for result in results
        .iter()
        .filter(|result| result.needs_attention() || tasks == 1 && result.verdict != Verdict::Skip)
    {
        writeln!(text, "\n{result}")?;
    }
    if results.iter().any(|result| result.verdict != Verdict::Skip) {
        writeln!(text, "\n{}", terminal::tables(results))?;
    }
    rankle_report::settings::tables(results).iter().try_for_each(|table| writeln!(text, "{table}"))?;
    terminal::skip_lines(results).iter().try_for_each(|line| writeln!(text, "{line}"))
}

/// Writes the reports. The results are already saved, so only a file that the user asked for can cause an error.
fn save_reports(
    args: &Args,
    runner: &Runner,
    catalogue: &[Case],
    text: &mut dyn Write,
) -> anyhow::Result<()> {
    let stored = match Stored::load(&[runner.folder().to_owned()], &[], runner.expectations()) {
        Err(error) if args.junit.is_none() => {
            tell!("warning: there is no report: {error:#}");
            return Ok(());
        }
        stored => stored?,
    };
    let mut report = stored.report();
    report.check_names(catalogue);
    report.stale_entries().iter().try_for_each(|entry| writeln!(text, "stale: {}", printable(entry)))?;
    match save_page(&report, runner.folder()) {
        Ok(page) => writeln!(text, "the report is {}", printable(&page.to_string_lossy()))?,
        Err(error) => tell!("warning: there is no report: {error:#}"),
    }
    Files { junit: args.junit.clone(), ..Files::default() }.write(&report)
}

/// Installs the toolchains that some case can run on, and builds what those cases need.
fn install(runner: &Runner, pairs: &[(&Case, String)]) -> anyhow::Result<()> {
    let mut jobs = Vec::new();
    for (case, toolchain) in pairs {
        if runner
            .skip(case, toolchain)?
            .is_none_or(|skip| prepare::is_cured_by_installing(&skip, runner.config()))
        {
            jobs.push((*case, toolchain.as_str()));
        }
    }
    prepare::for_jobs(&jobs, runner)
}
