//! One process's use of the devices: buffers, without addresses.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;

use crate::config::charge;
use crate::error::AtPath;
use crate::folder::open_existing;
use crate::table::{Hold, Member, Table};
use crate::{Buffer, Error, Ledger, RANK_VARIABLE, Reservation, Result, Span, lock};

/// Names a buffer to other processes. It stays the same for one buffer and differs between
/// buffers, which IPC caches rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle {
    pub(crate) ledger: u64,
    /// The id of its buffer, or the number of a [`CountedHandle`](crate::CountedHandle).
    pub(crate) number: u64,
}

impl Handle {
    /// The size of an encoded handle. It fits into every vendor's.
    pub const BYTES: usize = 16;

    /// The form in which a handle travels.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        (u128::from(self.ledger) << 64 | u128::from(self.number)).to_le_bytes()
    }

    /// The reverse of [`Handle::to_bytes`]. Whether the bytes are a handle shows on attaching.
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let number = u128::from_le_bytes(bytes);
        Self { ledger: (number >> 64) as u64, number: number as u64 }
    }
}

/// The rank in [`RANK_VARIABLE`], if that is set.
pub fn rank_from_env() -> Result<Option<u32>> {
    let rank = std::env::var_os(RANK_VARIABLE).map(|rank| {
        let number = rank.to_str().and_then(|rank| rank.parse().ok());
        number.ok_or_else(|| Error::Config(format!("{RANK_VARIABLE} is {rank:?}, not a rank")))
    });
    rank.transpose()
}

/// A process's membership of a ledger. All that it holds is released when it is dropped or the
/// process ends, however that happens.
#[derive(Debug)]
pub struct Session {
    ledger: Ledger,
    member: Member,
    _liveness_lock: (Reservation, Option<File>),
}

impl Session {
    /// Joins the ledger that the environment names, if any, as the rank in [`RANK_VARIABLE`].
    pub fn from_env() -> Result<Option<Self>> {
        let Some(ledger) = Ledger::from_env()? else {
            return Ok(None);
        };
        Self::join(&ledger, rank_from_env()?).map(Some)
    }

    /// Starts to use the devices of `ledger`, as `rank` if the process is one.
    pub fn join(ledger: &Ledger, rank: Option<u32>) -> Result<Self> {
        let mut table = Table::lock(&ledger.folder)?;
        let session = table.update_header(|header| header.sessions += 1)?.sessions;
        let locked = || {
            let (path, file) = ledger.folder.open_table()?;
            lock::acquire(&file, session).at(&path).map(|()| file)
        };
        let mapping = lock::keep(locked()?)?;
        // On overlayfs a mapping keeps no locks. A descriptor does, but a forked child shares it.
        let descriptor = if table.is_alive(session)? { None } else { Some(locked()?) };
        drop(table);
        let pid = std::process::id();
        Ok(Self {
            ledger: ledger.clone(),
            member: Member { rank, session, pid },
            _liveness_lock: (mapping, descriptor),
        })
    }

    /// The ledger that this session belongs to.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// The session's number within its ledger, from 1.
    pub fn number(&self) -> u64 {
        self.member.session
    }

    /// A number that the ledger has not given out before. It is never 0.
    pub fn unique_number(&self) -> Result<u64> {
        Ok(Table::lock(&self.ledger.folder)?.update_header(|header| header.sessions += 1)?.sessions)
    }

    /// The rank of the process, if it is one.
    pub fn rank(&self) -> Option<u32> {
        self.member.rank
    }

    /// Takes `bytes` from `device`. They read as zero and cost the host nothing until written.
    pub fn allocate(&self, device: u32, bytes: u64) -> Result<Buffer> {
        self.ledger.check_device(device)?;
        if bytes == 0 {
            return Err(Error::InvalidRange);
        }
        let mut table = Table::lock(&self.ledger.folder)?;
        let free = self.ledger.config().capacity.saturating_sub(table.used(device));
        if charge(bytes) > free {
            return Err(Error::OutOfMemory { device, requested: bytes, free });
        }
        let header = table.update_header(|header| header.counters.allocations += 1)?;
        self.create(&mut table, Buffer { id: header.counters.allocations, device, bytes })
    }

    /// Makes a buffer of host memory, which [`Session::free`] gives up like any other.
    pub fn allocate_on_host(&self, bytes: u64) -> Result<Buffer> {
        // The ids of device buffers are their count, which never gets as far as this bit.
        let id = 1 << 63 | self.unique_number()?;
        self.create(&mut Table::lock(&self.ledger.folder)?, Buffer { id, device: Buffer::HOST, bytes })
    }

    fn create(&self, table: &mut Table, buffer: Buffer) -> Result<Buffer> {
        let Buffer { id, bytes, .. } = buffer;
        // Insert the row first, so that a process that dies here leaves no unreferenced file.
        table.insert(Hold {
            buffer,
            holder: self.member,
            owner: self.member,
            imported: false,
            liveness: self.number(),
            handle: None,
        })?;
        let path = self.ledger.folder.contents(id);
        if let Err(error) = File::create(&path).and_then(|file| file.set_len(bytes)) {
            table.remove(|hold| hold.buffer.id == id)?;
            return Err(error).at(&path);
        }
        Ok(buffer)
    }

    /// Gives up a buffer of our own. Its memory stays in use until nobody has it attached.
    pub fn free(&self, buffer: Buffer) -> Result<()> {
        Table::lock(&self.ledger.folder)?.remove(|hold| self.has(hold, buffer) && !hold.imported)
    }

