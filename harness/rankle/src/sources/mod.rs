//! The files of a user's program, as they were when it ran.

mod includes;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rankle_protocol::layout::{read_json, write_json};
use serde::{Deserialize, Serialize};

use crate::case::{rename_files, resolved};
use crate::workload::Program;
use crate::{Error, Record, Result};

const INDEX: &str = "sources.json";
const FOLDER: &str = "sources";
/// Of a larger file, a record only notes the length and the time.
const LARGEST_COPY: u64 = 4 << 20;
const MOST_FILES: usize = 200;

/// The program of a job, the files that its arguments name, and the headers and Python modules beside these.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sources {
    /// Where the job ran.
    pub working_folder: PathBuf,
    /// The files.
    pub files: Vec<SourceFile>,
}

/// One of the [`Sources`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceFile {
    /// Where it was.
    pub path: PathBuf,
    /// The record's copy, unless it was too large.
    pub copy: Option<PathBuf>,
    /// Its length.
    pub bytes: u64,
    /// When it had last been changed.
    pub modified: Option<SystemTime>,
}

impl Record {
    /// The files of its program, if that is the user's.
    pub fn sources(&self) -> Option<Sources> {
        let crate::workload::Workload::Program(program) = &self.case.workload else { return None };
        let mut sources = read_json(&self.folder.join(INDEX)).unwrap_or_else(|_| {
            // Earlier releases kept only a C file, and did not say where the job ran.
            let copy = Some(PathBuf::from("program.c")).filter(|copy| self.folder.join(copy).is_file());
            let working_folder = std::env::current_dir().unwrap_or_default();
            let path = resolved(&working_folder, &program.path);
            let file = copy.map(|copy| SourceFile { path, copy: Some(copy), bytes: 0, modified: None });
            Sources { working_folder, files: file.into_iter().collect() }
        });
        for file in &mut sources.files {
            let is_inside =
                |copy: &PathBuf| copy.components().all(|it| matches!(it, std::path::Component::Normal(_)));
            file.copy = file.copy.take().filter(is_inside).map(|copy| self.folder.join(copy));
        }
        Some(sources)
    }
}

impl Sources {
    /// Gives each word of `program` that stands for a file the name that `rename` has for that file.
    pub fn rename(&self, program: &mut Program, rename: impl Fn(&Path) -> Option<String>) {
        rename_files(program, &self.working_folder, rename);
    }
}

/// It belongs to the machine, and would not run on another.
fn is_of_machine(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    ["python", "pypy", "perl", "julia", "Rscript"].contains(&name)
        || ["/bin", "/usr/bin", "/dev", "/proc", "/sys"]
            .iter()
            .any(|it| file.starts_with(it) && !file.starts_with("/dev/shm"))
}

/// Copies the files of `program` into the record at `folder`.
pub(crate) fn keep(program: &Program, folder: &Path) -> Result<()> {
    let working_folder = std::env::current_dir().unwrap_or_default();
    let (mut paths, mut files) = (Vec::new(), Vec::<SourceFile>::new());
    rename_files(&mut program.clone(), &working_folder, |path| {
        paths.insert(0, (path.to_owned(), path.parent().unwrap_or(path).to_owned()));
        None
    });
    fs::create_dir_all(folder.join(FOLDER)).map_err(Error::io("write to", folder))?;
    while let Some((path, script_folder)) = paths.pop().filter(|_| files.len() < MOST_FILES) {
        let is_new =
            path.to_str().is_some() && !is_of_machine(&path) && files.iter().all(|it| it.path != path);
        let Some(metadata) = path.metadata().ok().filter(|it| is_new && it.is_file()) else { continue };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let copy = Path::new(FOLDER).join(format!("{}-{name}", files.len()));
        let is_copied = metadata.len() <= LARGEST_COPY && fs::copy(&path, folder.join(&copy)).is_ok();
        if is_copied {
            let included = includes::named_by(&path, &script_folder).into_iter();
            paths.extend(included.map(|it| (resolved(&working_folder, &it), script_folder.clone())));
        }
        let (bytes, modified) = (metadata.len(), metadata.modified().ok());
        files.push(SourceFile { path, copy: is_copied.then_some(copy), bytes, modified });
    }
    write_json(&folder.join(INDEX), &Sources { working_folder, files }).map_err(Error::io("write to", folder))
}
