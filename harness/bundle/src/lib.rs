//! Bundles: single files, in gzipped tar format, that show a result and hold all that is needed to run it again.

mod archive;
mod gather;
mod manifest;
mod program_files;
mod same_failure;
mod same_place;
mod summary;

use std::path::Path;

use anyhow::{Context, Result};
use archive::Files;
pub use manifest::{Death, Manifest};
use rankle::Case;
use rankle_toolchain::trust::{BUNDLE_MANIFEST as MANIFEST, BUNDLE_SOURCES as SOURCES};
pub use same_failure::{CANNOT_TELL, other_failure};
pub use summary::code_block;

/// The case, within a bundle.
pub const CASE: &str = "case.toml";
/// The Markdown summary, within a bundle.
pub const SUMMARY: &str = "summary.md";
/// The folder of the record, within a bundle.
pub const RECORD: &str = "record";

/// A bundle, in memory.
#[derive(Debug)]
pub struct Bundle {
    /// What the job ran on, and its result.
    pub manifest: Manifest,
    files: Files,
}

impl Bundle {
    /// Whether `start`, the first bytes of a file, are those of a bundle.
    pub fn looks_like(start: &[u8]) -> bool {
        start.starts_with(&[0x1f, 0x8b])
    }

    /// Reads and checks a whole bundle. Nothing is written.
    pub fn read(source: impl std::io::Read) -> Result<Self> {
        Self::of_files(archive::read(source)?)
    }

    /// Reads and checks a bundle that is unpacked in `folder`.
    pub fn read_folder(folder: &Path) -> Result<Self> {
        Self::of_files(archive::read_folder(folder)?)
    }

    fn of_files(files: Files) -> Result<Self> {
        let text = |name: &str| -> Result<&str> {
            let file = files.get(Path::new(name)).with_context(|| format!("it has no {name}"))?;
            str::from_utf8(&file.bytes).with_context(|| format!("its {name} is not UTF-8"))
        };
        let manifest = Manifest::parse(text(MANIFEST)?).with_context(|| format!("in its {MANIFEST}"))?;
        let _ = Case::from_toml(text(CASE)?).with_context(|| format!("in its {CASE}"))?;
        Ok(Self { manifest, files })
    }

    /// Writes what [`Bundle::read`] reads. The same record always gives the same bytes.
    pub fn write(&self, sink: impl std::io::Write) -> Result<()> {
        archive::write(&self.files, sink)
    }

    /// Writes its files into `folder`, which is empty.
    pub fn unpack(&self, folder: &Path) -> Result<()> {
        archive::unpack(&self.files, folder)?;
        let working = folder.join(SOURCES).join(&self.manifest.working_folder);
        std::fs::create_dir_all(&working).with_context(|| format!("cannot create {working:?}"))
    }

    /// The names and lengths of the program's files.
    pub fn sources(&self) -> impl Iterator<Item = (&Path, usize)> {
        self.files
            .iter()
            .filter_map(|(path, file)| Some((path.strip_prefix(SOURCES).ok()?, file.bytes.len())))
    }

    /// Returns the Markdown summary, which can be pasted into an issue.
    pub fn summary(&self) -> String {
        self.files
            .get(Path::new(SUMMARY))
            .map(|it| String::from_utf8_lossy(&it.bytes).into())
            .unwrap_or_default()
    }
}
