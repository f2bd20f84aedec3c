//! The file that says who holds which buffer.
//!
//! It is a header and then one row per hold. A change is one write of one row, which lies within a
//! page, so a process that is killed has either made it or not. Nothing else is stored about a
//! buffer: it exists while a living process has a row for it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::charge;
use crate::error::AtPath;
use crate::folder::Folder;
use crate::{Buffer, Error, Result, lock};

const WORDS: usize = 16;
pub(crate) const ROW_BYTES: usize = WORDS * 8;
type Row = [u64; WORDS];

/// The byte whose lock guards the table. Session `n` shows that it is alive by locking byte `n`.
const GUARD: u64 = 0;
const NO_RANK: u64 = u64::MAX;

/// A process that has joined the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Member {
    pub rank: Option<u32>,
    pub session: u64,
    /// The process id. It is only reported, never used to find the process, since it may be from another PID
    /// namespace.
    pub pid: u32,
}

/// One process's claim on one buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hold {
    pub buffer: Buffer,
    pub holder: Member,
    pub owner: Member,
    pub imported: bool,
    /// The byte that is locked while the claim lasts. It is the holder's session in the table, or the number of an
    /// exported descriptor in the buffer's contents.
    pub liveness: u64,
    /// The number of the [`CountedHandle`](crate::CountedHandle) to which the row is a reference, if it is one.
    pub handle: Option<u64>,
}

impl Member {
    fn encode(self) -> [u64; 3] {
        [self.session, self.pid.into(), self.rank.map_or(NO_RANK, u64::from)]
    }

    fn decode(words: &[u64]) -> Self {
        Self { session: words[0], pid: words[1] as u32, rank: words[2].try_into().ok() }
    }
}

impl Hold {
    pub fn is_descriptor(&self) -> bool {
        self.liveness != self.holder.session
    }

    fn encode(&self) -> Row {
        let Buffer { id, device, bytes } = self.buffer;
        let mut row = Row::default();
        row[..4].copy_from_slice(&[id, device.into(), bytes, self.imported.into()]);
        row[4..7].copy_from_slice(&self.holder.encode());
        row[7..10].copy_from_slice(&self.owner.encode());
        row[10] = self.liveness;
        row[11] = self.handle.unwrap_or(0);
        row
    }

    fn decode(row: Row) -> Option<Self> {
        (row[0] != 0).then(|| Self {
            buffer: Buffer { id: row[0], device: row[1] as u32, bytes: row[2] },
            imported: row[3] != 0,
            holder: Member::decode(&row[4..7]),
            owner: Member::decode(&row[7..10]),
            // Ledgers from before descriptors could be exported have 0 here.
            liveness: if row[10] == 0 { row[4] } else { row[10] },
            handle: (row[11] != 0).then_some(row[11]),
        })
    }
}

/// How often things have happened in a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counters {
    /// Device buffers allocated.
    pub allocations: u64,
    /// IPC handles given out.
    pub ipc_exports: u64,
    /// IPC handles opened. With none, a job has not used the IPC path.
    pub ipc_attaches: u64,
}

/// The first row: numbers that only rise.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Header {
    pub sessions: u64,
    pub counters: Counters,
}

impl Header {
    fn encode(&self) -> Row {
        let counters = self.counters;
        let mut row = Row::default();
        row[..4].copy_from_slice(&[
            self.sessions,
            counters.allocations,
            counters.ipc_exports,
            counters.ipc_attaches,
        ]);
        row
    }

    fn decode(row: Row) -> Self {
        Self {
            sessions: row[0],
            counters: Counters { allocations: row[1], ipc_exports: row[2], ipc_attaches: row[3] },
        }
    }
}

/// The table, locked against every other process, with the rows of dead processes removed.
pub(crate) struct Table<'a> {
    folder: &'a Folder,
    path: PathBuf,
    file: File,
    header: Header,
    rows: Vec<Option<Hold>>,
    alive: BTreeMap<u64, bool>,
}

impl<'a> Table<'a> {
    pub fn lock(folder: &'a Folder) -> Result<Self> {
        let (path, file) = folder.open_table()?;
        lock::acquire(&file, GUARD).at(&path)?;
        let mut table =
            Self { folder, path, file, header: Header::default(), rows: Vec::new(), alive: BTreeMap::new() };
        table.read()?;
        table.remove_dead()?;
        Ok(table)
    }

