//! An IPC handle with a reference count of its own, as AMD's kernel driver has them.

use std::sync::Arc;

use crate::ffi::complain;
use crate::table::{Hold, Table};
use crate::{Buffer, Error, Handle, Result, Session};

/// Keeps the numbers of these handles apart from the ids of buffers, which other handles have.
const FIRST_NUMBER: u64 = 1 << 62;

/// One reference to an IPC handle. The handle can be opened while any process has such a reference, and no longer,
/// even if its buffer lives on.
#[derive(Debug)]
pub struct CountedHandle {
    session: Arc<Session>,
    buffer: Buffer,
    number: u64,
}

impl CountedHandle {
    /// Makes a new handle for a buffer that is still held.
    pub fn create(session: &Arc<Session>, buffer: Buffer) -> Result<Self> {
        let number = FIRST_NUMBER + session.unique_number()?;
        Self::refer(session, number, |hold| hold.buffer == buffer)
    }

    /// Takes another reference to a handle from [`CountedHandle::export`].
    pub fn open(session: &Arc<Session>, handle: &Handle) -> Result<Self> {
        if handle.ledger != session.ledger().identity() {
            return Err(Error::InvalidHandle);
        }
        Self::refer(session, handle.number, |hold| hold.handle == Some(handle.number))
    }

    fn refer(session: &Arc<Session>, number: u64, wanted: impl Fn(&Hold) -> bool) -> Result<Self> {
        let mut table = Table::lock(&session.ledger().folder)?;
        let found = *table.holds().find(|hold| wanted(hold)).ok_or(Error::StaleHandle)?;
        table.insert(Hold { handle: Some(number), ..session.import_of(found) })?;
        Ok(Self { session: Arc::clone(session), buffer: found.buffer, number })
    }

    /// The handle, for other processes. Each call counts as an IPC export.
    pub fn export(&self) -> Result<Handle> {
        let ledger = self.session.ledger();
        Table::lock(&ledger.folder)?.update_header(|header| header.counters.ipc_exports += 1)?;
        Ok(Handle { ledger: ledger.identity(), number: self.number })
    }

    /// The buffer that the handle names.
    pub fn buffer(&self) -> Buffer {
        self.buffer
    }
}

impl Drop for CountedHandle {
    fn drop(&mut self) {
        let is_ours =
            |hold: &Hold| hold.liveness == self.session.number() && hold.handle == Some(self.number);
        let removed = Table::lock(&self.session.ledger().folder).and_then(|mut table| table.remove(is_ours));
        removed.unwrap_or_else(|error| complain(&error));
    }
}
