//! Virtual memory: the program reserves addresses, creates physical memory and maps one to the other. The CPU cannot
//! touch a mapping, so mapping is only bookkeeping.

use std::collections::BTreeMap;

use rankle_device_model::{Buffer, Error, Reservation, Result};

use crate::statistics::Module;

/// Physical memory is created and mapped in multiples of this.
pub const GRANULARITY: usize = 2 << 20;

/// `drv_mem_handle_t *`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PhysicalHandle(pub usize);

pub struct Physical {
    pub buffer: Buffer,
    /// The device through which this process has it, which for an import is not the buffer's.
    pub device: u32,
    /// The module that the memory is charged to, or `None` for an import.
    pub creator: Option<Module>,
    pub released: bool,
    /// The number of live mappings. The memory is freed once it is released and this is zero.
    pub maps: u64,
}

pub struct Mapping {
    pub bytes: usize,
    pub handle: PhysicalHandle,
}

#[derive(Default)]
pub struct Mappings {
    pub ranges: BTreeMap<usize, Reservation>,
    pub physical: BTreeMap<PhysicalHandle, Physical>,
    pub mapped: BTreeMap<usize, Mapping>,
}

impl Mappings {
    pub fn is_reserved(&self, address: usize) -> bool {
        self.range_of(address).is_some()
    }

    /// How many bytes are left in the mapping that contains `address`.
    pub fn rest_of(&self, address: usize) -> Option<usize> {
        self.mapping_of(address).map(|(offset, mapping)| mapping.bytes - offset)
    }

    pub fn range_of(&self, address: usize) -> Option<&Reservation> {
        let (_, range) = self.ranges.range(..=address).next_back()?;
        range.range().contains(&address).then_some(range)
    }

    /// The mapping that contains `address`, and the offset in it.
    pub fn mapping_of(&self, address: usize) -> Option<(usize, &Mapping)> {
        let (start, mapping) = self.mapped.range(..=address).next_back()?;
        (address - start < mapping.bytes).then_some((address - start, mapping))
    }

    pub fn unreleased(&mut self, handle: PhysicalHandle) -> Result<&mut Physical> {
        self.physical.get_mut(&handle).filter(|physical| !physical.released).ok_or(Error::InvalidHandle)
    }
}
