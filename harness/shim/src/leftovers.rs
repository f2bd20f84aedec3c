//! The files that a job has left in `/dev/shm` when its launcher ends.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankle_protocol::event::Leftover;
use rankle_protocol::layout::{JobDir, write_json};
use rankle_protocol::plan::{Namespace, Plan};

const FOLDER: &str = "/dev/shm";
/// The most bytes that are copied into a record. More than this is unlikely to be a program's output.
const MOST_COPIED: u64 = 256 << 20;

/// Records the leftover files, if they can be told from those of other processes on the machine.
pub fn record(job: &JobDir, plan: &Plan) -> io::Result<()> {
    if plan.shared_shm.is_none() && !plan.namespaces.contains(&Namespace::Mount) {
        return Ok(());
    }
    let mut files = files_under(FOLDER.as_ref());
    if let Some(spared) = &plan.shared_shm {
        let inodes = fs::read(job.shm_inodes())?;
        let made = HashSet::<u64>::from_iter(inodes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        files.retain(|(path, file)| {
            made.contains(&file.ino()) && !spared.iter().any(|it| path.starts_with(it))
        });
        // The rank supervisors left these segments in place so that they could be counted here.
        let segments = files
            .iter()
            .filter(|(path, _)| plan.segment_names.matches(path) && !plan.foreign_segments.contains(path));
        segments.for_each(|(path, _)| drop(fs::remove_file(path)));
    }
    write_json(&job.leftovers(), &listed(&files))
}

/// Copies a program's own files out of a private `/dev/shm`, which disappears with the job. The harness tells the
/// user which files were copied and which were not.
pub fn keep_output(job: &JobDir, plan: &Plan) -> io::Result<()> {
    let may_have_some = plan.namespaces.contains(&Namespace::Mount) && plan.workload.is_program();
    let mut files = if may_have_some { files_under(FOLDER.as_ref()) } else { Vec::new() };
    files.retain(|(path, file)| file.is_file() && !plan.segment_names.matches(path));
    let (folder, mut room) = (job.shm_copies(), MOST_COPIED);
    for (path, file) in &files {
        let Some(rest) = room.checked_sub(file.len()) else { continue };
        let copy = folder.join(path.strip_prefix(FOLDER).unwrap_or(path));
        match fs::create_dir_all(copy.parent().unwrap_or(&folder)).and_then(|()| fs::copy(path, &copy)) {
            Ok(_) => room = rest,
            Err(_) => drop(fs::remove_file(copy)),
        }
    }
    if files.is_empty() { Ok(()) } else { write_json(&job.shm_output(), &listed(&files)) }
}

fn listed(files: &[(PathBuf, Metadata)]) -> Vec<Leftover> {
    files
        .iter()
        .map(|(path, file)| Leftover { path: path.to_string_lossy().into(), bytes: file.len() })
        .collect()
}

fn files_under(folder: &Path) -> Vec<(PathBuf, Metadata)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let device = folder.metadata().map(|folder| folder.dev()).ok();
    let files = entries.flat_map(|entry| match entry.metadata() {
        // The job's own folder may be mounted there.
        Ok(metadata) if Some(metadata.dev()) != device => Vec::new(),
        Ok(metadata) if metadata.is_dir() => files_under(&entry.path()),
        Ok(metadata) => vec![(entry.path(), metadata)],
        Err(_) => Vec::new(),
    });
    files.collect()
}
