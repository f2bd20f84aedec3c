//! A bundle's manifest: what the job ran on, and its result.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rankle::{Config, Evidence, Given, Layer, Outcome, Verdict};
use rankle_toolchain::packaged::{Archive, Folder, PackageList, platform};
use rankle_toolchain::{MpiAbi, Origin, Package};
use serde::{Deserialize, Serialize};

use crate::archive::stays_inside;

pub const FORMAT: u32 = 1;

/// A bundle's `manifest.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub(crate) format: u32,
    /// The release of rankle that wrote the bundle.
    pub rankle: String,
    /// conda's name for the machine's platform.
    pub platform: String,
    pub toolchain: String,
    pub origin: Origin,
    pub abi: Option<MpiAbi>,
    /// The communication libraries.
    pub packages: Vec<Package>,
    /// The exact archives of a toolchain that is made of packages.
    pub pins: Vec<Archive>,
    /// The digest of a toolchain's image.
    pub image: Option<String>,
    pub evidence: Evidence,
    /// The layer of ROCm that the job ran on, if it had virtual AMD GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    pub outcome: Option<Outcome>,
    #[serde(default)]
    pub death: Option<Death>,
    pub verdict: Verdict,
    pub reason: String,
    /// The seeds of the faults. The case has them too.
    pub seeds: Vec<u64>,
    pub given: Given,
    /// The program's working folder, relative to its sources.
    pub working_folder: PathBuf,
    /// What the job had and the bundle does not.
    pub left_out: Vec<String>,
    /// Whether `left_out` includes a file that the program needs.
    #[serde(default)]
    pub lacks_input: bool,
}

/// How the first rank of a crash ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Death {
    Signal(i32),
    Exit(i32),
}

impl Death {
    pub fn of(result: &rankle::CaseResult) -> Option<Self> {
        let rank = result.findings.first().filter(|it| it.outcome == Outcome::Crash)?.rank?;
        let rank = result.ranks.iter().find(|it| it.rank == rank)?;
        rank.signal.map(Self::Signal).or(rank.exit.map(Self::Exit))
    }

    /// Whether two ends are the same failure. A bad address gives SIGSEGV or SIGBUS by chance, so those two are
    /// alike.
    pub fn is_like(self, other: Self) -> bool {
        self == other
            || [self, other].iter().all(|it| matches!(it, Self::Signal(libc::SIGSEGV | libc::SIGBUS)))
    }
}

impl std::fmt::Display for Death {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Signal(number) => write!(f, "signal {number}"),
            Self::Exit(status) => write!(f, "exit status {status}"),
        }
    }
}

impl Manifest {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = serde_json::from_str(text)?;
        ensure!(format == FORMAT, "it has format {format}, and this rankle reads format {FORMAT}");
        let manifest: Self = serde_json::from_str(text)?;
        ensure!(stays_inside(&manifest.working_folder), "the working folder is outside the bundle");
        if !manifest.pins.is_empty() {
            manifest.toolchain.parse::<PackageList>()?;
        }
        // Validate the pins, since they become paths in the cache, URLs and arguments of pip.
        for Archive { name, file, sha256, .. } in &manifest.pins {
            let is_plain = |text: &str| {
                text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || "._+-!=~".contains(c))
            };
            let is_hash = sha256.len() == 64 && sha256.chars().all(|c| c.is_ascii_hexdigit());
            let is_file = file.split('/').all(is_plain) && stays_inside(Path::new(file));
            ensure!(is_plain(name) && is_file && is_hash, "the pin of {name:?} is malformed");
        }
        Ok(manifest)
    }

    /// Pins the toolchain's name to the exact archives that the job ran on, if they are for this platform.
    pub fn pin(&self, config: &mut Config) {
        let folder = Folder::of(&self.toolchain, config);
        let present = folder.pin.clone().or_else(|| folder.recorded_archives());
        if !self.pins.is_empty() && self.platform == platform() && present.as_ref() != Some(&self.pins) {
            config.cache.pin(&self.toolchain, self.pins.clone());
        }
    }
}
