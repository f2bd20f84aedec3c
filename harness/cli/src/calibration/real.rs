//! What the virtual device is held against on this machine.

use std::time::Duration;

use rankle::{Device, DeviceKind, Evidence};
use rankle_device_model::{self as model, Identity, Ledger};

use super::checks::Checks;

pub enum RealSide {
    /// The machine has no device of this kind.
    Absent,
    /// It has one that cannot be used, for this reason.
    Unusable(String),
    Ready(RealDevice),
}

pub struct RealDevice {
    /// The driver's name for it.
    pub name: String,
    pub count: u32,
    /// The settings of the virtual driver, if that is what the machine's library path leads to.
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
            Err(error) => {
                // What follows is advice for the commands that run on one side only.
                let reason = error.to_string();
                return Ok(Self::Unusable(
                    reason.split("; pass --evidence").next().unwrap_or_default().into(),
                ));
            }
        };
        let name = match checks.real_device_name(timeout)? {
            Ok(name) => name,
            Err(reason) => {
                return Ok(Self::Unusable(format!("the machine's {kind} driver does not start: {reason}")));
            }
        };
        // The virtual NPU gives the name of a real chip.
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
