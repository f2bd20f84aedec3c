//! Finds the real device that the virtual one is compared with.

use std::time::Duration;

use rankle::{Device, DeviceKind, Error, Evidence};
use rankle_device_model::{self as model, Identity, Ledger};

use super::checks::Checks;

pub enum RealSide {
    /// The machine has no device of this kind.
    Absent,
    /// The machine has such a device, but it cannot be used, for this reason.
    Unusable(String),
    Ready(RealDevice),
}

pub struct RealDevice {
    /// The device's name, as its driver reports it.
    pub name: String,
    pub count: u32,
    /// The virtual driver's settings, if the library path leads to that instead of a real driver.
    pub stand_in: Option<model::Config>,
}

impl RealDevice {
    pub fn evidence(&self) -> Evidence {
        if self.stand_in.is_some() { Evidence::Virtual } else { Evidence::Hardware }
    }
}

impl RealSide {
    /// Looks for a device, and starts its driver once.
    pub fn find(kind: DeviceKind, checks: &Checks, timeout: Duration) -> anyhow::Result<Self> {
        let device = Device::new(kind);
        let count = match device.hardware() {
            Ok(0) => {
                let hidden = |cause| Self::Unusable(format!("no {kind} device is visible: {cause}"));
                return Ok(device.hidden_hardware().map_or(Self::Absent, hidden));
            }
            Ok(count) => count,
            Err(Error::UnusableDevice(reason)) => return Ok(Self::Unusable(reason)),
            Err(error) => return Err(error.into()),
        };
        let name = match checks.real_device_name(timeout)? {
            Ok(name) => name,
            Err(reason) => {
                return Ok(Self::Unusable(format!("the machine's {kind} driver does not start: {reason}")));
            }
        };
        // The virtual NPU reports the name of a real chip, so its name cannot identify it.
        let may_be_virtual = name == Identity::NAME || kind == DeviceKind::Ascend;
        let ledger = if may_be_virtual { Ledger::from_env()? } else { None };
        let stand_in = ledger.map(|ledger| ledger.config().clone());
        let count = stand_in.as_ref().map_or(count, |it| it.devices);
        Ok(Self::Ready(RealDevice { name, count, stand_in }))
    }

    pub fn device(&self) -> Option<&RealDevice> {
        if let Self::Ready(device) = self { Some(device) } else { None }
    }
}
