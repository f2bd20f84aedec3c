//! The payload's sources, which the build script embeds.

use std::fs;
use std::path::Path;

use crate::{Error, Result};

include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// Writes the workspace. Files that are right stay untouched, so that cargo rebuilds only what differs.
pub fn unpack(folder: &Path) -> Result<()> {
    remove_stale_files(folder, folder).map_err(Error::io("clear", folder))?;
    for (name, text) in FILES {
        let path = folder.join(name);
        if fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
            let parent = path.parent().unwrap_or(folder);
            fs::create_dir_all(parent)
                .and_then(|()| fs::write(&path, text))
                .map_err(Error::io("write", &path))?;
        }
    }
    Ok(())
}

/// Removes files that are not of this release. Cargo would pick up a stale `build.rs` or `main.rs` by its name alone.
fn remove_stale_files(root: &Path, folder: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry?.path();
        if path.is_dir() {
            remove_stale_files(root, &path)?;
        } else if !FILES.iter().any(|(name, _)| root.join(name) == path) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
