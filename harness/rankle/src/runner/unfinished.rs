//! The file that marks a run as unfinished. It is written first and removed last, so that a run which is killed, or
//! cannot start, is not taken for complete.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const STOPPED: &str = "unfinished";
const REPEATED: &str = "repeated";
/// The prefix of the line that identifies what the run was to do.
const PLAN: &str = "plan: ";

/// A file in a run's folder that fails every report of that folder. No other run removes it, but one that finishes
/// the same experiments turns it into a note.
#[derive(Debug)]
pub struct Unfinished {
    path: PathBuf,
    /// The open file, which is locked for as long as the run lives.
    file: File,
    /// Each plan that the run has had, the last of which is in the file.
    plans: Vec<String>,
}

impl Unfinished {
    /// Marks `folder`, and creates it if necessary. `plan` identifies what the run is to do, as far as that is known.
    pub fn begin(folder: &Path, plan: String) -> Result<Self> {
        fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        let (path, file) = create(folder, STOPPED).map_err(Error::io("write to", folder))?;
        let _ = file.try_lock();
        let mark = Self { path, file, plans: vec![plan] };
        mark.say("it stopped before its first result");
        Ok(mark)
    }

    /// Updates the plan, once more is known.
    pub fn plan(&mut self, plan: String) {
        self.plans.push(plan);
        self.say("it stopped before its first result");
    }

    /// Sets the reason that is shown if the run ends here. It must start with "it stopped".
    pub fn say(&self, reason: &str) {
        let text = format!("{reason}\n{PLAN}{}\n", self.plans.last().map_or("", |it| it));
        // On a full disk the mark may stay empty, and still fails the report.
        let _ =
            self.file.write_all_at(text.as_bytes(), 0).and_then(|()| self.file.set_len(text.len() as u64));
    }

    /// Returns the first line of `error`. A compiler's further lines could quote a private file.
    pub fn first_line(error: &str) -> &str {
        error.lines().next().unwrap_or_default().trim_end_matches(':')
    }

    /// Removes the mark, since the run has all its results.
    pub fn finish(self) {
        let _ = fs::remove_file(&self.path);
        let folder = self.path.parent().unwrap_or(&self.path);
        for path in marks(folder, STOPPED).into_iter().filter(|path| self.has_repeated(path)) {
            let _ = create(folder, REPEATED).and_then(|(note, _)| fs::rename(path, note));
        }
    }

    /// Whether the mark at `path` is of a run that has ended, and was to do the same as this one.
    fn has_repeated(&self, path: &Path) -> bool {
        let Ok(file) = File::options().read(true).write(true).open(path) else { return false };
        let has_ended = !matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        let is_still_there = file.metadata().is_ok_and(|it| it.nlink() > 0) && !path.is_symlink();
        let text = io::read_to_string(&file).unwrap_or_default();
        let plan = text.lines().next_back().and_then(|line| line.strip_prefix(PLAN));
        has_ended && is_still_there && self.plans.iter().any(|own| Some(own.as_str()) == plan)
    }

    /// The marks in `folder` of runs that stopped.
    pub fn stopped_in(folder: &Path) -> Vec<PathBuf> {
        marks(folder, STOPPED)
    }

    /// The marks in `folder` of runs that stopped, and whose experiments have all been run since.
    pub fn repeated_in(folder: &Path) -> Vec<PathBuf> {
        marks(folder, REPEATED)
    }

    /// Returns the reason in a mark with this `text`. A user's own file of the same name is not quoted.
    pub fn reason(text: &str) -> &str {
        if !text.starts_with("it stopped") {
            return "a file marks it as unfinished";
        }
        text.rsplit_once(&format!("\n{PLAN}")).map_or(text, |(reason, _)| reason).trim()
    }
}

/// A new file called `stem.txt`, or with a number after the stem.
fn create(folder: &Path, stem: &str) -> io::Result<(PathBuf, File)> {
    let mut path = folder.join(format!("{stem}.txt"));
    for number in 2.. {
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                path = folder.join(format!("{stem}_{number}.txt"))
            }
            created => return created.map(|file| (path, file)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

fn marks(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let is_mark = |name: &str| {
        let number = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(".txt"));
        number.is_some_and(|it| {
            it.is_empty() || it.strip_prefix('_').is_some_and(|it| it.parse::<u32>().is_ok())
        })
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let marks = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_mark));
    let mut marks = Vec::from_iter(marks.map(|entry| entry.path()));
    marks.sort();
    marks
}
