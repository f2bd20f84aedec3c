//! Where Debian's packages are downloaded from.

use std::path::Path;

use indicatif::ProgressBar;
use rankle_toolchain::Config;
use rankle_toolchain::packaged::Archive;

use super::apt::Apt;
use crate::mirror::Mirror;
use crate::{Error, Result};

const REMEDY: &str = "set RANKLE_DEBIAN_MIRROR, or `debian` under [mirrors] in rankle.toml,";

/// Copies of Debian's archive. The first is the main one, and the others are tried if it fails.
pub(crate) struct Mirrors {
    pub(super) main: Mirror,
    others: Vec<Mirror>,
}

impl Mirrors {
    /// The mirror that the settings name, or else those that apt uses.
    pub(crate) fn find(config: &Config) -> Result<Self> {
        let mut mirrors = match &config.mirrors.debian {
            Some(address) => vec![Mirror::new(address, None)],
            None => Apt::of_this_machine().map(|apt| apt.mirrors()).unwrap_or_default(),
        };
        if mirrors.is_empty() {
            let reason = format!(
                "it comes from Debian, and apt names no mirror of Debian on this machine; {REMEDY} to the address \
                 of any mirror, which ends in /debian"
            );
            return Err(Error::Unobtainable { reason });
        }
        Ok(Self { main: mirrors.remove(0), others: mirrors })
    }

    /// Writes `archive` to `target`. If no mirror delivers it, the error is that of the main one.
    pub(crate) fn download(&self, archive: &Archive, target: &Path, bar: &ProgressBar) -> Result<()> {
        let download = |mirror: &Mirror| {
            mirror.download_if_there(&archive.file, &(archive.bytes..=archive.bytes), target, bar)
        };
        let found = download(&self.main);
        if matches!(found, Ok(true)) || self.others.iter().any(|mirror| matches!(download(mirror), Ok(true)))
        {
            return Ok(());
        }
        found?;
        let reason = format!(
            "the package {} has gone from {}; {REMEDY} to a mirror or a snapshot that has it",
            archive.file,
            self.main.address()
        );
        Err(Error::Unobtainable { reason })
    }
}
