//! Copying and filling a range that may lie in several mappings.

use std::sync::Arc;

use crate::reservation::{is_all_mapped, page_size};
use crate::{Error, Reservation, Result, Span};

/// The consecutive parts of a range, from [`Memory::spans`](crate::Memory::spans).
#[derive(Debug)]
pub struct Spans(pub(crate) Vec<Span>);

impl Spans {
    /// Copies pageable memory to memory that the result owns, so that the program may reuse its own.
    ///
    /// # Safety
    /// If the range is mapped, it must be valid for reading.
    pub unsafe fn staged(address: usize, bytes: usize) -> Result<Self> {
        let (source, offset_in_page) = (Span::host(address, bytes)?, address % page_size());
        if !is_all_mapped(address - offset_in_page, offset_in_page + bytes) {
            return Err(Error::InvalidAddress);
        }
        let memory = Reservation::host_memory(bytes)?;
        let staged = Span::host(memory.start(), bytes)?.keeping(Arc::new(memory));
        // SAFETY: the new memory is ours, and the caller vouches for the rest.
        unsafe { staged.copy_from(&source) }.map(|()| Self(vec![staged]))
    }

    /// Copies `source`, which must be of the same size, here.
    ///
    /// # Safety
    /// Host memory must be valid for this read or write.
    pub unsafe fn copy_from(&self, source: &Self) -> Result<()> {
        for (to_offset, to) in self.with_offsets() {
            for (from_offset, from) in source.with_offsets() {
                let start = to_offset.max(from_offset);
                let end = (to_offset + to.bytes()).min(from_offset + from.bytes());
                if start < end {
                    let (to, from) = (
                        to.part(start - to_offset, end - start),
                        from.part(start - from_offset, end - start),
                    );
                    // SAFETY: the caller vouches for both.
                    unsafe { to.copy_from(&from) }?;
                }
            }
        }
        Ok(())
    }

    /// Repeats `pattern` over the range, whose start and size must be multiples of the pattern's size.
    ///
    /// # Safety
    /// Host memory must be valid for writing.
    pub unsafe fn fill(&self, pattern: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for each.
        self.0.iter().try_for_each(|span| unsafe { span.fill(pattern) })
    }

    fn with_offsets(&self) -> impl Iterator<Item = (usize, &Span)> {
        self.0.iter().scan(0, |offset, span| Some((std::mem::replace(offset, *offset + span.bytes()), span)))
    }
}
