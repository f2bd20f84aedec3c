//! Where memory is and who may reach it, as pools and virtual memory management describe that.

use std::collections::BTreeMap;

use rankle_device_model::ffi::In;

use crate::driver::Driver;
use crate::objects::Ordinal;
use crate::status::{Status, refuse, require};

/// `CU_MEM_ALLOCATION_TYPE_PINNED`, which is the only type.
pub const PINNED: i32 = 1;
pub const NO_ACCESS: u32 = 0;
pub const READ_WRITE: u32 = 3;
const READ_ONLY: u32 = 1;

/// `CUmemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    kind: i32,
    device: Ordinal,
}

/// `CUmemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grant {
    location: Location,
    flags: u32,
}

/// The access flags of devices, by their number in the ledger.
pub type Grants = BTreeMap<u32, u32>;

impl Location {
    const DEVICE: i32 = 1;

    pub fn of(device: Ordinal) -> Self {
        Self { kind: Self::DEVICE, device }
    }

    /// Whether it is the host, or one of its NUMA nodes.
    pub fn is_on_host(self) -> bool {
        (2..=4).contains(&self.kind)
    }
}

impl Driver {
    /// The ledger's number for the device at `location`, which was given to `call`. The host is not modelled.
    pub fn device_at(&mut self, location: Location, call: &str) -> Status<u32> {
        if location.is_on_host() {
            return refuse(&format!("{call}(host memory)"));
        }
        require(location.kind == Location::DEVICE)?;
        Ok(self.device(location.device)?.identity.number)
    }

    /// Reads the array of `count` grants that was given to `call`.
    pub fn grants(&mut self, grants: In<Grant>, count: usize, call: &str) -> Status<Grants> {
        let read = |index| {
            // SAFETY: the count is the caller's.
            let Grant { location, flags } = unsafe { grants.at(index) }.get()?;
            require([NO_ACCESS, READ_ONLY, READ_WRITE].contains(&flags))?;
            Ok((self.device_at(location, call)?, flags))
        };
        (0..count).map(read).collect()
    }
}
