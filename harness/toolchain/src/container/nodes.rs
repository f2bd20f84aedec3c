//! The files in `/dev` through which programs reach a vendor's driver.

use rankle_protocol::device::DeviceKind;

/// The device nodes of one vendor.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct DeviceNodes {
    /// The node that shows that a machine has the driver.
    pub control: &'static str,
    /// The prefix of each device's node, which a number follows.
    pub prefix: &'static str,
}

impl DeviceNodes {
    /// The nodes of this kind of device.
    pub const fn of(kind: DeviceKind) -> Self {
        let (control, prefix) = match kind {
            DeviceKind::Rocm => ("/dev/kfd", "/dev/dri/renderD"),
            DeviceKind::Ascend => ("/dev/davinci_manager", "/dev/davinci"),
            _ => ("/dev/nvidiactl", "/dev/nvidia"),
        };
        Self { control, prefix }
    }
}
