//! A guarded buffer of ours that goes to the stack in place of the program's.

use std::os::fd::AsRawFd;

use memmap2::{MmapMut, MmapOptions};
use rankle_protocol::guard;

/// Past the longer of the two lengths, because a stack that ignores ours writes the program's.
const GUARD: usize = 64 << 10;

/// The bytes that a buffer argument stands for, counted from its address.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: isize,
    pub length: usize,
}

pub struct Substitute {
    memory: MmapMut,
    /// What the stack was told.
    span: Span,
    original: usize,
    /// The program's bytes as they were, if the call may write.
    before: Option<Vec<u8>>,
}

impl Substitute {
    /// Stands in for the program's `old` span at `address`, for a call that is told `new`.
    ///
    /// # Safety
    /// The old span is the program's until [`Substitute::finish`], or is no host memory at all.
    pub unsafe fn new(address: usize, old: Span, new: Span, written: bool) -> Result<Self, String> {
        let (original, shared) = (address.wrapping_add_signed(old.start), old.length.min(new.length));
        if shared > 0 && (address == 0 || !is_readable(original)) {
            return Err("it is not one block of host memory".into());
        }
        let length = old.length.max(new.length).saturating_add(GUARD);
        let mut memory =
            MmapOptions::new().len(length).no_reserve_swap().map_anon().map_err(|error| error.to_string())?;
        if shared > 0 {
            // SAFETY: the caller vouches for the span, and it is host memory.
            memory[..shared]
                .copy_from_slice(unsafe { std::slice::from_raw_parts(original as *const u8, shared) });
        }
        guard::fill(&mut memory[new.length..]);
        let before = written.then(|| memory[..shared].to_vec());
        Ok(Self { memory, span: new, original, before })
    }

    /// What to pass to the stack.
    pub fn address(&self) -> usize {
        (self.memory.as_ptr() as usize).wrapping_add_signed(-self.span.start)
    }

    /// Hands the program what arrived, and describes any write past the end.
    pub fn finish(&self) -> Option<String> {
        // Only what changed, because the holes of a datatype may be in other use.
        for (offset, (was, is)) in self.before.iter().flatten().zip(self.memory.iter()).enumerate() {
            if was != is {
                // SAFETY: the offset is within the span that `new` was promised.
                unsafe { *((self.original + offset) as *mut u8) = *is };
            }
        }
        let damage = guard::damage(&self.memory[self.span.length..])?;
        Some(format!("wrote {} bytes past the end of a buffer of {} bytes", damage.end, self.span.length))
    }
}

/// Asks the kernel, which answers with an error where reading would be a fault: device memory.
fn is_readable(address: usize) -> bool {
    std::io::pipe().is_ok_and(|(_reader, writer)| {
        // SAFETY: the kernel checks the address.
        let written = unsafe { libc::write(writer.as_raw_fd(), address as *const _, 1) };
        written == 1
    })
}
