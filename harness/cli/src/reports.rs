//! Reading stored runs for a report, and writing its files.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rankle::Config;
use rankle::expectations::Expectations;
use rankle_report::history::{self, History};
use rankle_report::{Report, Runs, html, junit, markdown};

use crate::output_file::{Kind, start_of};

pub const PAGE: Kind = Kind { name: "page", recognizes: |file| html::is_report(&start_of(file)) };
pub const JUNIT: Kind = Kind { name: "JUnit report", recognizes: |file| junit::is_report(&start_of(file)) };
const MARKDOWN: Kind =
    Kind { name: "Markdown report", recognizes: |file| markdown::is_report(&start_of(file)) };

/// All that a report is made of.
pub struct Stored {
    pub runs: Runs,
    pub baseline: Option<Runs>,
    /// The history, if the runs are those of a night.
    history: Option<History>,
}

impl Stored {
    pub fn load(
        folders: &[PathBuf],
        baselines: &[PathBuf],
        expectations: &Expectations,
    ) -> anyhow::Result<Self> {
        let runs = Runs::load(folders)?.under(expectations);
        let places = Vec::from_iter(folders.iter().filter_map(|folder| folder.canonicalize().ok()));
        for folder in baselines {
            let is_reported = folder.canonicalize().is_ok_and(|place| places.contains(&place));
            ensure!(!is_reported, "{folder:?} cannot be its own baseline");
        }
        let baseline = Runs::load_baseline(baselines).context("cannot use the baseline")?;
        let history = match folders {
            [folder] if history::is_night(folder) => Some(History::up_to(folder, &runs)?),
            _ => None,
        };
        Ok(Self { runs, baseline: baseline.map(|baseline| baseline.under(expectations)), history })
    }

    pub fn report(&self) -> Report<'_> {
        match &self.history {
            Some(history) => Report::of_night(&self.runs, history, self.baseline.as_ref()),
            None => Report::new(&self.runs, self.baseline.as_ref()),
        }
    }
}

/// Loads the site's expectations or, if it has none and `night` is a night, those that the night ran under.
pub fn expectations_for(night: &Path) -> anyhow::Result<Expectations> {
    let own = Expectations::load(&Config::load()?)?;
    Ok(if own.path().is_some() { own } else { history::expectations_of(night)? })
}

/// The files to write a report to.
#[derive(clap::Args, Default)]
pub struct Files {
    /// Write one page that holds everything and works offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a summary in Markdown
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
}

impl Files {
    /// Writes each report. If one cannot be written, the others still are.
    pub fn write(&self, report: &Report) -> anyhow::Result<()> {
        let written = [
            self.html.as_ref().map(|path| PAGE.write(path, html::render(report).as_bytes())),
            self.junit.as_ref().map(|path| JUNIT.write(path, junit::render(report)?.as_bytes())),
            self.markdown.as_ref().map(|path| MARKDOWN.write(path, markdown::render(report).as_bytes())),
        ];
        written.into_iter().flatten().collect()
    }
}

/// Writes the HTML report of the run in `folder`, and returns its path. It takes another name rather than replace a
/// user's file.
pub fn save_page(report: &Report, folder: &Path) -> anyhow::Result<PathBuf> {
    let names =
        ["report.html".to_owned()].into_iter().chain((2..).map(|number| format!("report_{number}.html")));
    // The user did not name this file, so an empty file or a link there is not ours to replace.
    let is_free = |path: &PathBuf| match path.symlink_metadata() {
        Ok(file) => file.is_file() && file.len() > 0 && PAGE.check(path).is_ok(),
        Err(_) => true,
    };
    let path = names.map(|name| folder.join(name)).find(is_free).unwrap_or_default();
    PAGE.write(&path, html::render(report).as_bytes()).map(|()| path)
}