    fn read(&mut self) -> Result<()> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes).at(&self.path)?;
        let (rows, rest) = bytes.as_chunks::<ROW_BYTES>();
        let (Some((header, holds)), []) = (rows.split_first(), rest) else {
            return Err(Error::Format { path: self.path.clone(), reason: "it is truncated".into() });
        };
        let words = |row: &[u8; ROW_BYTES]| -> Row {
            let (words, _) = row.as_chunks();
            std::array::from_fn(|index| u64::from_le_bytes(words[index]))
        };
        self.header = Header::decode(words(header));
        self.rows = holds.iter().map(words).map(Hold::decode).collect();
        Ok(())
    }

    fn write(&self, line: usize, row: Row) -> Result<()> {
        let bytes = row.map(u64::to_le_bytes);
        self.file.write_all_at(bytes.as_flattened(), (line * ROW_BYTES) as u64).at(&self.path)
    }

    fn remove_dead(&mut self) -> Result<()> {
        for index in 0..self.rows.len() {
            let Some(hold) = self.rows[index] else { continue };
            if !(if hold.is_descriptor() { self.is_open(&hold)? } else { self.is_alive(hold.liveness)? }) {
                self.remove_row(index)?;
            }
        }
        Ok(())
    }

    /// Whether some process still has a copy of an exported descriptor.
    fn is_open(&self, descriptor: &Hold) -> Result<bool> {
        let path = self.folder.contents(descriptor.buffer.id);
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            file => file.and_then(|file| lock::is_taken(&file, descriptor.liveness)).at(&path),
        }
    }

    /// Asks the kernel once per session, so that one look at the table gives one answer.
    pub fn is_alive(&mut self, session: u64) -> Result<bool> {
        if let Some(&alive) = self.alive.get(&session) {
            return Ok(alive);
        }
        let alive = lock::is_taken(&self.file, session).at(&self.path)?;
        self.alive.insert(session, alive);
        Ok(alive)
    }

    pub fn header(&self) -> Header {
        self.header
    }

    pub fn update_header(&mut self, change: impl FnOnce(&mut Header)) -> Result<Header> {
        change(&mut self.header);
        self.write(0, self.header.encode())?;
        Ok(self.header)
    }

    pub fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.rows.iter().flatten()
    }

    /// The bytes in use on `device`. A buffer counts once, however many hold it.
    pub fn used(&self, device: u32) -> u64 {
        let mut buffers: Vec<_> = self
            .holds()
            .filter(|hold| hold.buffer.device == device)
            .map(|hold| (hold.buffer.id, hold.buffer.bytes))
            .collect();
        buffers.sort_unstable();
        buffers.dedup();
        let charges = buffers.iter().map(|&(_, bytes)| charge(bytes));
        charges.fold(0, u64::saturating_add)
    }

    pub fn insert(&mut self, hold: Hold) -> Result<()> {
        let index = self.rows.iter().position(Option::is_none).unwrap_or_else(|| {
            self.rows.push(None);
            self.rows.len() - 1
        });
        self.write(index + 1, hold.encode())?;
        self.rows[index] = Some(hold);
        Ok(())
    }

    /// Removes the first hold that is `wanted`.
    pub fn remove(&mut self, wanted: impl Fn(&Hold) -> bool) -> Result<()> {
        let index = self.rows.iter().position(|row| row.as_ref().is_some_and(&wanted));
        self.remove_row(index.ok_or(Error::InvalidAddress)?)
    }

    fn remove_row(&mut self, index: usize) -> Result<()> {
        let Some(Hold { buffer, .. }) = self.rows[index].take() else {
            return Ok(());
        };
        // Remove the contents first. If we die in between, the remaining row makes the next process finish the job.
        if !self.holds().any(|hold| hold.buffer.id == buffer.id) {
            for path in [self.folder.label(buffer.id), self.folder.contents(buffer.id)] {
                match fs::remove_file(&path) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    removed => removed.at(&path)?,
                }
            }
        }
        self.write(index + 1, Row::default())
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        // Closing is not enough if another thread has forked meanwhile: the child shares the lock.
        let _ = lock::release(&self.file, GUARD);
    }
}
