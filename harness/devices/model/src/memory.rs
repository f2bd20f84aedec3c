//! One process's view of the devices: what each pointer is.

use std::collections::BTreeMap;

use crate::{AddressSpace, Buffer, Error, Handle, Reservation, Result, Session, Span};

/// Whether the CPU can touch device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A CPU access faults, as with CUDA. Device memory then never shows in the process's resident size.
    DeviceOnly,
    /// The CPU can access it, as with ROCm and a large PCI BAR.
    Host,
}

/// What a [`Region`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Device memory that this process allocated.
    Device,
    /// Device memory of another process.
    Imported,
    /// Memory that moves to whoever uses it. No kernel ever does, so it stays on the host.
    Managed,
    /// Host memory from the driver.
    Pinned,
    /// The program's own host memory, made known to the driver.
    Registered,
}

/// A range of addresses that the driver knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// The kind of memory.
    pub kind: Kind,
    /// Its first address.
    pub start: usize,
    /// The size that was asked for.
    pub bytes: usize,
    /// An id that no other region of the process has had, even at the same address. Caches rely on that.
    pub id: u64,
    /// The driver's own label, by which [`Memory::release_context`] finds it.
    pub context: u64,
    /// The device memory behind it, for [`Kind::Device`] and [`Kind::Imported`].
    pub buffer: Option<Buffer>,
}

#[derive(Debug)]
struct Entry {
    region: Region,
    /// How many releases remain until the region is freed. Only an import can be opened more than once.
    references: u64,
    reservation: Option<Reservation>,
}

/// The regions of one process.
#[derive(Debug)]
pub struct Memory {
    session: Session,
    access: Access,
    addresses: AddressSpace,
    entries: BTreeMap<usize, Entry>,
    last_id: u64,
}

impl Memory {
    /// Starts with no regions.
    pub fn new(session: Session, access: Access) -> Result<Self> {
        Ok(Self {
            addresses: AddressSpace::new(&session)?,
            session,
            access,
            entries: BTreeMap::new(),
            last_id: 0,
        })
    }

    /// The session that holds the buffers.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Allocates device memory and returns its address.
    pub fn allocate(&mut self, device: u32, bytes: usize, context: u64) -> Result<usize> {
        let buffer = self.session.allocate(device, bytes as u64)?;
        self.place(Kind::Device, buffer, context).or_else(|error| self.session.free(buffer).and(Err(error)))
    }

    /// Allocates [`Kind::Managed`] memory and returns its address.
    pub fn allocate_managed(&mut self, bytes: usize, context: u64) -> Result<usize> {
        self.allocate_on_host(Kind::Managed, bytes, context)
    }

    /// Allocates [`Kind::Pinned`] memory and returns its address.
    pub fn allocate_pinned(&mut self, bytes: usize, context: u64) -> Result<usize> {
        self.allocate_on_host(Kind::Pinned, bytes, context)
    }

    /// Makes a range of the program's own memory known. It must overlap no region.
    pub fn register(&mut self, start: usize, bytes: usize, context: u64) -> Result<()> {
        let end = start.checked_add(bytes).filter(|_| start != 0 && bytes != 0);
        let before_end = self.entries.range(..end.ok_or(Error::InvalidRange)?).next_back();
        if before_end.is_some_and(|(_, entry)| entry.region.start + entry.region.bytes > start) {
            return Err(Error::Occupied);
        }
        self.insert(Kind::Registered, start, bytes, context, None, None);
        Ok(())
    }

    /// Makes the handle of the device buffer that contains `address`.
    pub fn export(&self, address: usize) -> Result<Handle> {
        let buffer = self.find(address).and_then(|region| region.buffer);
        self.session.export(buffer.ok_or(Error::InvalidAddress)?)
    }

    /// Attaches another process's buffer and returns its address here. Importing it again into one
    /// context gives the same address, and takes one more release.
    pub fn import(&mut self, handle: &Handle, context: u64) -> Result<usize> {
        for Entry { region, references, .. } in self.entries.values_mut() {
            if region.buffer.is_some_and(|buffer| self.session.handle_of(buffer) == *handle) {
                if region.kind == Kind::Device {
                    return Err(Error::OwnHandle);
                }
                if region.context == context {
                    *references += 1;
                    return Ok(region.start);
                }
            }
        }
        self.attach(handle, context)
    }

