//! Where Huawei's libraries write their logs, and how much.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rankle_device_model::CannInstallation;
use rankle_protocol::layout::{JobDir, RankDir};
use rankle_protocol::plan::Plan;

use crate::launch::environment::Variables;
use crate::launch::text;
use crate::{Case, DeviceKind, Error, Rank, Result};

const FOLDER_VARIABLE: &str = CannInstallation::LOG_VARIABLE;
/// CANN cuts its folder's path to this many bytes, after it has resolved the links in it (`PlogGetEnvPath`).
const LONGEST_FOLDER: usize = 255;

/// The vendor's defaults. A quieter level drops the lines that cases expect, and a louder one overflows the record.
const USUAL_LEVELS: [(&str, &str); 8] = [
    ("ASCEND_GLOBAL_LOG_LEVEL", "3"),
    ("ASCEND_GLOBAL_EVENT_ENABLE", "1"),
    // CANN ignores an empty list of exceptions.
    ("ASCEND_MODULE_LOG_LEVEL", ""),
    ("ASCEND_LOG_PRINT_TO_STDOUT", "0"),
    ("ASCEND_SLOG_PRINT_TO_STDOUT", "0"),
    ("ASCEND_MF_LOG_LEVEL", "3"),
    ("SHMEM_LOG_LEVEL", "ERROR"),
    ("PROF_LOG_LEVEL", "INFO"),
];

fn in_record() -> String {
    RankDir(Plan::RANK_FOLDER.into()).vendor_logs().to_string_lossy().into_owned()
}

/// Sends CANN's log files into each rank's folder. Our own workloads also log at the usual levels, whatever the
/// user's shell says; the user's program keeps the user's.
pub fn variables(case: &Case) -> Variables {
    let mut variables = Variables::new();
    if case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Ascend) {
        variables.insert(FOLDER_VARIABLE.into(), in_record());
        // CANN drops records under load unless it saves each at once.
        variables.insert("ASCEND_LOG_SYNC_SAVE".into(), "1".into());
    }
    if case.workload.needs().runtime == Some(DeviceKind::Ascend) {
        variables.extend(USUAL_LEVELS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    variables
}

fn temporary_folder(scratch: &Path, rank: impl std::fmt::Display) -> PathBuf {
    scratch.join(format!("cann-logs-{rank}"))
}

/// The variable that sends the logs to `scratch`, if the record's path is too long for CANN. [`collect`] fetches them.
pub fn avoid_long_path(env: &Variables, job: &JobDir, scratch: &Path, is_remote: bool) -> Result<Variables> {
    if env.get(FOLDER_VARIABLE) != Some(&in_record()) {
        return Ok(Variables::new());
    }
    let real = JobDir(job.0.canonicalize().map_err(Error::io("read", &job.0))?);
    // No rank's number is longer, with those that ranks spawn.
    let length = real.rank(Rank(99_999)).vendor_logs().as_os_str().len();
    if length <= LONGEST_FOLDER {
        return Ok(Variables::new());
    }
    if is_remote {
        return Err(Error::Launch(format!(
            "CANN cuts the path of its logs to {LONGEST_FOLDER} bytes, and other nodes can write only to {:?}; \
             choose an --out that is at least {} bytes shorter",
            real.0,
            length - LONGEST_FOLDER
        )));
    }
    Ok([(FOLDER_VARIABLE.into(), text(&temporary_folder(scratch, Plan::RANK_NUMBER))?)].into())
}

/// Copies the logs that `rank` has left in `scratch`, if any, into its folder of the record.
pub fn collect(job: &JobDir, rank: Rank, scratch: &Path) -> Result<()> {
    let (from, to) = (temporary_folder(scratch, rank), job.rank(rank).vendor_logs());
    let entries = walkdir::WalkDir::new(&from).follow_root_links(false).min_depth(1).into_iter().flatten();
    let copy = |file: &Path| -> io::Result<()> {
        let copy = to.join(file.strip_prefix(&from).map_err(io::Error::other)?);
        fs::create_dir_all(copy.parent().unwrap_or(&to))?;
        // Not `fs::copy`: CANN makes its files read-only, and secrets are yet to be masked in them.
        io::copy(&mut fs::File::open(file)?, &mut fs::File::create(copy)?).map(drop)
    };
    let mut files = entries.filter(|entry| entry.file_type().is_file());
    files.try_for_each(|file| copy(file.path())).map_err(Error::io("write to", &to))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::workload::{ProfilerControl, Program};

    #[test]
    fn only_our_own_workloads_get_the_usual_levels() {
        let ours = variables(&Case::new("ours", ProfilerControl::default()));
        assert_eq!((&*ours["PROF_LOG_LEVEL"], &*ours["ASCEND_GLOBAL_LOG_LEVEL"]), ("INFO", "3"));
        let theirs = variables(&Case::new("theirs", Program::new("true")).device(Device::ascend()));
        assert_eq!(Vec::from_iter(theirs.keys()), ["ASCEND_LOG_SYNC_SAVE", FOLDER_VARIABLE]);
    }

    #[test]
    fn other_nodes_need_a_short_path() {
        let root = tempfile::tempdir().unwrap();
        let (deep, link) = (root.path().join("d".repeat(250)), root.path().join("link"));
        fs::create_dir(&deep).and_then(|()| std::os::unix::fs::symlink(&deep, &link)).unwrap();
        let remote = |folder: &Path| {
            let env = Variables::from([(FOLDER_VARIABLE.into(), in_record())]);
            avoid_long_path(&env, &JobDir(folder.into()), root.path(), true)
        };
        assert_eq!(remote(root.path()).unwrap(), Variables::new());
        assert!(remote(&link).unwrap_err().to_string().contains("choose an --out that is at least"));
    }
}
