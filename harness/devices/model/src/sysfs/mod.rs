//! The files under `/sys` by which ROCm finds AMD GPUs, written into a ledger's folder.
//!
//! A preload sends a rank to this tree for the paths that [`Sysfs::replaces`]. The rest of `/sys`, such as the network
//! and the CPUs, stays the host's.

mod pci;
mod topology;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::AtPath;
use crate::{AmdGpu, Ledger, Result};

/// The beginnings of the paths that are replaced. They hide any real AMD GPU. `0777` is the devices' PCI domain.
const REPLACED: &[&str] = &[
    "/sys/bus/pci/devices/0777:",
    "/sys/class/drm",
    "/sys/class/kfd",
    "/sys/class/pci_bus/0777:",
    "/sys/dev/char/226:",
    "/sys/devices/pci0777:",
    "/sys/devices/virtual/kfd",
    "/sys/module/amdgpu",
];

/// The sysfs tree of a job's virtual AMD GPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sysfs {
    root: PathBuf,
}

impl Sysfs {
    /// Writes the tree, once for each ledger.
    pub fn create(ledger: &Ledger) -> Result<Self> {
        let tree = Self::of(ledger);
        let gpus: Vec<AmdGpu> = ledger.devices().map(AmdGpu).collect();
        tree.write("module/amdgpu/initstate", "live")?;
        topology::write(&tree, &gpus, ledger.config())?;
        gpus.iter().try_for_each(|gpu| pci::write(&tree, gpu, ledger.config()))?;
        Ok(tree)
    }

    /// Locates the tree of `ledger`, without creating it.
    pub fn of(ledger: &Ledger) -> Self {
        Self { root: ledger.folder.0.join("sys") }
    }

    /// The folder that stands for `/sys`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a rank gets the tree's file for the absolute `path`, and not the host's.
    pub fn replaces(path: &[u8]) -> bool {
        REPLACED.iter().any(|start| path.starts_with(start.as_bytes()))
    }

    /// Brings the file for `path` up to date, if it is one whose contents change while a job runs.
    pub fn refresh(&self, ledger: &Ledger, path: &[u8]) -> Result<()> {
        let gpus = ledger.devices().map(AmdGpu).filter(|_| path.ends_with(pci::USED_MEMORY.as_bytes()));
        for gpu in gpus {
            let file = format!("bus/pci/devices/{}/{}", gpu.pci_address(), pci::USED_MEMORY);
            // Others may be reading it.
            let draft = format!("{file}.{}.{:?}", std::process::id(), std::thread::current().id());
            self.write(&draft, ledger.used(gpu.0.number)?)?;
            let path = self.root.join(file);
            fs::rename(self.root.join(draft), &path).at(&path)?;
        }
        Ok(())
    }

    fn create_folder(&self, folder: &str) -> Result<()> {
        let path = self.root.join(folder);
        fs::create_dir_all(&path).at(&path)
    }

    /// Creates the folder that `file` goes in, and gives the file's whole path.
    fn prepare(&self, file: &str) -> Result<PathBuf> {
        self.create_folder(file.rsplit_once('/').map_or("", |(folder, _)| folder))?;
        Ok(self.root.join(file))
    }

    fn write(&self, file: &str, value: impl Display) -> Result<()> {
        let path = self.prepare(file)?;
        fs::write(&path, format!("{value}\n")).at(&path)
    }

    /// Links are relative, as in Linux, since readers take the last names of the target for addresses.
    fn link(&self, link: &str, target: &str) -> Result<()> {
        let path = self.prepare(link)?;
        let to_root = "../".repeat(link.matches('/').count());
        std::os::unix::fs::symlink(to_root + target, &path).at(&path)
    }
}
