//! Whose files these are. Settings and cases can run any program, so those that rankle finds by itself must be
//! the user's own.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The file by which the folder of an unpacked bundle is known.
pub const BUNDLE_MANIFEST: &str = "manifest.json";
/// The folder of the program's files, within a bundle.
pub const BUNDLE_SOURCES: &str = "sources";

/// The folder of the unpacked bundle that `path` is in, whether rankle or `tar` unpacked it.
pub fn enclosing_bundle(path: &Path) -> Option<PathBuf> {
    #[derive(serde::Deserialize)]
    struct Manifest {
        #[serde(rename = "rankle")]
        _release: String,
    }
    let is_bundle = |folder: &&Path| {
        let manifest = Some(folder.join(BUNDLE_MANIFEST)).filter(|it| it.is_file());
        let json = manifest.and_then(|it| std::fs::read(it).ok());
        json.is_some_and(|json| serde_json::from_slice::<Manifest>(&json).is_ok())
    };
    path.canonicalize().ok()?.ancestors().filter(is_bundle).last().map(Path::to_owned)
}

/// Fails unless `path`, which the user did not name, belongs to the user or to root, and came in no bundle.
/// `remedy` says how to name it on purpose.
pub fn check_found(path: &Path, remedy: impl FnOnce() -> String) -> Result<()> {
    let user = rustix::process::geteuid().as_raw();
    // As in git, root under sudo also trusts the user who called it.
    let caller = std::env::var("SUDO_UID").ok().and_then(|id| id.parse().ok()).filter(|_| user == 0);
    // A link and its target can have two owners.
    let mut owners = [path.symlink_metadata(), path.metadata()].into_iter().flatten().map(|file| file.uid());
    let problem = match owners.find(|owner| ![Some(0), Some(user), caller].contains(&Some(*owner))) {
        Some(owner) => format!("belongs to another user (uid {owner})"),
        None if enclosing_bundle(path.parent().unwrap_or(path)).is_some() => "came in a bundle".into(),
        None => return Ok(()),
    };
    Err(Error::Untrusted { path: path.to_owned(), problem, remedy: remedy() })
}
