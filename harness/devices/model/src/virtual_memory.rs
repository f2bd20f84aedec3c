//! Virtual memory: the program reserves addresses, creates physical memory and maps one to the other.

use std::ops::Range;

use crate::config::LARGE_PAGE;
use crate::{Error, Kind, Memory, Physical, Reservation, Result, Spans};

/// Physical memory is mapped in multiples of this, at addresses that are multiples of it.
pub const GRANULARITY: usize = LARGE_PAGE as usize;

impl Memory {
    /// Reserves addresses for [`Memory::map`], and returns the first. `alignment` is a power of two, or 0.
    pub fn reserve_range(&mut self, bytes: usize, alignment: usize) -> Result<usize> {
        let reservation = self.reserve(bytes, alignment.max(GRANULARITY))?;
        Ok(self.keep_range(reservation, bytes))
    }

    /// Reserves exactly these addresses.
    pub fn reserve_range_at(&mut self, start: usize, bytes: usize) -> Result<usize> {
        if !start.is_multiple_of(GRANULARITY) {
            return Err(Error::InvalidAddress);
        }
        Ok(self.keep_range(Reservation::at(start, bytes)?, bytes))
    }

    /// Gives back the range that begins at `start`, and with it whatever is mapped there.
    pub fn free_range(&mut self, start: usize) -> Result<()> {
        let (_, bytes) = self.ranges.remove(&start).ok_or(Error::InvalidAddress)?;
        self.entries.retain(|mapped, _| !(start..start + bytes).contains(mapped));
        Ok(())
    }

    /// The reserved range that contains `address`.
    pub fn range_of(&self, address: usize) -> Option<Range<usize>> {
        let (&start, (_, bytes)) = self.ranges.range(..=address).next_back()?;
        Some(start..start + bytes).filter(|range| range.contains(&address))
    }

    /// Makes the first `bytes` of `physical` a region of [`Kind::Mapped`], which [`Memory::release`] unmaps.
    pub fn map(&mut self, start: usize, bytes: usize, physical: Physical, context: u64) -> Result<()> {
        let range = self.range_of(start).ok_or(Error::InvalidAddress)?;
        let room = (range.end - start).min(physical.buffer().bytes as usize);
        if !(start | bytes).is_multiple_of(GRANULARITY) || !(1..=room).contains(&bytes) {
            return Err(Error::InvalidRange);
        }
        if self.has_region_in(start..start + bytes) {
            return Err(Error::Occupied);
        }
        self.insert(Kind::Mapped, start, bytes, context, Some(physical), None);
        Ok(())
    }

    /// Sets whether copies and kernels can reach the region that begins at `start`. At first they can.
    pub fn set_accessible(&mut self, start: usize, is_accessible: bool) -> Result<()> {
        self.entries.get_mut(&start).ok_or(Error::InvalidAddress)?.is_accessible = is_accessible;
        Ok(())
    }

    /// Like [`Memory::span`], but a range that begins in a mapping may go on in those that follow it with no gap.
    pub fn spans(&self, mut address: usize, mut bytes: usize) -> Result<Spans> {
        let mapping_at = |address| self.find(address).filter(|region| region.kind == Kind::Mapped);
        let mut spans = Vec::new();
        while let Some(mapping) = mapping_at(address) {
            let end = mapping.start + mapping.bytes;
            if bytes <= end - address || mapping_at(end).is_none() {
                break;
            }
            spans.push(self.span(address, end - address)?);
            (address, bytes) = (end, bytes - (end - address));
        }
        spans.push(self.span(address, bytes)?);
        Ok(Spans(spans))
    }

    fn keep_range(&mut self, reservation: Reservation, bytes: usize) -> usize {
        let start = reservation.start();
        self.ranges.insert(start, (reservation, bytes));
        start
    }
}
