//! A job's GPUs or NPUs: whether the machine has real ones, and what stands in for them otherwise.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rankle_device_model::{CannInstallation, DEVICE_VARIABLE, LIBRARIES, Ledger};
use rankle_toolchain::container::{DeviceNodes, Host};

use crate::{Device, DeviceKind, DeviceRecord, Error, Payload, Result};

/// The file that shows that a machine has the driver for this kind.
pub fn control_node(kind: DeviceKind) -> PathBuf {
    DeviceNodes::of(kind).control.into()
}

/// How many real devices of this kind the machine has.
pub fn hardware_count(kind: DeviceKind) -> u32 {
    let DeviceNodes { control, prefix, .. } = DeviceNodes::of(kind);
    if !Path::new(control).exists() {
        return 0;
    }
    Host::under("/").numbered(prefix).len() as u32
}

impl Device {
    /// How many real devices of its kind the machine has. One that is there but cannot be used is an
    /// error, never a reason to fall back to a virtual one.
    pub fn hardware(&self) -> Result<u32> {
        let (kind, control, count) =
            (self.kind, DeviceNodes::of(self.kind).control, hardware_count(self.kind));
        match File::options().read(true).write(true).open(control) {
            Err(error) if count > 0 => Err(Error::Launch(format!(
                "this machine has a {kind} device, but {control} cannot be opened: {error}; \
                 pass --evidence virtual to run without it"
            ))),
            _ => Ok(count),
        }
    }

    /// Whether rankle has a virtual device of its kind.
    pub fn can_be_virtual(&self) -> bool {
        LIBRARIES.iter().any(|library| library.folder == self.kind.name())
    }
}

/// The virtual devices of one job.
pub struct Virtual {
    ledger: Ledger,
    /// Found by name on the search path.
    pub drivers: Vec<PathBuf>,
    /// Preloaded, since stacks carry a runtime of their own that cannot start on a virtual driver.
    pub runtime: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Where the stacks on this device leave files that do not belong on the host.
    pub private_folders: Vec<PathBuf>,
}

impl Virtual {
    pub fn create(device: &Device, payload: &Payload, scratch: &Path) -> Result<Self> {
        let folder = scratch.join("devices");
        fs::create_dir(&folder).map_err(Error::io("create", &folder))?;
        let mut devices = Self {
            private_folders: Vec::new(),
            ledger: Ledger::create(&folder, &device.model).map_err(unusable)?,
            drivers: payload.drivers(device.kind.name())?,
            runtime: payload.drivers(&format!("{}-runtime", device.kind))?,
            env: [(DEVICE_VARIABLE.to_owned(), super::text(&folder)?)].into(),
        };
        if device.kind == DeviceKind::Ascend {
            devices.install_cann()?;
        }
        Ok(devices)
    }

    fn install_cann(&mut self) -> Result<()> {
        let libraries = self.drivers.first().and_then(|library| library.parent()).unwrap_or(Path::new("/"));
        let cann = CannInstallation::create(&self.ledger, libraries).map_err(unusable)?;
        self.env.insert(CannInstallation::HOME_VARIABLE.to_owned(), super::text(cann.home())?);
        self.runtime.push(cann.preload());
        // MemFabric leaves a trace file there for each process.
        self.private_folders.push("/var/log".into());
        Ok(())
    }

    pub fn record(&self, scratch: &Path) -> Result<DeviceRecord> {
        if self.ledger.has_met_full_disk() {
            return Err(super::disks::full(scratch));
        }
        Ok(DeviceRecord { at_end: self.ledger.snapshot().map_err(unusable)? })
    }
}

fn unusable(error: rankle_device_model::Error) -> Error {
    Error::Launch(format!("cannot set the virtual devices up: {error}"))
}
