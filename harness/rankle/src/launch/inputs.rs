//! The files that a user's program has read, as the hooks on libc and the loader saw them, and its standard input.

mod spool;
mod stdin;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rankle_protocol::layout::is_of_system;

use self::spool::Spool;
pub use self::stdin::Input;
use super::Job;
use crate::workload::Workload;
use crate::{Error, Record, Result, SourceFile};

/// The file in the job's temporary folder that the hooks append to.
pub fn list(scratch: &Path) -> PathBuf {
    scratch.join("inputs")
}

/// Creates the list, and returns its modification time, which is on the same clock as that of other files.
pub fn begin(scratch: &Path) -> Result<SystemTime> {
    let started = fs::File::create(list(scratch)).and_then(|file| file.metadata()?.modified());
    started.map_err(Error::io("write to", scratch))
}

/// Adds the listed files that existed at `start` to the sources of `record`.
pub fn record(job: &Job, record: &Record, scratch: &Path, start: SystemTime) -> Result<()> {
    let Some(sources) = job.sources.as_ref().filter(|_| !job.case.is_confined()) else { return Ok(()) };
    if matches!(&job.case.workload, Workload::Program(program) if program.has_own_stdin())
        && let Some((length, content)) = Spool::get().content()
    {
        crate::Sources::add_stdin(&record.folder, length, content, job.secrets)?;
    }
    let listed = fs::read(list(scratch)).unwrap_or_default();
    let opened = listed.split(|byte| *byte == 0).flat_map(str::from_utf8);
    let named = sources.named_libraries();
    let loaded = record.loaded_libraries().into_iter().chain(&named);
    let ours = [scratch, &record.folder, job.config.cache.root()].map(Path::to_owned);
    let installed = job.toolchain.roots.iter().cloned().chain(job.payload.folders());
    let others = ours.into_iter().chain(installed).chain(sources.files.iter().map(|file| file.path.clone()));
    let of_python = BTreeSet::from_iter(opened.clone().filter_map(python_folder));
    let others = BTreeSet::from_iter(
        others.chain(of_python.into_iter().flatten()).flat_map(|path| path.canonicalize()),
    );
    let is_own = |path: &&Path| {
        !is_software(path, &sources.working_folder) && !path.ancestors().any(|it| others.contains(it))
    };
    let paths = BTreeSet::from_iter(opened.map(Path::new).chain(loaded.map(PathBuf::as_path)).filter(is_own));
    let inputs = paths.into_iter().filter_map(SourceFile::at).filter(|file| file.modified <= Some(start));
    crate::Sources::add_inputs(&record.folder, inputs.collect())
}

/// The parts of the Python installation that `file` is a module of. No bundle takes an interpreter or its packages.
fn python_folder(file: &str) -> Option<[PathBuf; 3]> {
    let (prefix, _) = file.split_once("/lib/python").or_else(|| file.split_once("/lib64/python"))?;
    Some(["bin", "lib", "lib64"].map(|part| Path::new(prefix).join(part)))
}

/// Whether `file` is installed software rather than input. Tools keep their programs, settings and caches in hidden
/// folders.
fn is_software(file: &Path, working_folder: &Path) -> bool {
    let folder = file.parent().unwrap_or(file);
    let folder = folder.strip_prefix(working_folder).unwrap_or(folder);
    is_of_system(file.as_os_str().as_encoded_bytes())
        || folder.starts_with("/opt")
        || folder.iter().any(|name| name.as_encoded_bytes().starts_with(b".") || name == "__pycache__")
        || file.ends_with("pyvenv.cfg")
}
