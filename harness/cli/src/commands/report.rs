//! `rankle report`: stored runs, and what changed against a baseline.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankle_formats::output::Pipe;
use rankle_report::{Report, Runs, html, json, junit, markdown, terminal};

use crate::output_file::{Kind, start_of};

const PAGE: Kind = Kind { name: "page", is_one: |file| html::is_report(&start_of(file)) };
const JUNIT: Kind = Kind { name: "JUnit report", is_one: |file| junit::is_report(&start_of(file)) };
const MARKDOWN: Kind = Kind { name: "Markdown report", is_one: |file| markdown::is_report(&start_of(file)) };

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder, or a folder that holds several
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Earlier runs to compare with. What has got worse or no longer runs fails the report. Further ones, newest
    /// first, stand in where it is broken or inconclusive
    #[arg(long = "baseline", value_name = "DIR")]
    baselines: Vec<PathBuf>,
    /// Write one page that holds everything and works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a summary in Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Print one JSON object per change and then a summary, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runs = Runs::load(&args.folders)?;
    let places = Vec::from_iter(args.folders.iter().filter_map(|folder| folder.canonicalize().ok()));
    for folder in &args.baselines {
        let is_reported = folder.canonicalize().is_ok_and(|place| places.contains(&place));
        ensure!(!is_reported, "{folder:?} cannot be its own baseline");
    }
    let baseline = Runs::load_baseline(&args.baselines).context("cannot use the baseline")?;
    let report = Report::new(&runs, baseline.as_ref());
    let text = terminal::render(&report);
    if args.json {
        json::write(&report, &mut Pipe(io::stdout()))?;
        write!(Pipe(io::stderr()), "{text}")?;
    } else {
        write!(Pipe(io::stdout()), "{text}")?;
    }
    // One file that cannot be written does not cost the others.
    let written = [
        args.html.map(|path| PAGE.write(&path, html::render(&report).as_bytes())),
        args.junit.map(|path| JUNIT.write(&path, junit::render(&report)?.as_bytes())),
        args.markdown.map(|path| MARKDOWN.write(&path, markdown::render(&report).as_bytes())),
    ];
    written.into_iter().flatten().collect::<anyhow::Result<()>>()?;
    Ok(ExitCode::from(u8::from(!report.passes())))
}

/// Writes the page of the run in `folder`, and returns its path. A file of the user's keeps its name.
pub fn save_page(folder: &Path) -> anyhow::Result<PathBuf> {
    let runs = Runs::load(&[folder])?;
    let names =
        ["report.html".to_owned()].into_iter().chain((2..).map(|number| format!("report_{number}.html")));
    // Nobody named this file, so an empty one was not made for us, and a link leads to none of ours.
    let is_free = |path: &PathBuf| match path.symlink_metadata() {
        Ok(file) => file.is_file() && file.len() > 0 && PAGE.check(path).is_ok(),
        Err(_) => true,
    };
    let path = names.map(|name| folder.join(name)).find(is_free).unwrap_or_default();
    PAGE.write(&path, html::render(&Report::new(&runs, None)).as_bytes()).map(|()| path)
}
