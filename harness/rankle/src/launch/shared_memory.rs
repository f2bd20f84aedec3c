//! Decides whether a job gets a private `/dev/shm`, which would hide a user's input there and lose the output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankle_protocol::event::Leftover;
use rankle_protocol::layout::{JobDir, read_json};
use regex::bytes::Regex;

use super::Job;
use crate::case::{rename_files, resolved};
use crate::workload::Workload;
use crate::{Bytes, Error, Fault, Resource, Result};

const FOLDER: &str = "/dev/shm";

static PATH_IN_TEXT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)/dev/shm/[\w.+@=-][\w./+@=-]*").expect("the pattern is valid"));

/// Whether `job` is to have the machine's `/dev/shm`. `own_files` are those of rankle and the toolchain.
pub fn is_needed_by(job: &Job, own_files: &[PathBuf]) -> Result<bool> {
    if job.case.is_confined() {
        return Ok(false);
    }
    let (named, mentioned) = (named_paths(job), mentioned_paths(job));
    let named = Vec::from_iter(named.iter().chain(own_files).filter_map(|path| within(path)));
    let input = named.iter().chain(&mentioned).find(|path| path.exists() && *path != Path::new(FOLDER));
    let input =
        input.cloned().or_else(|| within(&job.case.working_folder()).filter(|_| job.sources.is_some()));
    let has_fault = job.case.faults.iter().find_map(Fault::shm_size).is_some();
    if has_fault || job.case.virtual_host_count().is_some() {
        let what = if has_fault { "its fault on /dev/shm" } else { "virtual hosts" };
        return input.map_or(Ok(false), |path| {
            Err(Error::Launch(format!(
                "the job has no mount namespace if it is to reach {path:?}, and it needs one for {what}; \
                 keep its files outside /dev/shm"
            )))
        });
    }
    // If the case watches /dev/shm, a file that the program names is a leak to find, not output to keep.
    let has_output = !mentioned.is_empty() && !job.case.watch.contains(&Resource::Shm);
    Ok(input.is_some() || !named.is_empty() || has_output)
}

/// The folders in the machine's `/dev/shm` whose new files are no leftovers of `job`.
pub fn spared(job: &Job, own_files: &[PathBuf]) -> Vec<PathBuf> {
    let folders = own_files.iter().cloned().chain([job.case.working_folder()]);
    folders.filter_map(|path| within(&path)).filter(|path| path != Path::new(FOLDER)).collect()
}

/// The files that are named like a stack's segments, though they were there before `job` or the user named them.
pub fn foreign_segments(job: &Job) -> Vec<PathBuf> {
    let named = named_paths(job).into_iter().filter_map(|path| within(&path));
    let segments = super::interception::segment_names();
    entries(FOLDER.as_ref())
        .map(|entry| entry.path())
        .chain(named)
        .filter(|path| segments.matches(path))
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// The program, and the paths that its arguments and variables may stand for.
pub fn named_paths(job: &Job) -> Vec<PathBuf> {
    let Workload::Program(program) = &job.case.workload else { return Vec::new() };
    let (working, mut paths) = (job.case.working_folder(), Vec::new());
    rename_files(&mut program.clone(), &working, |path| {
        paths.push(path.to_owned());
        None
    });
    let is_passed = |name: &OsStr| {
        name != "OLDPWD" && (name != "TMPDIR" || super::temporary_files::users_folder(job).is_some())
    };
    let inherited = std::env::vars_os().filter(|(name, _)| is_passed(name));
    let inherited = inherited.map(|(_, value)| value.to_string_lossy().into_owned());
    let values = job.case.all_env().chain(&job.overrides).map(|(_, value)| value.clone()).chain(inherited);
    let values = Vec::from_iter(values.filter(|value| value.contains('/')));
    paths.extend(
        values.iter().flat_map(|value| value.split(':')).map(|part| resolved(&working, part.as_ref())),
    );
    paths
}

/// The paths in `/dev/shm` that the program's text mentions, in full or by bare name, or through a link in its
/// working folder.
fn mentioned_paths(job: &Job) -> Vec<PathBuf> {
    let Some(sources) = &job.sources else { return Vec::new() };
    let whole = PATH_IN_TEXT.find_iter(sources.text());
    let mut paths = Vec::from_iter(whole.map(|it| PathBuf::from(&*String::from_utf8_lossy(it.as_bytes()))));
    let is_named = |entry: &std::fs::DirEntry| sources.mentions(&entry.file_name().to_string_lossy());
    if [FOLDER, "shm_open", "SharedMemory"].iter().any(|sign| sources.mentions(sign)) {
        paths.extend(entries(FOLDER.as_ref()).filter(is_named).map(|entry| entry.path()));
    }
    let links = entries(&sources.working_folder).filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
    paths.extend(links.filter_map(|link| within(&link.path()).filter(|_| is_named(&link))));
    paths
}

/// Where in `/dev/shm` the `path` leads, if it does. It need not exist yet.
fn within(path: &Path) -> Option<PathBuf> {
    let real = path
        .ancestors()
        .find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    real.into_iter().chain(path.read_link()).chain([path.to_owned()]).find(|path| path.starts_with(FOLDER))
}

/// Says what became of the files that a user's program left in its private `/dev/shm`.
pub fn notices(job: &JobDir) -> Vec<String> {
    let mut output: Vec<Leftover> = read_json(&job.shm_output()).unwrap_or_default();
    output.retain(|file| !crate::Stack::is_kept_in_shm(&file.path));
    let has_copy = |file: &&Leftover| {
        Path::new(&file.path).strip_prefix(FOLDER).is_ok_and(|it| job.shm_copies().join(it).exists())
    };
    let (kept, lost): (Vec<_>, Vec<_>) = output.iter().partition(has_copy);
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
