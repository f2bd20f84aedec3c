//! The ledger: a folder that holds the shared state of a job's virtual devices.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, DISK_FULL};
use crate::folder::{BUFFERS, DESCRIPTION, EVENTS, Folder, KERNEL_FAULTS, KERNEL_LAUNCH, TABLE, UNSUPPORTED};
use crate::table::{ROW_BYTES, Table};
use crate::{Config, DEVICE_VARIABLE, Error, Identity, KernelFault, RankKernelFault, Result, Snapshot};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Description {
    format: u32,
    /// Tells this ledger's IPC handles from those of any other.
    identity: u64,
    config: Config,
}

/// The devices of one job, shared by all of its processes. It keeps no file open.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub(crate) folder: Folder,
    description: Description,
}

impl Ledger {
    /// Makes idle devices in `folder`, which is created if need be and must hold no ledger yet.
    ///
    /// What ranks write to device memory is stored there, in sparse files.
    pub fn create(folder: impl AsRef<Path>, config: &Config) -> Result<Self> {
        config.validate()?;
        let folder = folder.as_ref();
        for path in [BUFFERS, EVENTS].map(|name| folder.join(name)) {
            fs::create_dir_all(&path).at(&path)?;
        }
        let description = Description {
            format: FORMAT,
            identity: RandomState::new().hash_one(folder),
            config: config.clone(),
        };
        let json = serde_json::to_vec(&description).map_err(|e| Error::Config(e.to_string()))?;
        let files =
            [(TABLE, &[0; ROW_BYTES][..]), (UNSUPPORTED, &[]), (KERNEL_FAULTS, &[]), (DESCRIPTION, &json)];
        for (name, contents) in files {
            let path = folder.join(name);
            File::create_new(&path).and_then(|mut file| file.write_all(contents)).at(&path)?;
        }
        Self::open(folder)
    }

    /// Opens the ledger in `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        // Absolute, because the program may change its working directory.
        let folder = std::path::absolute(&folder).at(folder.as_ref())?;
        let path = folder.join(DESCRIPTION);
        let json = fs::read(&path).at(&path)?;
        let unusable = |reason: String| Error::Format { path: path.clone(), reason };
        let Versioned { format } = serde_json::from_slice(&json).map_err(|e| unusable(e.to_string()))?;
        if format != FORMAT {
            return Err(unusable(format!("it has format {format}, and this version reads format {FORMAT}")));
        }
        let description: Description = serde_json::from_slice(&json).map_err(|e| unusable(e.to_string()))?;
        description.config.validate()?;
        Ok(Self { folder: Folder(folder), description })
    }

    /// Opens the ledger that [`DEVICE_VARIABLE`] names, if it is set and not empty.
    pub fn from_env() -> Result<Option<Self>> {
        let folder = std::env::var_os(DEVICE_VARIABLE).filter(|folder| !folder.is_empty());
        folder.map(Self::open).transpose()
    }

    /// What the devices are like.
    pub fn config(&self) -> &Config {
        &self.description.config
    }

    /// The names of one device.
    pub fn device(&self, device: u32) -> Result<Identity> {
        self.check_device(device)?;
        Ok(Identity::new(self.identity(), device))
    }

    /// The names of every device, in order.
    pub fn devices(&self) -> impl Iterator<Item = Identity> + use<> {
        let ledger = self.identity();
        (0..self.config().devices).map(move |device| Identity::new(ledger, device))
    }

    /// The state of all devices at one moment. What dead processes held is released first.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let mut table = Table::lock(&self.folder)?;
        Ok(Snapshot {
            unsupported: self.unsupported()?,
            ran_kernels: self.folder.0.join(KERNEL_LAUNCH).exists(),
            kernel_faults: self.kernel_faults()?,
            ..Snapshot::of_memory(&mut table, self.config())?
        })
    }

    /// The bytes in use on one device.
    pub fn used(&self, device: u32) -> Result<u64> {
        self.check_device(device)?;
        Ok(Table::lock(&self.folder)?.used(device))
    }

    /// Whether an operation has failed because the host's disk was full, and not for a reason of the device's.
    pub fn has_met_full_disk(&self) -> bool {
        [&self.folder.0, &self.folder.0.join(BUFFERS)].iter().any(|folder| folder.join(DISK_FULL).exists())
    }

    /// Records that a program made a call that the virtual driver does not support.
    pub fn note_unsupported(&self, call: &str) -> Result<()> {
        let call = call.escape_debug().to_string();
        let _guard = Table::lock(&self.folder)?;
        if self.unsupported()?.contains(&call) {
            return Ok(());
        }
        self.append_line(UNSUPPORTED, &call)
    }

    /// Records that the job's results depend on an interpreter.
    pub(crate) fn note_kernel_launch(&self) -> Result<()> {
        let path = self.folder.0.join(KERNEL_LAUNCH);
        File::create(&path).map(drop).at(&path)
    }

    /// Records that a kernel of `rank` was stopped. A repetition is left out.
    pub fn note_kernel_fault(&self, rank: Option<u32>, fault: &KernelFault) -> Result<()> {
        let noted = RankKernelFault { rank, fault: fault.clone() };
        let line = serde_json::to_string(&noted).map_err(|e| Error::Config(e.to_string()))?;
        let _guard = Table::lock(&self.folder)?;
        if self.kernel_faults()?.contains(&noted) {
            return Ok(());
        }
        self.append_line(KERNEL_FAULTS, &line)
    }

    fn append_line(&self, name: &str, line: &str) -> Result<()> {
        let path = self.folder.0.join(name);
        let mut file = File::options().append(true).open(&path).at(&path)?;
        file.write_all(format!("{line}\n").as_bytes()).at(&path)
    }

    fn kernel_faults(&self) -> Result<Vec<RankKernelFault>> {
        let path = self.folder.0.join(KERNEL_FAULTS);
        let lines = fs::read_to_string(&path).at(&path)?;
        Ok(lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    fn unsupported(&self) -> Result<BTreeSet<String>> {
        let path = self.folder.0.join(UNSUPPORTED);
        let calls = fs::read_to_string(&path).at(&path)?;
        Ok(calls.lines().map(str::to_owned).collect())
    }

    pub(crate) fn check_device(&self, device: u32) -> Result<()> {
        if device < self.config().devices { Ok(()) } else { Err(Error::NoSuchDevice(device)) }
    }

    pub(crate) fn identity(&self) -> u64 {
        self.description.identity
    }
}