    /// Attaches a buffer at a new address, even if this process has it already.
    pub fn attach(&mut self, handle: &Handle, context: u64) -> Result<usize> {
        let buffer = self.session.attach(handle)?;
        self.place(Kind::Imported, buffer, context)
            .or_else(|error| self.session.detach(buffer).and(Err(error)))
    }

    /// Frees, closes or unregisters the region that begins at `start`.
    pub fn release(&mut self, start: usize) -> Result<()> {
        let entry = self.entries.get_mut(&start).ok_or(Error::InvalidAddress)?;
        if entry.references > 1 {
            entry.references -= 1;
            return Ok(());
        }
        let region = entry.region;
        self.remove(region)
    }

    /// Releases every region of `context`, however often it was imported.
    pub fn release_context(&mut self, context: u64) -> Result<()> {
        let regions = self.entries.values().map(|entry| entry.region);
        let doomed: Vec<_> = regions.filter(|region| region.context == context).collect();
        doomed.into_iter().try_for_each(|region| self.remove(region))
    }

    /// The region that contains `address`.
    pub fn find(&self, address: usize) -> Option<Region> {
        self.at_or_before(address).filter(|region| address - region.start < region.bytes)
    }

    /// The last region that begins at or before `address`.
    pub fn at_or_before(&self, address: usize) -> Option<Region> {
        self.entries.range(..=address).next_back().map(|(_, entry)| entry.region)
    }

    /// Where the bytes of a range really are. An address in no region is taken for host memory; a
    /// range that begins in memory from the driver must end there.
    pub fn span(&self, address: usize, bytes: usize) -> Result<Span> {
        let region = self.find(address).filter(|region| region.kind != Kind::Registered);
        let Some(region) = region else {
            return Span::host(address, bytes);
        };
        let offset = address - region.start;
        if bytes > region.bytes - offset {
            return Err(Error::InvalidRange);
        }
        match region.buffer {
            Some(buffer) => self.session.span(buffer, offset, bytes),
            None => Span::host(address, bytes),
        }
    }

    /// Takes addresses that belong to no region, for a driver that maps buffers itself.
    pub fn reserve(&mut self, bytes: usize) -> Result<Reservation> {
        let taken = self.entries.values().filter_map(|entry| entry.reservation.as_ref());
        self.addresses.reserve(bytes, taken.map(Reservation::range))
    }

    fn allocate_on_host(&mut self, kind: Kind, bytes: usize, context: u64) -> Result<usize> {
        let reservation = self.reserve(bytes)?;
        reservation.back_with_host_memory()?;
        Ok(self.insert(kind, reservation.start(), bytes, context, None, Some(reservation)))
    }

    fn place(&mut self, kind: Kind, buffer: Buffer, context: u64) -> Result<usize> {
        let bytes = buffer.bytes as usize;
        let reservation = self.reserve(bytes)?;
        if self.access == Access::Host {
            reservation.map(0, bytes, &self.session.open(buffer)?)?;
        }
        Ok(self.insert(kind, reservation.start(), bytes, context, Some(buffer), Some(reservation)))
    }

    fn insert(
        &mut self,
        kind: Kind,
        start: usize,
        bytes: usize,
        context: u64,
        buffer: Option<Buffer>,
        reservation: Option<Reservation>,
    ) -> usize {
        self.last_id += 1;
        let id = self.last_id;
        let region = Region { kind, start, bytes, id, context, buffer };
        self.entries.insert(start, Entry { region, references: 1, reservation });
        start
    }

    fn remove(&mut self, region: Region) -> Result<()> {
        match region.buffer {
            Some(buffer) if region.kind == Kind::Imported => self.session.detach(buffer)?,
            Some(buffer) => self.session.free(buffer)?,
            None => {}
        }
        self.entries.remove(&region.start);
        Ok(())
    }
}
