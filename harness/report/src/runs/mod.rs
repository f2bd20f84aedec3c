//! Finding stored runs, wherever their folders have been moved.

mod experiments;
mod gaps;
mod results;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use rankle::expectations::Expectations;
use rankle::{CaseResult, Unfinished};

use crate::{clipped, counted};

const RESULTS: &str = CaseResult::FILE;
/// The file in a toolchain's folder that says why the toolchain could not be set up.
pub const BROKEN: &str = "broken.txt";
/// The file in a night's folder that lists what was not run.
pub const NOT_RUN: &str = "not-run.txt";
/// How many levels are searched for runs: enough for a night inside a downloaded artifact, but not for a whole disk.
const DEEPEST: usize = 3;
const LONGEST_REASON: usize = 4000;

/// Why runs cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {0:?}")]
    Read(PathBuf, #[source] io::Error),
    #[error("{0:?} holds no run: there is no {RESULTS} in it, or up to {DEEPEST} folders below")]
    NoRun(PathBuf),
    #[error("{path:?}, line {line}: {problem}")]
    Line { path: PathBuf, line: usize, problem: String },
}

/// A reason why results are absent. It fails a report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// The toolchain that is broken, if that is the reason.
    pub toolchain: Option<String>,
    /// A short description.
    pub title: String,
    /// The full reason, which may have several lines.
    pub reason: String,
}

impl Problem {
    pub fn unfinished(reason: String) -> Self {
        Self { toolchain: None, title: "a run did not finish".into(), reason }
    }
}

/// The results of one run or of several.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Runs {
    /// The folders, as the user named them.
    pub folders: Vec<PathBuf>,
    /// The results, with their record paths updated to where the records are now.
    pub results: Vec<CaseResult>,
    pub problems: Vec<Problem>,
    /// Notes for the reader, which do not fail a report.
    pub notes: Vec<String>,
    /// The expectations that have amended the results.
    pub(crate) expectations: Expectations,
    /// The errors for files that were skipped, which a history reports.
    pub(crate) unreadable: Vec<Error>,
}

/// Whether to search for moved records, which takes longer than reading the results.
#[derive(Clone, Copy, PartialEq)]
enum Records {
    Sought,
    Assumed,
}

impl Runs {
    /// Reads each of `folders`: a run's own, or one that holds those of several.
    pub fn load(folders: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let (mut runs, mut seen) = (Self::default(), BTreeSet::new());
        for folder in folders.iter().map(AsRef::as_ref) {
            let folder = folder.parent().filter(|_| folder.ends_with(RESULTS)).unwrap_or(folder);
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
            let found = find(folder, DEEPEST)?;
            if found.is_empty() {
                return Err(Error::NoRun(folder.to_owned()));
            }
            for run in found {
                // `latest` is a link to a run that is found under its own name too.
                if seen.insert(run.canonicalize().map_err(|error| Error::Read(run.clone(), error))?) {
                    runs.add(&run, Records::Sought)?;
                }
            }
            runs.folders.push(folder.to_owned());
        }
        runs.results = runs.results.into_iter().map(CaseResult::with_secrets_masked).collect();
        Ok(runs)
    }

    /// Reads what is readable of the night in `folder`, for a history. The caller must mask secrets in the results it
    /// keeps.
    pub(crate) fn skim(folder: &Path) -> Self {
        let mut runs = Self::default();
        for run in find(folder, 1).map_err(|error| runs.unreadable.push(error)).unwrap_or_default() {
            let read = runs.add(&run, Records::Assumed);
            runs.unreadable.extend(read.err());
        }
        runs
    }

    /// Amends the results by the site's `expectations`. Without an expectations file, they stay as their run amended
    /// them.
    #[must_use]
    pub fn under(mut self, expectations: &Expectations) -> Self {
        if expectations.path().is_some() {
            self.results.iter_mut().for_each(|result| expectations.amend(result));
        }
        Self { expectations: expectations.clone(), ..self }
    }

