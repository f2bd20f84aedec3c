//! `rankle libcost`: the device memory that loading a library takes.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rankle_libcost::{Arch, Baseline, Budget, Contents, Error, Options, Progress, Report, SavedReport, View};
use rankle_text::output::Pipe;
use rankle_text::tell;
use regex::Regex;

#[derive(clap::Args)]
pub struct Args {
    /// A CUDA or HIP library, executable, object file or fat binary; or a wheel or a folder of them
    ///
    /// All are added up, as one process would load them. Beside a library, wheels and folders are only
    /// searched for its dependencies.
    #[arg(required = true, value_name = "LIBRARY|WHEEL|FOLDER")]
    paths: Vec<PathBuf>,
    /// How to group the kernels
    #[arg(
        long,
        value_name = "VIEW",
        default_value = "family",
        value_parser = PossibleValuesParser::new(["family", "kernel", "module", "namespace"])
            .try_map(|view| view.parse::<View>())
    )]
    by: View,
    /// List only the kernels whose name or family matches, or whose module or library matches as a whole
    #[arg(long = "match", value_name = "REGEX", value_parser = pattern)]
    pattern: Option<Regex>,
    /// Compare with this earlier build: a library, a wheel, a folder, or the saved output of --json
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Exit with 1 if the estimate for a device is above a size (200MiB), or has grown from the baseline by
    /// more than a size or a share (+10MiB, +5%)
    #[arg(long, value_name = "LIMIT")]
    budget: Option<Budget>,
    /// Report on a device of this architecture only, such as sm_90 or gfx90a; may be repeated
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// How many of the largest families, kernels, modules or namespaces to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    families: usize,
    /// Print one JSON object per architecture
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let is_json = args.json;
    let report = measure(args, &Bar::new())?;
    let out = &mut BufWriter::new(Pipe(io::stdout().lock()));
    if is_json {
        report.write_json(out)?;
    } else {
        report.write_text(out)?;
    }
    out.flush()?;
    Ok(ExitCode::from(u8::from(report.over_budget())))
}

/// Parses `--match`. A name that is copied from the table may end in the table's `(via ...)`, which is dropped.
fn pattern(text: &str) -> Result<Regex, regex::Error> {
    Regex::new(text.rsplit_once(" (via ").map_or(text, |(name, _)| name))
}

fn measure(args: Args, progress: &Bar) -> Result<Report, Error> {
    // Report mistakes in the options before the long work starts.
    if args.budget.is_some_and(Budget::needs_baseline) && args.baseline.is_none() {
        return Err(Error::NoBaseline);
    }
    let saved = args.baseline.as_deref().map(SavedReport::open).transpose()?.flatten();
    let earlier = args.baseline.filter(|_| saved.is_none());
    let earlier = earlier.map(|path| Contents::open(&[path], progress)).transpose()?;
    let contents = Contents::open(&args.paths, progress)?;

    for path in contents.unused() {
        let advice = "to add it up as a whole, name no library beside it";
        progress
            .0
            .suspend(|| tell!("note: nothing in {path:?} counts, since it holds no dependency; {advice}"));
    }

    let mut devices = args.arch.clone();
    if devices.is_empty() {
        devices.extend(contents.architectures().cloned());
        devices.extend(earlier.iter().flat_map(Contents::architectures).cloned());
        devices.extend(saved.iter().flat_map(SavedReport::architectures).cloned());
    }
    let library = contents.measure_for(&devices, progress)?;
    let earlier = earlier.map(|contents| contents.measure_for(&devices, progress)).transpose()?;

    let mut options = Options::default();
    options.architectures = args.arch;
    options.baseline = earlier.map(Baseline::Library).or(saved.map(Baseline::Saved));
    options.budget = args.budget;
    options.families = args.families;
    options.view = args.by;
    options.pattern = args.pattern;
    Report::new(&library, &options)
}

/// A progress bar that shows only if standard error is a terminal, and is cleared when it is dropped.
struct Bar(ProgressBar);

impl Bar {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:>9} [{wide_bar}] {bytes:>10} of {total_bytes}")
            .expect("the template is valid")
            .progress_chars("=> ");
        Self(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear))
    }
}

impl Progress for Bar {
    fn start(&self, step: &'static str, bytes: u64) {
        self.0.update(|state| {
            state.set_pos(0);
            state.set_len(bytes);
        });
        self.0.set_message(step);
    }

    fn advance(&self, bytes: u64) {
        self.0.inc(bytes);
    }
}
