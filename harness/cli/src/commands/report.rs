//! `rankle report`: stored runs, and what changed against a baseline.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankle_formats::output::Pipe;
use rankle_report::{Report, Runs, html, json, junit, markdown, terminal};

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
        args.html.map(|path| save(&path, &html::render(&report))),
        args.junit.map(|path| save(&path, &junit::render(&report)?)),
        args.markdown.map(|path| save(&path, &markdown::render(&report))),
    ];
    written.into_iter().flatten().collect::<anyhow::Result<()>>()?;
    Ok(ExitCode::from(u8::from(!report.passes())))
}

fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    ensure!(
        !path.ends_with(rankle::CaseResult::FILE),
        "{path:?} is where results are kept; name another file"
    );
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, text)).with_context(|| format!("cannot write {path:?}"))
}

/// Notes in `folder` how far its run has come, so that one that is killed is not taken for whole.
pub fn mark_progress(folder: &Path, finished: usize, all: usize) {
    let mark = folder.join(rankle_report::UNFINISHED);
    // A disk that refuses this refuses the next record too, which is an error.
    let _ = match finished < all {
        true => fs::write(mark, format!("it stopped after {finished} of {all} results\n")),
        false => fs::remove_file(mark),
    };
}

/// Writes the page of the run in `folder`, and returns its path.
pub fn save_page(folder: &Path) -> anyhow::Result<PathBuf> {
    let runs = Runs::load(&[folder])?;
    let path = folder.join("report.html");
    // Whole or not at all: the disk may be full, and another run may be writing its page to this folder.
    let draft = tempfile::Builder::new().prefix(".report-").make_in(folder, |it| fs::File::create_new(it));
    let saved = draft.and_then(|mut draft| {
        draft.write_all(html::render(&Report::new(&runs, None)).as_bytes())?;
        Ok(draft.persist(&path)?)
    });
    saved.with_context(|| format!("cannot write {path:?}")).map(|_| path)
}
