//! Masking the files that a job has written.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use super::{Secrets, masked_file};

/// Files are masked in pieces of about this size that end at a line break, since a stack's log can have gigabytes.
const PIECE: u64 = 8 << 20;

/// Masks `secrets` in every file under `folder`, but for those under `spared`.
pub fn mask_folder(folder: &Path, spared: &Path, secrets: &Secrets) -> io::Result<()> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.path() != spared) {
        let entry = entry?;
        if entry.file_type().is_file() {
            mask_file(entry.path(), entry.path().strip_prefix(folder).unwrap_or(entry.path()), secrets)?;
        }
    }
    Ok(())
}

fn mask_file(path: &Path, name: &Path, secrets: &Secrets) -> io::Result<()> {
    let mut has_any = false;
    each_piece(path, |piece| {
        has_any |= matches!(masked_file(name, piece, secrets), Cow::Owned(_));
        Ok(())
    })?;
    if has_any {
        let mut partial = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        each_piece(path, |piece| partial.write_all(&masked_file(name, piece, secrets)))?;
        partial.as_file().set_permissions(path.metadata()?.permissions())?;
        partial.persist(path)?;
    }
    Ok(())
}

fn each_piece(path: &Path, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let (mut file, mut piece) = (BufReader::new(File::open(path)?), Vec::new());
    while file.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
        file.by_ref().take(PIECE).read_until(b'\n', &mut piece)?;
        take(&piece)?;
        piece.clear();
    }
    Ok(())
}
