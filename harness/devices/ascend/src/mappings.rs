//! Virtual memory: the program reserves addresses, creates physical memory and maps one to the other. The CPU cannot
//! touch a mapping, so mapping is only bookkeeping.

use std::collections::BTreeMap;

use rankle_device_model::{Buffer, Error, Handle, Reservation, Result, Span};

use crate::driver::Driver;
use crate::statistics::Module;

/// Physical memory is created and mapped in multiples of this.
pub const GRANULARITY: usize = 2 << 20;

/// `drv_mem_handle_t *`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PhysicalHandle(usize);

struct Physical {
    buffer: Buffer,
    /// The device through which this process has it, which for an import is not the buffer's.
    device: u32,
    /// The module that the memory is charged to, or `None` for an import.
    creator: Option<Module>,
    released: bool,
    /// The number of live mappings. The memory is freed once it is released and this is zero.
    maps: u64,
}

struct Mapping {
    bytes: usize,
    handle: PhysicalHandle,
}

#[derive(Default)]
pub struct Mappings {
    ranges: BTreeMap<usize, Reservation>,
    physical: BTreeMap<PhysicalHandle, Physical>,
    mapped: BTreeMap<usize, Mapping>,
}

impl Mappings {
    pub fn is_reserved(&self, address: usize) -> bool {
        self.range_of(address).is_some()
    }

    /// How many bytes are left in the mapping that contains `address`.
    pub fn rest_of(&self, address: usize) -> Option<usize> {
        self.mapping_of(address).map(|(offset, mapping)| mapping.bytes - offset)
    }

    fn range_of(&self, address: usize) -> Option<&Reservation> {
        let (_, range) = self.ranges.range(..=address).next_back()?;
        range.range().contains(&address).then_some(range)
    }

    /// The mapping that contains `address`, and the offset in it.
    fn mapping_of(&self, address: usize) -> Option<(usize, &Mapping)> {
        let (start, mapping) = self.mapped.range(..=address).next_back()?;
        (address - start < mapping.bytes).then_some((address - start, mapping))
    }

    fn unreleased(&mut self, handle: PhysicalHandle) -> Result<&mut Physical> {
        self.physical.get_mut(&handle).filter(|physical| !physical.released).ok_or(Error::InvalidHandle)
    }
}

impl Driver {
    /// Reserves addresses at `start`, or anywhere if that is 0.
    pub fn reserve(&mut self, start: usize, bytes: usize) -> Result<usize> {
        let bytes = whole_granules(bytes)?;
        let range = match start {
            0 => self.memory.reserve(bytes)?,
            _ if start.is_multiple_of(GRANULARITY) => Reservation::at(start, bytes)?,
            _ => return Err(Error::InvalidAddress),
        };
        let start = range.start();
        self.mappings.ranges.insert(start, range);
        Ok(start)
    }

    /// What is still mapped in the range can no longer be unmapped, so its memory is lost until the
    /// device closes. In the real driver too, only an unmap drops a mapping's reference.
    pub fn unreserve(&mut self, start: usize) -> Result<()> {
        let range = self.mappings.ranges.remove(&start).ok_or(Error::InvalidAddress)?;
        self.mappings.mapped.retain(|start, _| !range.range().contains(start));
        Ok(())
    }

    pub fn create(&mut self, device: u32, bytes: usize, module: Module) -> Result<PhysicalHandle> {
        let bytes = whole_granules(bytes)? as u64;
        let buffer =
            self.account(module, |memory| memory.session().allocate(device, bytes).map(|made| (made, made)))?;
        Ok(self.adopt(buffer, device, Some(module)))
    }

    pub fn export(&mut self, handle: PhysicalHandle) -> Result<Handle> {
        self.memory.session().export(self.mappings.unreleased(handle)?.buffer)
    }

    pub fn import(&mut self, shared: &Handle, device: u32) -> Result<PhysicalHandle> {
        self.ledger().device(device)?;
        let buffer = self.memory.session().attach(shared)?;
        Ok(self.adopt(buffer, device, None))
    }

    pub fn release(&mut self, handle: PhysicalHandle) -> Result<()> {
        self.mappings.unreleased(handle)?.released = true;
        self.drop_if_unused(handle)
    }

    pub fn map(&mut self, start: usize, bytes: usize, handle: PhysicalHandle) -> Result<()> {
        let range = self.mappings.range_of(start).ok_or(Error::InvalidAddress)?;
        if !start.is_multiple_of(GRANULARITY)
            || whole_granules(bytes)? != bytes
            || bytes > range.range().end - start
        {
            return Err(Error::InvalidRange);
        }
        let before_end = self.mappings.mapped.range(..start + bytes).next_back();
        if before_end.is_some_and(|(other, mapping)| other + mapping.bytes > start) {
            return Err(Error::Occupied);
        }
        let physical = self.mappings.unreleased(handle)?;
        if bytes as u64 > physical.buffer.bytes {
            return Err(Error::InvalidRange);
        }
        physical.maps += 1;
        self.mappings.mapped.insert(start, Mapping { bytes, handle });
        Ok(())
    }

    pub fn unmap(&mut self, start: usize) -> Result<()> {
        let Mapping { handle, .. } = self.mappings.mapped.remove(&start).ok_or(Error::InvalidAddress)?;
        self.mappings.physical.entry(handle).and_modify(|physical| physical.maps -= 1);
        self.drop_if_unused(handle)
    }

    /// Where the bytes of a range are. It must lie within one mapping, if it begins in one.
    pub fn span(&self, address: usize, bytes: usize) -> Result<Span> {
        match self.mappings.mapping_of(address) {
            Some((offset, mapping)) => {
                self.memory.session().span(self.mappings.physical[&mapping.handle].buffer, offset, bytes)
            }
            None if self.mappings.is_reserved(address) => Err(Error::InvalidAddress),
            None => self.memory.span(address, bytes),
        }
    }

    pub fn release_physical_on(&mut self, device: u32) -> Result<()> {
        let doomed = self.mappings.physical.iter().filter(|(_, physical)| physical.device == device);
        let doomed: Vec<_> = doomed.map(|(handle, _)| *handle).collect();
        self.mappings.mapped.retain(|_, mapping| !doomed.contains(&mapping.handle));
        doomed.into_iter().try_for_each(|handle| self.drop_physical(handle))
    }

    fn adopt(&mut self, buffer: Buffer, device: u32, creator: Option<Module>) -> PhysicalHandle {
        let handle = PhysicalHandle(self.new_handle());
        self.mappings.physical.insert(handle, Physical { buffer, device, creator, released: false, maps: 0 });
        handle
    }

    fn drop_if_unused(&mut self, handle: PhysicalHandle) -> Result<()> {
        let physical = &self.mappings.physical[&handle];
        if physical.released && physical.maps == 0 { self.drop_physical(handle) } else { Ok(()) }
    }

    fn drop_physical(&mut self, handle: PhysicalHandle) -> Result<()> {
        let Physical { buffer, creator, .. } =
            self.mappings.physical.remove(&handle).ok_or(Error::InvalidHandle)?;
        let Some(module) = creator else {
            return self.memory.session().detach(buffer);
        };
        self.statistics.freed(module, buffer.into());
        self.memory.session().free(buffer)
    }
}

fn whole_granules(bytes: usize) -> Result<usize> {
    bytes.checked_next_multiple_of(GRANULARITY).filter(|&bytes| bytes > 0).ok_or(Error::InvalidRange)
}
