//! Reserving addresses, creating physical memory, and mapping the one to the other.

use rankle_device_model::{Error, GRANULARITY, Handle, Kind, Physical, Result};

use crate::allocations::{Allocation, PhysicalHandle};
use crate::driver::Driver;
use crate::statistics::Module;

impl Driver {
    /// Reserves addresses at `start`, or anywhere if that is 0.
    pub fn reserve(&mut self, start: usize, bytes: usize) -> Result<usize> {
        let bytes = whole_granules(bytes)?;
        if start == 0 {
            self.memory.reserve_range(bytes, 0)
        } else {
            self.memory.reserve_range_at(start, bytes)
        }
    }

    /// What is still mapped in the range can no longer be unmapped, so its memory is lost until the
    /// device closes. In the real driver too, only an unmap drops a mapping's reference.
    pub fn unreserve(&mut self, start: usize) -> Result<()> {
        self.memory.free_range(start)
    }

    pub fn create(&mut self, device: u32, bytes: usize, module: Module) -> Result<PhysicalHandle> {
        let bytes = whole_granules(bytes)?;
        let physical =
            self.account(module, |memory| memory.create(device, bytes).map(|it| (it.clone(), it.buffer())))?;
        Ok(self.adopt(physical, device, Some(module)))
    }

    pub fn export(&mut self, handle: PhysicalHandle) -> Result<Handle> {
        let buffer = self.unreleased(handle)?.physical.buffer();
        self.memory.session().export(buffer)
    }

    pub fn import(&mut self, shared: &Handle, device: u32) -> Result<PhysicalHandle> {
        self.ledger().device(device)?;
        Ok(self.adopt(self.memory.claim(shared)?, device, None))
    }

    pub fn release(&mut self, handle: PhysicalHandle) -> Result<()> {
        self.unreleased(handle)?.released = true;
        self.drop_if_unused(handle);
        Ok(())
    }

    pub fn map(&mut self, start: usize, bytes: usize, handle: PhysicalHandle) -> Result<()> {
        let physical = self.unreleased(handle)?.physical.clone();
        self.memory.map(start, bytes, physical, handle.0 as u64)?;
        self.unreleased(handle).map(|allocation| allocation.maps += 1)
    }

    pub fn unmap(&mut self, start: usize) -> Result<()> {
        let mapping = self.memory.find(start).filter(|region| region.kind == Kind::Mapped);
        let handle = PhysicalHandle(mapping.ok_or(Error::InvalidAddress)?.context as usize);
        self.memory.release(start)?;
        self.allocations.entry(handle).and_modify(|allocation| allocation.maps -= 1);
        self.drop_if_unused(handle);
        Ok(())
    }

    /// Frees physical memory, and unmaps it wherever it is still mapped.
    pub fn drop_allocation(&mut self, handle: PhysicalHandle) {
        self.memory.release_context(handle.0 as u64);
        if let Some(Allocation { physical, creator: Some(module), .. }) = self.allocations.remove(&handle) {
            self.statistics.freed(module, physical.buffer().into());
        }
    }

    fn unreleased(&mut self, handle: PhysicalHandle) -> Result<&mut Allocation> {
        self.allocations
            .get_mut(&handle)
            .filter(|allocation| !allocation.released)
            .ok_or(Error::InvalidHandle)
    }

    fn adopt(&mut self, physical: Physical, device: u32, creator: Option<Module>) -> PhysicalHandle {
        let handle = PhysicalHandle(self.new_handle());
        self.allocations.insert(handle, Allocation { physical, device, creator, released: false, maps: 0 });
        handle
    }

    fn drop_if_unused(&mut self, handle: PhysicalHandle) {
        if self.allocations.get(&handle).is_some_and(|allocation| allocation.released && allocation.maps == 0)
        {
            self.drop_allocation(handle);
        }
    }
}

fn whole_granules(bytes: usize) -> Result<usize> {
    bytes.checked_next_multiple_of(GRANULARITY).filter(|&bytes| bytes > 0).ok_or(Error::InvalidRange)
}
