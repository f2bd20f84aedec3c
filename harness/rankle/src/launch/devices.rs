//! A job's GPUs or NPUs: whether the machine has real ones, and the virtual ones that are used otherwise.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rankle_device_model::{CODE_CACHE_VARIABLE, CannInstallation, DEVICE_VARIABLE, LIBRARIES, Ledger, Sysfs};
use rankle_toolchain::container::DeviceNodes;

use super::environment::Variables;
use super::hardware::Visible;
pub use super::hardware::count as hardware_count;
use super::{Job, amd_driver, hardware};
use crate::{Case, Device, DeviceKind, DeviceRecord, Error, Evidence, Layer, Payload, Result, Toolchain};

/// The file that shows that a machine has the driver for this kind.
pub fn control_node(kind: DeviceKind) -> PathBuf {
    DeviceNodes::of(kind).control.into()
}

/// Says why `case` cannot run on this machine's real devices, if they are hidden or their driver is unsuitable.
pub fn why_unusable(case: &Case, toolchain: Option<&Toolchain>, overrides: &Variables) -> Option<String> {
    let device = case.device.as_ref()?;
    let (kind, needed, present) = (device.kind, device.at_least.max(1), hardware_count(device.kind));
    let variable = |name: &str| {
        let set =
            [overrides, &case.env].into_iter().chain(toolchain.map(|it| &it.env)).find_map(|it| it.get(name));
        set.cloned().or_else(|| std::env::var(name).ok())
    };
    let Visible { count, hidden_by } = hardware::visible(kind, present, variable);
    if count < needed {
        let (plural, settings) = (if needed == 1 { "" } else { "s" }, hidden_by.join(" with "));
        return Some(format!(
            "it needs {needed} {kind} device{plural}, and {settings} leaves {count} of this machine's {present}"
        ));
    }
    amd_driver::why_unusable(case, overrides).filter(|_| kind == DeviceKind::Rocm)
}

impl Device {
    /// How many real devices of its kind this process can use, without those that variables such as
    /// `CUDA_VISIBLE_DEVICES` hide. One that is there but cannot be opened is an error, never a reason to fall back
    /// to a virtual one.
    pub fn hardware(&self) -> Result<u32> {
        let (kind, control, count) =
            (self.kind, DeviceNodes::of(self.kind).control, hardware_count(self.kind));
        match File::options().read(true).write(true).open(control) {
            Err(error) if count > 0 => Err(Error::UnusableDevice(format!(
                "this machine has a {kind} device, but {control} cannot be opened: {error}"
            ))),
            _ => Ok(hardware::visible(kind, count, |name| std::env::var(name).ok()).count),
        }
    }

    /// Says what hides real devices of this kind from the process, if anything does, as in `CUDA_VISIBLE_DEVICES=0
    /// hides 3`.
    pub fn hidden_hardware(&self) -> Option<String> {
        let present = hardware_count(self.kind);
        let Visible { count, hidden_by } =
            hardware::visible(self.kind, present, |name| std::env::var(name).ok());
        (count < present).then(|| format!("{} hides {}", hidden_by.join(" with "), present - count))
    }

    /// Whether rankle has a virtual device of this kind.
    pub fn can_be_virtual(&self) -> bool {
        LIBRARIES.iter().any(|library| library.folder == self.kind.name())
    }
}

impl Job<'_> {
    /// The layer of its virtual AMD GPUs, if it has such.
    pub fn layer(&self) -> Option<Layer> {
        self.case.device.as_ref().filter(|_| self.evidence == Evidence::Virtual)?.layer_on(self.toolchain)
    }
}

/// The virtual devices of one job.
pub struct Virtual {
    ledger: Ledger,
    layer: Option<Layer>,
    /// The virtual driver libraries, which are found by name on the search path.
    pub drivers: Vec<PathBuf>,
    /// The virtual runtime libraries. They are preloaded, since a stack's own runtime cannot start on a virtual
    /// driver.
    pub runtime: Vec<PathBuf>,
    /// The preloads that stand in for the kernel. No program is linked against them.
    pub kernel: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
    /// Where the stacks on this device leave files that do not belong on the host.
    pub private_folders: Vec<PathBuf>,
}

impl Virtual {
    pub fn create(device: &Device, job: &Job, scratch: &Path) -> Result<Self> {
        let payload = job.payload;
        let folder = scratch.join("devices");
        fs::create_dir(&folder).map_err(Error::io("create", &folder))?;
        let mut devices = Self {
            layer: job.layer(),
            kernel: Vec::new(),
            private_folders: Vec::new(),
            ledger: Ledger::create(&folder, &device.model).map_err(unusable)?,
            drivers: payload.drivers(device.kind.name())?,
            runtime: payload.drivers(&format!("{}-runtime", device.kind))?,
            env: [(DEVICE_VARIABLE.to_owned(), super::text(&folder)?)].into(),
        };
        match device.kind {
            DeviceKind::Ascend => devices.install_cann()?,
            DeviceKind::Rocm => devices.install_amdgpu(payload)?,
            _ => {}
        }
        if let Some(folder) = code_cache(job) {
            devices.env.insert(CODE_CACHE_VARIABLE.to_owned(), super::text(&folder)?);
        }
        Ok(devices)
    }

    fn install_amdgpu(&mut self, payload: &Payload) -> Result<()> {
        Sysfs::create(&self.ledger).map_err(unusable)?;
        self.kernel = payload.drivers("rocm-sysfs")?;
        if self.layer == Some(Layer::KernelDriver) {
            self.kernel.extend(payload.drivers("rocm-kernel")?);
            self.drivers.clear();
        }
        Ok(())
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
        Ok(DeviceRecord { at_end: self.ledger.snapshot().map_err(unusable)?, layer: self.layer })
    }
}

/// The folder in which jobs on virtual AMD GPUs keep the code that they have unpacked, if it exists or can be made.
///
/// An untrusted job has none, since it could read the user's own code there, or leave its own in that code's place.
pub fn code_cache(job: &Job) -> Option<PathBuf> {
    job.layer().filter(|_| !job.case.is_confined())?;
    let folder = job.config.cache.root().join("code-objects");
    job.config.cache.create(&folder).ok().map(|()| folder)
}

fn unusable(error: rankle_device_model::Error) -> Error {
    Error::Launch(format!("cannot set the virtual devices up: {error}"))
}
