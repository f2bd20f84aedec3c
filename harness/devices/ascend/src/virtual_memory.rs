//! Reserving addresses, creating physical memory, and mapping the one to the other.

use rankle_device_model::{Buffer, Error, Handle, Reservation, Result, Span};

use crate::driver::Driver;
use crate::mappings::{GRANULARITY, Mapping, Physical, PhysicalHandle};
use crate::statistics::Module;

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

    fn adopt(&mut self, buffer: Buffer, device: u32, creator: Option<Module>) -> PhysicalHandle {
        let handle = PhysicalHandle(self.new_handle());
        self.mappings.physical.insert(handle, Physical { buffer, device, creator, released: false, maps: 0 });
        handle
    }

    fn drop_if_unused(&mut self, handle: PhysicalHandle) -> Result<()> {
        let physical = &self.mappings.physical[&handle];
        if physical.released && physical.maps == 0 { self.drop_physical(handle) } else { Ok(()) }
    }
}

fn whole_granules(bytes: usize) -> Result<usize> {
    bytes.checked_next_multiple_of(GRANULARITY).filter(|&bytes| bytes > 0).ok_or(Error::InvalidRange)
}
