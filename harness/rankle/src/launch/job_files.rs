//! The programs and libraries that a job has run, for naming its frames.
//!
//! A job names those files itself. So an untrusted one gets only the names from files that it could read.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rankle_protocol::confinement::Confinement;
use rankle_toolchain::container::Container;

use super::program::Found;
use super::{Job, container};
use crate::Result;
use crate::frames::JobFiles;

/// Each file that is copied out of an image takes a container.
const MOST_COPIES: u32 = 32;
const LARGEST_COPY: u64 = 2 << 30;

pub struct Files<'a> {
    /// The parts of this machine that the job saw, unless it saw all.
    visible: Option<Vec<PathBuf>>,
    image: Option<&'a Container>,
    copies_left: Cell<u32>,
    payload: Vec<PathBuf>,
    working_folder: PathBuf,
    scratch: &'a Path,
}

impl<'a> Files<'a> {
    pub fn of(
        job: &Job<'a>,
        program: Option<&Found>,
        confinement: Option<&Confinement>,
        folder: &Path,
        scratch: &'a Path,
    ) -> Result<Self> {
        // The kernel names a mapped file without links.
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let image = job.toolchain.container.as_ref();
        let visible = match (image, confinement) {
            (Some(image), _) => Some(container::mounts(job, image, program, folder, scratch)?),
            (None, Some(it)) => Some(it.readable.union(&it.writable).cloned().collect()),
            (None, None) => None,
        };
        Ok(Self {
            visible: visible.map(|paths: Vec<PathBuf>| paths.into_iter().map(real).collect()),
            image,
            copies_left: MOST_COPIES.into(),
            payload: job.payload.folders().flat_map(|folder| [real(folder.clone()), folder]).collect(),
            working_folder: job.case.working_folder(),
            scratch,
        })
    }

    fn on_this_machine(&self, path: &Path) -> Option<File> {
        let path = path.canonicalize().ok().filter(|it| it.is_file())?;
        let is_visible = self.visible.as_ref().is_none_or(|all| all.iter().any(|it| path.starts_with(it)));
        is_visible.then(|| File::open(path).ok())?
    }

    fn in_image(&self, path: &Path) -> Option<File> {
        let image = self.image?;
        self.copies_left.set(self.copies_left.get().checked_sub(1)?);
        let mut copy = tempfile::tempfile_in(self.scratch).ok()?;
        let mut reader = container::print_file(image, path).spawn().ok()?;
        let copied = reader.stdout.take().map(|output| io::copy(&mut output.take(LARGEST_COPY), &mut copy));
        (reader.wait().ok()?.success() && copied?.is_ok()).then_some(copy)
    }
}

impl JobFiles for Files<'_> {
    fn open(&self, path: &Path) -> Option<File> {
        // Only a plug-in that has been unloaded is named by the relative path with which it was opened.
        let on_this_machine = self.on_this_machine(&self.working_folder.join(path));
        on_this_machine.or_else(|| path.is_absolute().then(|| self.in_image(path))?)
    }

    fn open_debug_file(&self, path: &Path) -> Option<File> {
        self.on_this_machine(path)
    }

    fn is_payload(&self, path: &Path) -> bool {
        self.payload.iter().any(|folder| path.starts_with(folder))
    }

    fn shorten(&self, source: &str) -> String {
        let source = PathBuf::from_iter(Path::new(source).components());
        let shown = match source.strip_prefix(&self.working_folder) {
            Ok(relative) => relative,
            Err(_) if self.on_this_machine(&source).is_some() => &source,
            // The folders of the machine that has built a package say nothing.
            Err(_) => source.file_name().map_or(&*source, Path::new),
        };
        shown.display().to_string()
    }
}
