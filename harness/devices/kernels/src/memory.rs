//! A kernel's checked view of the device's buffers.
//!
//! Device memory is mapped a piece at a time, at addresses other than the buffer's own, and only while the kernel
//! runs. So the CPU still cannot touch a device pointer, and a rank's resident size falls back after each launch.

use std::sync::Arc;

use rankle_device_model::{KernelFaultKind, Kind, Mapped, Memory, Region};

use crate::{Fault, Result};

const WINDOW_BYTES: usize = 2 << 20;
const MOST_WINDOWS: usize = 256;

/// Kernels load whole aligned vectors, and ignore the part that lies past their data. NCCL's LL128 does.
const READ_GRANULE: usize = 16;

/// Further from a buffer than this, an address is not described as being past its end.
const NEARBY: usize = 16 << 20;

/// The driver, as a running kernel needs it.
pub trait Device: Send + Sync {
    /// Calls [`Window::near`] on the process's memory.
    fn window_near(&self, address: usize) -> Result<Option<Window>>;

    /// Allocates zeroed memory for a module's variable, at an address that the CPU can use too.
    fn allocate_variable(&self, bytes: usize) -> Result<usize>;

    /// Undoes [`Device::allocate_variable`].
    fn free_variable(&self, address: usize);
}

/// Whether an access reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// A load.
    Read,
    /// A store, or an atomic operation.
    Write,
}

impl Direction {
    /// The fault of an access of `bytes` at a `place` that is in no buffer.
    #[cold]
    pub fn fault(self, bytes: usize, place: &str) -> Fault {
        match self {
            Self::Read => Fault::new(KernelFaultKind::InvalidRead, format!("read {bytes} B {place}")),
            Self::Write => Fault::new(KernelFaultKind::InvalidWrite, format!("wrote {bytes} B {place}")),
        }
    }
}

/// Addresses that a kernel may use, and where their bytes are in this process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// The first address, as the kernel knows it.
    pub start: u64,
    /// How many there are.
    pub bytes: u64,
    /// Where the first one is.
    pub host: usize,
}

impl Extent {
    /// Where `bytes` at `address` are, if all of them are in the extent.
    #[inline(always)]
    pub fn find(&self, address: u64, bytes: usize) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.bytes && self.bytes - offset >= bytes as u64)
            .then(|| (self.host + offset as usize) as _)
    }
}

/// A piece of a region that is mapped for a kernel.
#[derive(Debug)]
pub struct Window {
    region: Region,
    extent: Extent,
    _mapped: Mapped,
}

impl Window {
    /// Maps the piece that holds `address`, or else the last piece before it.
    pub fn near(memory: &Memory, address: usize) -> Result<Option<Self>> {
        let Some(region) = memory.at_or_before(address) else {
            return Ok(None);
        };
        let offset = (address - region.start).min(region.bytes - 1) / WINDOW_BYTES * WINDOW_BYTES;
        // A region on the host is there already, and need not begin at a multiple of an access's size.
        let (start, bytes) = match region.buffer {
            Some(_) => (region.start + offset, WINDOW_BYTES.min(region.bytes - offset)),
            None => (region.start, region.bytes),
        };
        let mapped = memory.span(start, bytes)?.map()?;
        let extent = Extent { start: start as u64, bytes: bytes as u64, host: mapped.start() };
        Ok(Some(Self { region, extent, _mapped: mapped }))
    }

    fn extent(&self, direction: Direction) -> Extent {
        let Extent { start, bytes, host } = self.extent;
        match direction {
            Direction::Read => {
                Extent { start, bytes: (start + bytes).next_multiple_of(READ_GRANULE as u64) - start, host }
            }
            Direction::Write => self.extent,
        }
    }
}

/// The windows that one launch has used, the latest first.
pub struct GlobalMemory {
    device: Arc<dyn Device>,
    windows: Vec<Window>,
}

impl GlobalMemory {
    pub(crate) fn new(device: Arc<dyn Device>) -> Self {
        Self { device, windows: Vec::new() }
    }

    /// The extent that holds `bytes` at `address`. It is valid until the next call.
    pub fn extent(&mut self, address: u64, bytes: usize, direction: Direction) -> Result<Extent> {
        let holds = |window: &Window| window.extent(direction).find(address, bytes).is_some();
        if let Some(index) = self.windows.iter().position(holds) {
            self.windows[..=index].rotate_right(1);
        } else {
            match self.device.window_near(address as usize)? {
                Some(window) if holds(&window) => {
                    self.windows.truncate(MOST_WINDOWS - 1);
                    self.windows.insert(0, window);
                }
                before => {
                    let place = describe(address as usize, before.map(|window| window.region));
                    return Err(direction.fault(bytes, &place));
                }
            }
        }
        Ok(self.windows[0].extent(direction))
    }
}

impl std::fmt::Debug for GlobalMemory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.windows.fmt(formatter)
    }
}

fn describe(address: usize, before: Option<Region>) -> String {
    let Some(region) = before.filter(|region| address - region.start < region.bytes + NEARBY) else {
        return format!("at {address:#x}, which is in no buffer that the device can reach");
    };
    let kind = match region.kind {
        Kind::Imported => "a peer's buffer",
        _ if region.buffer.is_some() => "a device buffer",
        Kind::Managed => "a managed buffer or variable",
        _ => "a pinned host buffer",
    };
    format!("past the end of {kind} of {} B, at offset {}", region.bytes, address - region.start)
}