    /// Makes the handle by which others attach a buffer of our own.
    pub fn export(&self, buffer: Buffer) -> Result<Handle> {
        let mut table = Table::lock(&self.ledger.folder)?;
        if !table.holds().any(|hold| self.has(hold, buffer) && !hold.imported) {
            return Err(Error::InvalidAddress);
        }
        table.update_header(|header| header.counters.ipc_exports += 1)?;
        Ok(self.handle_of(buffer))
    }

    /// Keeps a buffer alive until [`Session::detach`], whatever becomes of its owner. The owner
    /// must still have it now.
    pub fn attach(&self, handle: &Handle) -> Result<Buffer> {
        if handle.ledger != self.ledger.identity() {
            return Err(Error::InvalidHandle);
        }
        self.attach_where(|hold| hold.buffer.id == handle.number && !hold.imported)
    }

    /// Makes a descriptor that keeps a buffer alive until its last copy is closed, in whichever process.
    ///
    /// It is the buffer's contents, with a lock of its own. So it has the buffer's size and can be mapped, as a dma-buf.
    pub fn export_descriptor(&self, buffer: Buffer) -> Result<OwnedFd> {
        let mut table = Table::lock(&self.ledger.folder)?;
        let own = *table.holds().find(|hold| self.has(hold, buffer)).ok_or(Error::InvalidAddress)?;
        let header = table.update_header(|header| {
            header.sessions += 1;
            header.counters.ipc_exports += 1;
        })?;
        let (liveness, file) = (header.sessions, self.open(buffer)?);
        lock::acquire_for_reading(&file, liveness).at(&self.ledger.folder.contents(buffer.id))?;
        table.insert(Hold { imported: true, liveness, ..own })?;
        Ok(file.into())
    }

    /// Like [`Session::attach`], for the result of [`Session::export_descriptor`]. The descriptor stays the caller's.
    pub fn attach_descriptor(&self, descriptor: RawFd) -> Result<Buffer> {
        let buffer = self.find_descriptor(descriptor)?;
        self.attach_where(|hold| hold.buffer == buffer)
    }

    /// The buffer of a descriptor from [`Session::export_descriptor`], which stays the caller's.
    pub fn find_descriptor(&self, descriptor: RawFd) -> Result<Buffer> {
        // SAFETY: the kernel checks the number.
        let copy = unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) };
        // SAFETY: a new descriptor is nobody else's.
        let file = (copy >= 0).then(|| unsafe { File::from_raw_fd(copy) }).ok_or(Error::InvalidHandle)?;
        let identity = |metadata: io::Result<Metadata>| metadata.ok().map(|it| (it.dev(), it.ino()));
        let wanted = Some(identity(file.metadata()).ok_or(Error::InvalidHandle)?);
        let table = Table::lock(&self.ledger.folder)?;
        let mut exported = table.holds().filter(|hold| hold.is_descriptor()).map(|hold| hold.buffer);
        let found = exported.find(|it| identity(self.ledger.folder.contents(it.id).metadata()) == wanted);
        found.ok_or(Error::InvalidHandle)
    }

    /// Keeps a buffer that anyone holds, until [`Session::detach`]. It counts as an IPC attach only if the buffer is
    /// new to this process, so a runtime that imports its own buffers does not seem to have used IPC.
    pub fn keep(&self, buffer: Buffer) -> Result<()> {
        let mut table = Table::lock(&self.ledger.folder)?;
        let found = *table.holds().find(|hold| hold.buffer == buffer).ok_or(Error::StaleHandle)?;
        if found.owner != self.member && !table.holds().any(|hold| self.has(hold, buffer)) {
            table.update_header(|header| header.counters.ipc_attaches += 1)?;
        }
        table.insert(self.import_of(found))
    }

    fn attach_where(&self, wanted: impl Fn(&Hold) -> bool) -> Result<Buffer> {
        let mut table = Table::lock(&self.ledger.folder)?;
        let found = *table.holds().find(|hold| wanted(hold)).ok_or(Error::StaleHandle)?;
        table.insert(self.import_of(found))?;
        table.update_header(|header| header.counters.ipc_attaches += 1)?;
        Ok(found.buffer)
    }

    /// Undoes one [`Session::attach`].
    pub fn detach(&self, buffer: Buffer) -> Result<()> {
        Table::lock(&self.ledger.folder)?.remove(|hold| self.has(hold, buffer) && hold.imported)
    }

    /// Opens the file that holds a buffer's bytes, for [`Reservation::map`].
    pub fn open(&self, buffer: Buffer) -> Result<File> {
        open_existing(&self.ledger.folder.contents(buffer.id))
    }

    /// Opens a file, at first empty, in which a driver describes a buffer to other processes. It lasts as the buffer does.
    pub fn open_label(&self, buffer: Buffer) -> Result<File> {
        let path = self.ledger.folder.label(buffer.id);
        File::options().read(true).write(true).create(true).truncate(false).open(&path).at(&path)
    }

    /// A part of a buffer, to copy or fill.
    pub fn span(&self, buffer: Buffer, offset: usize, bytes: usize) -> Result<Span> {
        if offset.checked_add(bytes).is_none_or(|end| end as u64 > buffer.bytes) {
            return Err(Error::InvalidRange);
        }
        Ok(Span::device(self.ledger.folder.contents(buffer.id), offset, bytes))
    }

    pub(crate) fn handle_of(&self, buffer: Buffer) -> Handle {
        Handle { ledger: self.ledger.identity(), number: buffer.id }
    }

    /// The row by which this process holds the buffer of another row.
    pub(crate) fn import_of(&self, other: Hold) -> Hold {
        Hold { holder: self.member, imported: true, liveness: self.number(), handle: None, ..other }
    }

    fn has(&self, hold: &Hold, buffer: Buffer) -> bool {
        hold.liveness == self.number() && hold.buffer == buffer && hold.handle.is_none()
    }
}
