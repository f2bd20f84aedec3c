//! The folder of a night: starting a new one, or going on with one that stopped.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use rankle_report::history::{Plan, is_night, name_of, nights_in};

use crate::output_file::replace;

/// An unfinished night is resumed only if it started within this time.
const RESUMES_WITHIN: Duration = Duration::from_secs(20 * 60 * 60);
const FINISHED: &str = "finished";

/// A night in progress. Its lock keeps another from starting in the same folder.
pub struct Night {
    pub folder: PathBuf,
    pub is_resumed: bool,
    _lock: File,
}

impl Night {
    /// Opens a night in `out`. Unless `fresh` is set, this resumes the newest night if the same command left it
    /// unfinished.
    pub fn open(out: &Path, plan: &Plan, fresh: bool) -> Result<Self> {
        let made = fs::create_dir_all(out).and_then(|()| out.canonicalize());
        let out = made.with_context(|| format!("cannot create {out:?}"))?;
        let lock = File::options().create(true).append(true).open(out.join("lock"));
        let lock = lock.with_context(|| format!("cannot write to {out:?}"))?;
        // Some shared file systems have no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another night is running in {out:?}");
        }
        let is_alike =
            |night: &PathBuf| matches!(Plan::of(night), Ok(Some(it)) if it.command == plan.command);
        // Only the newest night can be resumed, since the history dates results by their night.
        let newest =
            nights_in(&out)?.into_iter().rfind(|night| is_night(night)).filter(|night| is_recent(night));
        let stopped = newest.filter(is_alike).filter(|night| !fresh && !night.join(FINISHED).exists());
        let is_resumed = stopped.is_some();
        let folder =
            stopped.map_or_else(|| create(&out), Ok).with_context(|| format!("cannot write to {out:?}"))?;
        let night = Self { folder, is_resumed, _lock: lock };
        night.save_plan(plan)?;
        night.link_as_latest().with_context(|| format!("cannot write to {out:?}"))?;
        Ok(night)
    }

    pub fn save_plan(&self, plan: &Plan) -> Result<()> {
        self.write(Plan::FILE, &serde_json::to_string(plan)?)
    }

    /// Writes a file in the night's folder.
    pub fn write(&self, path: impl AsRef<Path>, text: &str) -> Result<()> {
        let path = self.folder.join(path);
        replace(&path, text.as_bytes()).with_context(|| format!("cannot write {path:?}"))
    }

    /// Removes a file from the night's folder, if it exists.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = self.folder.join(path);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {path:?}")),
        }
    }

    /// Marks the night as finished, so that it is never resumed.
    pub fn finish(&self) -> Result<()> {
        self.write(FINISHED, "")
    }

    fn link_as_latest(&self) -> io::Result<()> {
        let link = self.folder.with_file_name("latest");
        match link.read_link() {
            Ok(target) if target.to_str().and_then(start_of).is_some() => fs::remove_file(&link)?,
            // Anything else of that name is the user's.
            _ if link.symlink_metadata().is_ok() => return Ok(()),
            _ => {}
        }
        std::os::unix::fs::symlink(name_of(&self.folder), link)
    }
}

/// Creates a folder that is named after the current time, to the second.
fn create(out: &Path) -> io::Result<PathBuf> {
    loop {
        let folder =
            out.join(humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', ""));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                std::thread::sleep(Duration::from_millis(100))
            }
            created => return created.map(|()| folder),
        }
    }
}

/// When the night called `name` began.
fn start_of(name: &str) -> Option<SystemTime> {
    humantime::parse_rfc3339(&format!("{}:{}:{}", name.get(..13)?, name.get(13..15)?, name.get(15..)?)).ok()
}

fn is_recent(night: &Path) -> bool {
    start_of(&name_of(night)).is_none_or(|start| start.elapsed().unwrap_or_default() < RESUMES_WITHIN)
}
