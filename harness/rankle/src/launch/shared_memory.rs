//! Whether a job gets a `/dev/shm` of its own. That would hide a user's input there, and take the output with it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankle_protocol::event::Leftover;
use rankle_protocol::layout::JobDir;
use regex::bytes::Regex;

use super::Job;
use crate::case::{rename_files, resolved};
use crate::workload::Workload;
use crate::{Bytes, Error, Fault, Resource, Result};

const FOLDER: &str = "/dev/shm";

static PATH_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)/dev/shm/[\w.+@=-][\w./+@=-]*").expect("the pattern is valid"));

/// The paths in the machine's `/dev/shm` that `job` is to reach, or `None` if a private one will do.
/// `own_files` are those of rankle and the toolchain.
pub fn needed_by(job: &Job, own_files: &[PathBuf]) -> Result<Option<Vec<PathBuf>>> {
    if job.case.is_confined() {
        return Ok(None);
    }
    let (named, mentioned) = (named_paths(job), mentioned_paths(job));
    let named = Vec::from_iter(named.iter().chain(own_files).filter_map(|path| within(path)));
    let input = named.iter().chain(&mentioned).find(|path| path.exists() && *path != Path::new(FOLDER));
    let input =
        input.cloned().or_else(|| within(&job.case.working_folder()).filter(|_| job.sources.is_some()));
    let has_fault = job.case.faults.iter().find_map(Fault::shm_size).is_some();
    if has_fault || job.case.virtual_host_count().is_some() {
        let what = if has_fault { "its fault on /dev/shm" } else { "virtual hosts" };
        return input.map_or(Ok(None), |path| {
            Err(Error::Launch(format!(
                "the job has no mount namespace if it is to reach {path:?}, and it needs one for {what}; \
                 keep its files outside /dev/shm"
            )))
        });
    }
    // What a program leaves under a name of its own is what a case that watches /dev/shm is about.
    let has_output = !mentioned.is_empty() && !job.case.watch.contains(&Resource::Shm);
    let is_needed = input.is_some() || !named.is_empty() || has_output;
    let no_leftovers = named.into_iter().chain(mentioned.into_iter().filter(|path| path.exists()));
    Ok(is_needed.then(|| no_leftovers.filter(|path| path != Path::new(FOLDER)).collect()))
}

/// The program, and the paths that its arguments and variables may stand for.
pub fn named_paths(job: &Job) -> Vec<PathBuf> {
    let Workload::Program(program) = &job.case.workload else { return Vec::new() };
    let (working, mut paths) = (job.case.working_folder(), Vec::new());
    rename_files(&mut program.clone(), &working, |path| {
        paths.push(path.to_owned());
        None
    });
    // A job gets a temporary folder of its own in any case.
    let inherited = std::env::vars_os().filter(|(name, _)| !["TMPDIR", "OLDPWD"].iter().any(|it| name == it));
    let inherited = inherited.map(|(_, value)| value.to_string_lossy().into_owned());
    let values = job.case.all_env().chain(&job.overrides).map(|(_, value)| value.clone()).chain(inherited);
    let values = Vec::from_iter(values.filter(|value| value.contains('/')));
    paths.extend(
        values.iter().flat_map(|value| value.split(':')).map(|part| resolved(&working, part.as_ref())),
    );
    paths
}

/// Those in the text of the program's arguments and files.
fn mentioned_paths(job: &Job) -> Vec<PathBuf> {
    let Workload::Program(program) = &job.case.workload else { return Vec::new() };
    let files = job.sources.iter().flat_map(|sources| &sources.files).filter_map(|file| file.read());
    let texts = files.chain(program.args.iter().map(|word| word.clone().into_bytes()));
    let paths_in = |text: Vec<u8>| {
        Vec::from_iter(
            PATH_IN_TEXT
                .find_iter(&text)
                .map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned().into()),
        )
    };
    texts.flat_map(paths_in).collect()
}

/// Where in `/dev/shm` the `path` leads, if it does. It need not exist yet.
fn within(path: &Path) -> Option<PathBuf> {
    let real = path
        .ancestors()
        .find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    real.into_iter().chain(path.read_link()).chain([path.to_owned()]).find(|path| path.starts_with(FOLDER))
}

/// Says what became of the files that a user's program left in its private `/dev/shm`.
pub fn notices(job: &JobDir, leftovers: &[Leftover]) -> Vec<String> {
    let has_copy = |file: &&Leftover| {
        Path::new(&file.path).strip_prefix(FOLDER).is_ok_and(|it| job.shm_copies().join(it).exists())
    };
    let (kept, lost): (Vec<_>, Vec<_>) =
        leftovers.iter().filter(|file| !file.is_segment()).partition(has_copy);
    let notice = |files: Vec<&Leftover>, fate: &str| {
        let others = if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { String::new() };
        let first = files.first()?;
        Some(format!(
            "the job had a /dev/shm of its own, and left {} ({}){others} there: {fate}",
            first.path,
            Bytes(first.bytes).rounded()
        ))
    };
    let lost = notice(
        lost,
        "that is too much to keep, so name the path in an argument to use the machine's /dev/shm",
    );
    notice(kept, "the folder shm of the record has copies").into_iter().chain(lost).collect()
}
