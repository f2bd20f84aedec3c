//! PTX's state spaces, as windows in one generic address space.
//!
//! Global addresses are the driver's own. The other windows lie above every address of the host.

use std::ops::Range;

use rankle_device_model::KernelFaultKind;
use rankle_kernels::{Direction, Extent, Fault, GlobalMemory, Result};

use super::Launch;
use crate::op::LANES;
use crate::syntax::Space;

pub const SHARED: u64 = 1 << 60;
pub const LOCAL: u64 = 2 << 60;
pub const PARAMETERS: u64 = 3 << 60;
/// A function's address is this and its number.
pub const FUNCTIONS: u64 = 4 << 60;

/// Each shared variable has a range of addresses of this size to itself, so that running past its end shows.
const SHARED_STRIDE: u64 = 1 << 18;
/// The first range is left empty, for null pointers.
pub const DYNAMIC_SHARED: u64 = SHARED_STRIDE;

/// The largest access. Local memory has this many bytes of each lane in turn.
pub const FRAME_ALIGNMENT: usize = 32;

/// The window that a generic address is in, which is 0 for global memory.
pub fn window_of(address: u64) -> u64 {
    address & 0xF << 60
}

/// How an instruction turns a register into a generic address.
#[derive(Clone, Copy, Debug)]
pub struct Addressing {
    offset: u64,
    mask: u64,
    window: u64,
}

impl Addressing {
    pub fn new(space: Option<Space>, offset: u64) -> Self {
        let (mask, window) = match space {
            Some(Space::Shared) => (u32::MAX.into(), SHARED),
            Some(Space::Local) => (u32::MAX.into(), LOCAL),
            _ => (u64::MAX, 0),
        };
        Self { offset, mask, window }
    }

    #[inline(always)]
    pub fn generic(self, base: u64) -> u64 {
        base.wrapping_add(self.offset) & self.mask | self.window
    }
}

/// The shared variables that a block has used.
#[derive(Default)]
pub struct SharedMemory(Vec<(Extent, Vec<u64>)>);

impl SharedMemory {
    /// The address in shared memory of the variable with this number.
    pub(crate) fn address_of(variable: usize, bytes: usize) -> Result<u64> {
        let address = DYNAMIC_SHARED + (1 + variable as u64) * SHARED_STRIDE;
        let fits = address <= u32::MAX.into() && bytes as u64 <= SHARED_STRIDE;
        fits.then_some(address)
            .ok_or_else(|| Fault::unsupported("its shared variables are too many or too large"))
    }

    /// The variable in whose range `address` is.
    fn extent(&mut self, address: u64, launch: &Launch) -> Extent {
        let start = address - address % SHARED_STRIDE;
        if let Some((extent, _)) = self.0.iter().find(|(extent, _)| extent.start == start) {
            return *extent;
        }
        let bytes = match (start - SHARED) / SHARED_STRIDE {
            0 => 0,
            1 => launch.shape.dynamic_shared as usize,
            range => launch.program.shared_size(range as usize - 2).unwrap_or(0),
        };
        let mut words = vec![0; bytes.div_ceil(8)];
        let extent = Extent { start, bytes: bytes as u64, host: words.as_mut_ptr() as usize };
        self.0.push((extent, words));
        extent
    }
}

/// The stacks of a warp's threads. They are interleaved, so that all grow at the end.
#[derive(Default)]
pub struct LocalMemory(Vec<[[u64; FRAME_ALIGNMENT / 8]; LANES]>);

impl LocalMemory {
    pub fn grow_to(&mut self, bytes: usize) {
        self.0.resize(self.0.len().max(bytes / FRAME_ALIGNMENT), Default::default());
    }

    /// Copies within one thread's stack, as much as both ranges hold.
    pub fn copy(&mut self, lane: usize, from: Range<usize>, to: Range<usize>) {
        for (from, to) in from.zip(to) {
            // SAFETY: `place` checks its offset.
            unsafe {
                let byte = *self.place(lane, from);
                *self.place(lane, to) = byte;
            }
        }
    }

    fn place(&mut self, lane: usize, offset: usize) -> *mut u8 {
        let piece = &mut self.0[offset / FRAME_ALIGNMENT][lane];
        piece.as_mut_ptr().cast::<u8>().wrapping_add(offset % FRAME_ALIGNMENT)
    }
}

/// All memory that a warp can reach.
pub struct Spaces<'a> {
    pub launch: &'a Launch,
    pub global: &'a mut GlobalMemory,
    pub shared: &'a mut SharedMemory,
    pub local: &'a mut LocalMemory,
    /// The end of the running function's frame.
    pub local_bytes: usize,
}

impl Spaces<'_> {
    /// Checks a lane's access of `bytes`, a power of two up to 32. The place is valid until the next call.
    ///
    /// Lanes mostly use the same buffer, so an instruction passes one `recent` for all of its lanes.
    #[inline(always)]
    pub fn locate(
        &mut self,
        recent: &mut Extent,
        lane: usize,
        address: u64,
        bytes: usize,
        direction: Direction,
    ) -> Result<*mut u8> {
        match recent.find(address, bytes) {
            Some(place) if address.is_multiple_of(bytes as u64) => Ok(place),
            _ => self.look_up(recent, lane, address, bytes, direction),
        }
    }

    fn look_up(
        &mut self,
        recent: &mut Extent,
        lane: usize,
        address: u64,
        bytes: usize,
        direction: Direction,
    ) -> Result<*mut u8> {
        let offset = address - window_of(address);
        if !address.is_multiple_of(bytes as u64) {
            let detail = format!("accessed {bytes} B at {offset:#x}, which is not a multiple of {bytes}");
            return Err(Fault::new(KernelFaultKind::Misaligned, detail));
        }
        let (extent, what) = match window_of(address) {
            LOCAL if offset < self.local_bytes as u64 => return Ok(self.local.place(lane, offset as usize)),
            LOCAL => (Extent { start: LOCAL, bytes: self.local_bytes as u64, host: 0 }, "a thread's stack"),
            SHARED => (self.shared.extent(address, self.launch), "a variable in shared memory"),
            PARAMETERS if direction == Direction::Read => {
                let words = &self.launch.parameters[..];
                let extent = Extent {
                    start: PARAMETERS,
                    bytes: size_of_val(words) as u64,
                    host: words.as_ptr() as usize,
                };
                (extent, "the kernel's parameters")
            }
            _ => (self.global.extent(address, bytes, direction)?, "a buffer"),
        };
        *recent = extent;
        extent.find(address, bytes).ok_or_else(|| {
            let place =
                format!("at offset {}, past the end of {what} of {} B", address - extent.start, extent.bytes);
            direction.fault(bytes, &place)
        })
    }
}
