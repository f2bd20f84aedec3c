//! Keeps what a package's tar file unpacks inside its toolchain.

use std::path::{Component, Path};
use std::{fs, io};

/// Whether `path` is a link that leads out of `prefix`. Only the link's text is used, since its target may come
/// later.
pub(crate) fn links_outside(path: &Path, prefix: &Path) -> io::Result<bool> {
    let (Ok(target), Some(folder)) = (fs::read_link(path), path.parent()) else { return Ok(false) };
    let mut steps = target.components().filter(|step| *step != Component::CurDir).peekable();
    let mut folder = folder.canonicalize()?;
    while steps.next_if_eq(&Component::ParentDir).is_some() {
        folder.pop();
    }
    // A later `..` could climb out through another link.
    Ok(!folder.starts_with(prefix) || !steps.all(|step| matches!(step, Component::Normal(_))))
}

pub(crate) fn outside(path: &Path) -> io::Error {
    io::Error::other(format!("{path:?} leads outside the toolchain"))
}
