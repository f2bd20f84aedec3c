//! The driver's count of what each component of a process has allocated.

use std::collections::BTreeMap;

use rankle_device_model::Buffer;

/// A component, by the driver's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Module(pub u32);

impl Module {
    /// The caller of `aclrtMalloc`.
    pub const APP: Self = Self(33);
    /// Also a caller of the HAL that does not say who it is.
    pub const ASCENDCL: Self = Self(48);

    pub fn name(self) -> &'static str {
        match self {
            Self(3) => "HCCL",
            Self(7) => "RUNTIME",
            Self::APP => "APP",
            Self(45) => "GE",
            Self::ASCENDCL => "ASCENDCL",
            _ => "Reserved",
        }
    }
}

/// A kind of memory that is counted by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    Host,
    SmallPages(u32),
    HugePages(u32),
}

impl Pool {
    fn device(self) -> Option<u32> {
        match self {
            Self::Host => None,
            Self::SmallPages(device) | Self::HugePages(device) => Some(device),
        }
    }
}

/// What one allocation takes, and from where.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub pool: Pool,
    pub bytes: u64,
}

impl From<Buffer> for Allocation {
    fn from(buffer: Buffer) -> Self {
        let pool = if buffer.is_large() { Pool::HugePages } else { Pool::SmallPages };
        Self { pool: pool(buffer.device), bytes: buffer.footprint() }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub current: u64,
    pub peak: u64,
    pub allocations: u64,
    pub frees: u64,
}

#[derive(Default)]
pub struct Statistics(BTreeMap<(Pool, Module), Usage>);

impl Statistics {
    pub fn allocated(&mut self, module: Module, Allocation { pool, bytes }: Allocation) {
        let usage = self.0.entry((pool, module)).or_default();
        usage.current += bytes;
        usage.peak = usage.peak.max(usage.current);
        usage.allocations += 1;
    }

    pub fn freed(&mut self, module: Module, Allocation { pool, bytes }: Allocation) {
        self.0.entry((pool, module)).and_modify(|usage| {
            usage.current -= bytes;
            usage.frees += 1;
        });
    }

    /// The rows of one device, or those of the host.
    pub fn on(&self, device: Option<u32>) -> impl Iterator<Item = (Pool, Module, Usage)> {
        let rows = self.0.iter().map(|(&(pool, module), &usage)| (pool, module, usage));
        rows.filter(move |(pool, ..)| pool.device() == device)
    }

    pub fn forget(&mut self, device: u32) {
        self.0.retain(|(pool, _), _| pool.device() != Some(device));
    }
}