    fn add(&mut self, folder: &Path, records: Records) -> Result<(), Error> {
        let results = folder.join(RESULTS);
        let reason = |mark: &Path| Ok(Unfinished::reason(&read_note(mark)?.unwrap_or_default()).to_owned());
        for mark in Unfinished::stopped_in(folder) {
            let advice = format!("To accept that, delete {}.", mark.display());
            self.problems.push(Problem::unfinished(format!(
                "{}: {}\n{advice}",
                folder.display(),
                reason(&mark)?
            )));
        }
        for mark in Unfinished::repeated_in(folder) {
            self.notes.push(format!(
                "a run in {} did not finish, and was run again: {}",
                folder.display(),
                reason(&mark)?
            ));
        }
        self.notes.extend(
            read_note(&folder.join(NOT_RUN))?
                .iter()
                .flat_map(|it| it.lines())
                .map(|it| format!("left out: {it}")),
        );
        if let Some(reason) = read_note(&folder.join(BROKEN))? {
            let folder = folder.canonicalize().map_err(|error| Error::Read(folder.to_owned(), error))?;
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            self.problems.push(Problem {
                title: format!("{name} is broken"),
                toolchain: Some(name.into_owned()),
                reason,
            });
        }
        if !results.exists() {
            return Ok(());
        }
        let mut lost = 0;
        for mut result in results::read(&results, self)? {
            let others = result.control.record.iter_mut().chain(&mut result.earlier_attempts);
            result.record.iter_mut().chain(others).for_each(|path| *path = relocated(path, folder, records));
            lost += usize::from(
                records == Records::Sought && result.record.as_ref().is_some_and(|it| !it.is_dir()),
            );
            self.results.push(result);
        }
        if lost > 0 {
            let lost = counted(lost, "record is", "records are");
            self.notes.push(format!("{lost} not in {}, so logs and plots are missing", folder.display()));
        }
        Ok(())
    }

    /// Whether `toolchain` could not be set up, or did not finish.
    pub(crate) fn is_broken(&self, toolchain: &str) -> bool {
        // A broken toolchain may be known only by the name of its folder.
        let folder = folder_of(toolchain);
        self.problems
            .iter()
            .any(|it| it.toolchain.as_ref().is_some_and(|it| it == toolchain || *it == folder))
    }

    /// The folders' names, for a heading.
    pub(crate) fn name(&self) -> String {
        Vec::from_iter(self.folders.iter().map(|folder| folder.to_string_lossy())).join(", ")
    }
}

/// The name of a toolchain's folder within a night.
pub fn folder_of(toolchain: &str) -> String {
    toolchain.replace(['/', ':'], "_")
}

/// Reads the text of the file at `path`, if it exists.
fn read_note(path: &Path) -> Result<Option<String>, Error> {
    match fs::read(path) {
        Ok(text) => Ok(Some(clipped(String::from_utf8_lossy(&text).trim(), LONGEST_REASON))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::Read(path.to_owned(), error)),
    }
}

fn find(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, Error> {
    if [RESULTS, BROKEN].iter().any(|name| folder.join(name).exists()) {
        return Ok(vec![folder.to_owned()]);
    }
    // A night, or a run that stopped before its first result.
    let has_news = folder.join(NOT_RUN).exists() || !Unfinished::stopped_in(folder).is_empty();
    let own = Vec::from_iter(has_news.then(|| folder.to_owned()));
    let Some(depth) = depth.checked_sub(1) else { return Ok(own) };
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    let mut inside: Vec<PathBuf> = entries.map_err(|error| Error::Read(folder.to_owned(), error))?;
    inside.retain(|path| path.is_dir());
    inside.sort_by_cached_key(|path| (path.is_symlink(), path.clone()));
    let found = inside.iter().map(|path| find(path, depth)).collect::<Result<Vec<_>, _>>()?;
    Ok([own, found.concat()].concat())
}

/// Finds the record that was written to `path`. It looks only under `folder`, since after a move another run may have
/// taken the old path.
fn relocated(path: &Path, folder: &Path, records: Records) -> PathBuf {
    let names = Vec::from_iter(path.components().filter(|part| matches!(part, Component::Normal(_))));
    let with_last =
        |count: usize| folder.join(PathBuf::from_iter(&names[names.len().saturating_sub(count)..]));
    // A record is two folders below its run, or more where the results of several runs were joined.
    (2..=2 + DEEPEST)
        .filter(|_| records == Records::Sought)
        .map(with_last)
        .find(|path| path.is_dir())
        .unwrap_or_else(|| with_last(2))
}
