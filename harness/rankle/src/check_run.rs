//! What came of a case's own check. It is stored in the record, so that judging runs nothing.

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
/// Of what a check prints, this much of the end is kept.
pub(crate) const LONGEST_LOG: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CheckEnding {
    /// With the status that a shell gives it.
    Exited(i32),
    TimedOut,
    /// Its shell did not start, or was killed. The log may say why.
    Lost,
    /// It was not run, since a private value had been taken out of its command.
    Incomplete,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CheckRun {
    pub ending: CheckEnding,
    /// The files that the command names and that the job wrote.
    pub written: BTreeSet<PathBuf>,
    /// Those that it names and that are older than the job.
    pub older: BTreeSet<PathBuf>,
    /// Its standard output and error.
    #[serde(skip)]
    pub log: String,
}

impl CheckRun {
    pub fn of(record: &Record) -> Option<Self> {
        let run =
            record.case.check.as_ref().and_then(|_| read_json::<Self>(&record.folder.join(RESULT)).ok())?;
        // In a stranger's record, it could be a link to any file of the user's.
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
    /// The files in which it keeps what came of its case's [check](Case::check), if that ran.
    pub fn check_files(&self) -> Vec<PathBuf> {
        [RESULT, LOG].map(|name| self.folder.join(name)).into_iter().filter(|file| file.is_file()).collect()
    }

    /// Makes the check of `case`, which is this record's, name its scripts and reference files by their whole paths,
    /// so that [`Case::save`] takes them along. What the job wrote is still looked for wherever the job runs.
    pub fn locate_check_files(&self, case: &mut Case) {
        let (Some(run), working) = (CheckRun::of(self), case.working_folder()) else { return };
        let mut fixed = run.older;
        // A saved case gives the program these by their whole paths too.
        if let Workload::Program(program) = &case.workload {
            rename_files(&mut program.clone(), &working, |path| {
                fixed.extend(run.written.get(path).cloned());
                None
            });
        }
        case.rename_check_files(&working, |path| fixed.contains(path).then(|| path.display().to_string()));
    }
}
