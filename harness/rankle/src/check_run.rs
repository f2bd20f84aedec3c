//! The result of a case's `check` command. It is stored in the record, so that judging never has to run it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rankle_protocol::layout::{read_json, write_json};
use serde::{Deserialize, Serialize};

use crate::case::rename_files;
use crate::workload::Workload;
use crate::{Case, Record};

const RESULT: &str = "check.json";
const LOG: &str = "check.log";
/// How many bytes at the end of a check's output are kept.
pub(crate) const LONGEST_LOG: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CheckEnding {
    /// The command exited with this status, as a shell reports it.
    Exited(i32),
    TimedOut,
    /// The command's shell did not start, or was killed. The log may say why.
    Lost,
    /// The command was not run, since a private value had been removed from it.
    Incomplete,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CheckRun {
    pub ending: CheckEnding,
    /// The files that the command names and that the job wrote.
    pub written: BTreeSet<PathBuf>,
    /// The files that the command names and that are older than the job.
    pub older: BTreeSet<PathBuf>,
    /// The command's standard output and standard error.
    #[serde(skip)]
    pub log: String,
}

impl CheckRun {
    pub fn of(record: &Record) -> Option<Self> {
        let run =
            record.case.check.as_ref().and_then(|_| read_json::<Self>(&record.folder.join(RESULT)).ok())?;
        // Do not follow links: in somebody else's record, the log could be a link to any of the user's files.
        let mut options = fs::File::options();
        let file = options
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(record.folder.join(LOG));
        let mut log = Vec::new();
        let _ = file.and_then(|file| file.take(4 * LONGEST_LOG as u64).read_to_end(&mut log));
        Some(Self { log: String::from_utf8_lossy(&log).into_owned(), ..run })
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        fs::write(folder.join(LOG), &self.log).and_then(|()| write_json(&folder.join(RESULT), self))
    }
}

impl Record {
    /// The files that hold the result of the case's [check](Case::check), if it ran.
    pub fn check_files(&self) -> Vec<PathBuf> {
        [RESULT, LOG].map(|name| self.folder.join(name)).into_iter().filter(|file| file.is_file()).collect()
    }

    /// Makes the paths of scripts and reference files in the check of `case` absolute, so that [`Case::save`] can
    /// take them along. Paths of files that the job wrote stay relative to where the job runs.
    pub fn locate_check_files(&self, case: &mut Case) {
        let (Some(run), working) = (CheckRun::of(self), case.working_folder()) else { return };
        let mut fixed = run.older;
        // A saved case also passes the program's arguments as absolute paths, so the check must agree with those.
        if let Workload::Program(program) = &case.workload {
            rename_files(&mut program.clone(), &working, |path| {
                fixed.extend(run.written.get(path).cloned());
                None
            });
        }
        case.rename_check_files(&working, |path| fixed.contains(path).then(|| path.display().to_string()));
    }
}
