//! Choosing the addresses of device buffers.

use std::io;
use std::ops::Range;

use crate::config::{LARGE_PAGE, is_large};
use crate::reservation::{is_all_mapped, page_size};
use crate::{AddressPolicy, Error, Reservation, Result, Session};

/// Chooses addresses by the ledger's [`AddressPolicy`].
///
/// Only ranges in use are mapped, so a program can occupy one that it has freed, and the next buffer
/// then goes elsewhere. They lie far from where the kernel puts the host's mappings.
#[derive(Debug)]
pub struct AddressSpace {
    policy: AddressPolicy,
    /// Under [`AddressPolicy::Fresh`] its start moves past each range that is given out.
    window: Range<usize>,
}

impl AddressSpace {
    /// The address space of the process that has joined as `session`.
    pub fn new(session: &Session) -> Result<Self> {
        // The address space is 39 to 48 bits wide, and a mapping of the kernel's choice shows which.
        // valgrind chooses low addresses, and has room for the program up to 2^36.
        let top = Reservation::any_page()?.start().next_power_of_two().max(1 << 36);
        // Ranks get different addresses, so that a peer's raw pointer is not valid by chance.
        let stagger = (session.number() % 64) as usize * (top >> 12);
        Ok(Self { policy: session.ledger().config().addresses, window: top / 4 + stagger..top / 2 })
    }

    /// Reserves `bytes` where nothing is mapped, aligned at least as asked. `taken` lists ranges known to be in use,
    /// in rising order; it only saves asking the kernel about them.
    pub fn reserve(
        &mut self,
        bytes: usize,
        alignment: usize,
        taken: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<Reservation> {
        let exhausted = || Error::Map(io::ErrorKind::OutOfMemory.into());
        let page = if is_large(bytes as u64) { LARGE_PAGE as usize } else { page_size() };
        let bytes = bytes.checked_next_multiple_of(page).ok_or_else(exhausted)?;
        let alignment = alignment.max(page);
        let mut taken = taken.into_iter().peekable();
        let mut start = self.window.start;
        loop {
            start = start.next_multiple_of(alignment);
            let end = start.checked_add(bytes).filter(|&end| end <= self.window.end);
            let end = end.ok_or_else(exhausted)?;
            if let Some(range) = taken.next_if(|range| range.start < end) {
                start = start.max(range.end);
                continue;
            }
            match Reservation::at(start, bytes) {
                Ok(reservation) => {
                    if self.policy == AddressPolicy::Fresh {
                        // The gap makes a kernel that runs past a buffer fail, instead of reaching the next.
                        self.window.start = end + page_size();
                    }
                    return Ok(reservation);
                }
                Err(Error::Occupied) => {
                    // Doubling gets past a foreign mapping of terabytes in a few calls.
                    let mut step = page;
                    while is_all_mapped(start, step * 2) {
                        step *= 2;
                    }
                    start += step;
                }
                Err(error) => return Err(error),
            }
        }
    }
}
