//! One process's view of the devices: what each pointer is.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::Arc;

use crate::{AddressSpace, Buffer, Error, Handle, Physical, Reservation, Result, Session, Span};

/// Their room is taken at the start, so that it never looks like a leak.
const REMEMBERED_RELEASES: usize = 256;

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
    /// Device memory from a pool.
    Pooled,
    /// Device memory that the program has mapped into a range of its own, with [`Memory::map`].
    Mapped,
    /// Memory that moves to whoever uses it. Here it stays on the host.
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
    /// The device memory behind it, unless it is the host's.
    pub buffer: Option<Buffer>,
}

#[derive(Debug)]
pub(crate) struct Entry {
    region: Region,
    /// How many releases remain until the region is freed. Only an import can be opened more than once.
    references: u64,
    physical: Option<Physical>,
    reservation: Option<Arc<Reservation>>,
    pub is_accessible: bool,
}

/// The regions of one process.
#[derive(Debug)]
pub struct Memory {
    session: Arc<Session>,
    access: Access,
    addresses: AddressSpace,
    pub(crate) entries: BTreeMap<usize, Entry>,
    /// The ranges that the program has reserved, and the size that it asked for.
    pub(crate) ranges: BTreeMap<usize, (Reservation, usize)>,
    /// The regions that were released last, oldest first.
    released: VecDeque<Region>,
    last_id: u64,
}

impl Memory {
    /// Starts with no regions.
    pub fn new(session: Session, access: Access) -> Result<Self> {
        Ok(Self {
            addresses: AddressSpace::new(&session)?,
            session: Arc::new(session),
            access,
            entries: BTreeMap::new(),
            ranges: BTreeMap::new(),
            released: VecDeque::with_capacity(REMEMBERED_RELEASES),
            last_id: 0,
        })
    }

    /// The session that holds the buffers.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Allocates device memory and returns its address.
    pub fn allocate(&mut self, device: u32, bytes: usize, context: u64) -> Result<usize> {
        self.place(Kind::Device, self.create(device, bytes)?, bytes, context)
    }

    /// Allocates device memory that has no address yet.
    pub fn create(&self, device: u32, bytes: usize) -> Result<Physical> {
        Ok(Physical::new(&self.session, self.session.allocate(device, bytes as u64)?, false))
    }

    /// Attaches a buffer without giving it an address.
    pub fn claim(&self, handle: &Handle) -> Result<Physical> {
        Ok(Physical::new(&self.session, self.session.attach(handle)?, true))
    }

    /// Like [`Memory::claim`], for the result of [`Session::export_descriptor`].
    pub fn claim_descriptor(&self, descriptor: RawFd) -> Result<Physical> {
        Ok(Physical::new(&self.session, self.session.attach_descriptor(descriptor)?, true))
    }

    /// Makes the first `bytes` of `physical` a region, and returns its address.
    pub fn place(&mut self, kind: Kind, physical: Physical, bytes: usize, context: u64) -> Result<usize> {
        let reservation = self.reserve(bytes, 0)?;
        if self.access == Access::Host {
            reservation.map(0, bytes, &self.session.open(physical.buffer())?)?;
        }
        Ok(self.insert(kind, reservation.start(), bytes, context, Some(physical), Some(reservation)))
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
        if self.has_region_in(start..end.ok_or(Error::InvalidRange)?) {
            return Err(Error::Occupied);
        }
        self.insert(Kind::Registered, start, bytes, context, None, None);
        Ok(())
    }

    /// Makes the handle of the device buffer that contains `address`, which must be of [`Kind::Device`].
    pub fn export(&self, address: usize) -> Result<Handle> {
        let buffer =
            self.find(address).filter(|region| region.kind == Kind::Device).and_then(|region| region.buffer);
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
        let physical = self.claim(handle)?;
        let bytes = physical.buffer().bytes as usize;
        self.place(Kind::Imported, physical, bytes, context)
    }

    /// Frees, closes, unmaps or unregisters the region that begins at `start`.
    pub fn release(&mut self, start: usize) -> Result<()> {
        let entry = self.entries.get_mut(&start).ok_or(Error::InvalidAddress)?;
        entry.references -= 1;
        if entry.references == 0 {
            if self.released.len() == REMEMBERED_RELEASES {
                self.released.pop_front();
            }
            self.released.push_back(entry.region);
            self.entries.remove(&start);
        }
        Ok(())
    }

    /// Releases every region of `context`, however often it was imported.
    pub fn release_context(&mut self, context: u64) {
        self.entries.retain(|_, entry| entry.region.context != context);
    }

    /// The region that contains `address`.
    pub fn find(&self, address: usize) -> Option<Region> {
        self.entry_of(address).map(|entry| entry.region)
    }

    /// The region that held `address` last, if it was released lately.
    pub fn released_at(&self, address: usize) -> Option<Region> {
        self.released.iter().rev().find(|region| address.wrapping_sub(region.start) < region.bytes).copied()
    }

    /// The last region that begins at or before `address`.
    pub fn at_or_before(&self, address: usize) -> Option<Region> {
        self.entries.range(..=address).next_back().map(|(_, entry)| entry.region)
    }

    /// Where the bytes of a range really are. An address that is in no region and is not reserved is taken for host
    /// memory; a range that begins in memory from the driver must end there.
    pub fn span(&self, address: usize, bytes: usize) -> Result<Span> {
        let Some(entry) = self.entry_of(address).filter(|entry| entry.region.kind != Kind::Registered) else {
            return if self.range_of(address).is_some() {
                Err(Error::InvalidAddress)
            } else {
                Span::host(address, bytes)
            };
        };
        let offset = address - entry.region.start;
        if bytes > entry.region.bytes - offset {
            return Err(Error::InvalidRange);
        }
        match (&entry.physical, &entry.reservation) {
            (Some(physical), _) if entry.is_accessible => physical.span(offset, bytes),
            (None, Some(host_memory)) => Ok(Span::host(address, bytes)?.keeping(host_memory.clone())),
            _ => Err(Error::InvalidAddress),
        }
    }

    fn entry_of(&self, address: usize) -> Option<&Entry> {
        let (_, entry) = self.entries.range(..=address).next_back()?;
        (address - entry.region.start < entry.region.bytes).then_some(entry)
    }

    pub(crate) fn has_region_in(&self, range: Range<usize>) -> bool {
        let before_end = self.entries.range(..range.end).next_back();
        before_end.is_some_and(|(start, entry)| start + entry.region.bytes > range.start)
    }

    pub(crate) fn reserve(&mut self, bytes: usize, alignment: usize) -> Result<Reservation> {
        let taken = self.entries.values().filter_map(|entry| entry.reservation.as_deref());
        self.addresses.reserve(bytes, alignment, taken.map(Reservation::range))
    }

    fn allocate_on_host(&mut self, kind: Kind, bytes: usize, context: u64) -> Result<usize> {
        let reservation = self.reserve(bytes, 0)?;
        reservation.back_with_host_memory()?;
        Ok(self.insert(kind, reservation.start(), bytes, context, None, Some(reservation)))
    }

    pub(crate) fn insert(
        &mut self,
        kind: Kind,
        start: usize,
        bytes: usize,
        context: u64,
        physical: Option<Physical>,
        reservation: Option<Reservation>,
    ) -> usize {
        self.last_id += 1;
        let buffer = physical.as_ref().map(Physical::buffer);
        let region = Region { kind, start, bytes, id: self.last_id, context, buffer };
        let reservation = reservation.map(Arc::new);
        self.entries
            .insert(start, Entry { region, references: 1, physical, reservation, is_accessible: true });
        start
    }
}
