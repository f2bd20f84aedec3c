//! A kernel's checked view of the device's buffers.
//!
//! Device memory is mapped a piece at a time, at addresses other than the buffer's own, and only while the kernel
//! runs. So the CPU still cannot touch a device pointer, and a rank's resident size falls back after each launch.

use std::ops::Range;
use std::sync::Arc;

use rankle_device_model::{Error, KernelFaultKind, Kind, Mapped, Memory, Region};

use crate::{Fault, Result};

const WINDOW_BYTES: usize = 2 << 20;
const MOST_WINDOWS: usize = 256;

/// Kernels load whole aligned vectors, and ignore the part that lies past their data. NCCL's LL128 does.
const READ_GRANULE: usize = 16;

/// Further from a buffer than this, an address is not described as being past its end.
const NEARBY: usize = 16 << 20;

/// The driver, as a running kernel needs it.
pub trait Device: Send + Sync {
    /// Opens a window that holds `bytes` at `address`, or gives the fault of that access.
    fn open_window(&self, address: usize, bytes: usize, direction: Direction) -> Result<Window>;

    /// Wakes the threads of the host that wait for `event`. With that a kernel asks them to print or allocate.
    fn interrupt(&self, _event: u32) -> Result {
        Err(Fault::unsupported(
            "it calls the host, as for printf, assert or malloc, and this runtime cannot answer",
        ))
    }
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
    /// How far an access may go in a buffer that ends at `end`.
    pub fn limit(self, end: usize) -> usize {
        if self == Self::Read { end.next_multiple_of(READ_GRANULE) } else { end }
    }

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
    addresses: Range<usize>,
    /// It is `None` where the bytes are at their own addresses.
    mapped: Option<Mapped>,
}

impl Window {
    /// The window onto `addresses`, whose bytes `mapped` holds.
    pub fn new(addresses: Range<usize>, mapped: Mapped) -> Self {
        Self { addresses, mapped: Some(mapped) }
    }

    /// The window onto memory that this process has at the same `addresses`.
    ///
    /// # Safety
    /// The memory must stay valid for the kernel's accesses until the window is dropped.
    pub unsafe fn in_place(addresses: Range<usize>) -> Self {
        Self { addresses, mapped: None }
    }

    /// Maps the piece that holds `bytes` at `address`, or gives the fault of that access.
    pub fn open(memory: &Memory, address: usize, bytes: usize, direction: Direction) -> Result<Self> {
        let holds =
            |region: &Region| address.saturating_add(bytes) <= direction.limit(region.start + region.bytes);
        let region = memory.at_or_before(address).filter(holds);
        let region = region.ok_or_else(|| direction.fault(bytes, &describe(memory, address)))?;
        let offset = (address - region.start).min(region.bytes - 1) / WINDOW_BYTES * WINDOW_BYTES;
        // A region on the host is there already, and need not begin at a multiple of an access's size.
        let (start, length) = match region.buffer {
            Some(_) => (region.start + offset, WINDOW_BYTES.min(region.bytes - offset)),
            None => (region.start, region.bytes),
        };
        let forbidden = |error| match error {
            Error::InvalidAddress => {
                direction.fault(bytes, "in a mapping to which the device was given no access")
            }
            error => error.into(),
        };
        let mapped = memory.span(start, length).map_err(forbidden)?.map()?;
        Ok(Self::new(start..start + length, mapped))
    }

    fn extent(&self, direction: Direction) -> Extent {
        let Range { start, end } = self.addresses;
        Extent {
            start: start as u64,
            bytes: (direction.limit(end) - start) as u64,
            host: self.mapped.as_ref().map_or(start, Mapped::start),
        }
    }
}

/// The windows that one launch has used, the latest first.
pub struct GlobalMemory {
    device: Arc<dyn Device>,
    windows: Vec<Window>,
}

impl GlobalMemory {
    /// Begins with no window open.
    pub fn new(device: Arc<dyn Device>) -> Self {
        Self { device, windows: Vec::new() }
    }

    /// The device whose memory it is.
    pub fn device(&self) -> &dyn Device {
        &*self.device
    }

    /// The extent that holds `bytes` at `address`. It is valid until the next call.
    pub fn extent(&mut self, address: u64, bytes: usize, direction: Direction) -> Result<Extent> {
        let holds = |window: &Window| window.extent(direction).find(address, bytes).is_some();
        if let Some(index) = self.windows.iter().position(holds) {
            self.windows[..=index].rotate_right(1);
        } else {
            let window = self.device.open_window(address as usize, bytes, direction)?;
            self.windows.truncate(MOST_WINDOWS - 1);
            self.windows.insert(0, window);
        }
        Ok(self.windows[0].extent(direction))
    }
}

impl std::fmt::Debug for GlobalMemory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.windows.fmt(formatter)
    }
}

fn describe(memory: &Memory, address: usize) -> String {
    let named = |region: Region| {
        let kind = match region.kind {
            Kind::Imported => "a peer's buffer",
            _ if region.buffer.is_some() => "a device buffer",
            Kind::Managed => "a managed buffer or variable",
            _ => "a pinned host buffer",
        };
        format!("{kind} of {} B", region.bytes)
    };
    let before = memory.at_or_before(address).filter(|region| address - region.start < region.bytes + NEARBY);
    match (memory.released_at(address), before) {
        (Some(freed), _) if before.is_none_or(|region| region.start < freed.start) => {
            format!("at offset {} of {} that had been freed", address - freed.start, named(freed))
        }
        (_, Some(region)) => {
            format!("at offset {}, past the end of {}", address - region.start, named(region))
        }
        _ => format!("at {address:#x}, which is in no buffer that the device can reach"),
    }
}
