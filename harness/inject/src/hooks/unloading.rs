//! Remembers where libraries were, so that a jump into a plug-in that has been unloaded gets its function's name.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use rankle_protocol::snapshot::Code;

use super::{RealCall, hooks};

hooks! {
    dlclose => close;
}

const MOST_LIBRARIES: usize = 512;
const LONGEST_PATH: usize = 400;

/// The table has a fixed size, so that a loop which loads libraries shows no leak of ours.
struct Seen {
    segments: [Segment; MOST_LIBRARIES],
    count: usize,
    /// How many libraries the process had ever loaded when the table was last filled.
    loads: u64,
}

/// The code of one library.
struct Segment {
    addresses: Range<u64>,
    offset: u64,
    path: [u8; LONGEST_PATH],
    path_length: usize,
}

static SEEN: Mutex<Seen> = Mutex::new(Seen {
    segments: [const { Segment { addresses: 0..0, offset: 0, path: [0; _], path_length: 0 } }; _],
    count: 0,
    loads: 0,
});

/// Gives `take` the code that was loaded before any library was closed. This is safe in a signal handler.
pub fn with_earlier_code<T>(take: impl FnOnce(&mut dyn Iterator<Item = Code>) -> T) -> T {
    let seen = SEEN.try_lock();
    let segments = seen.iter().flat_map(|seen| &seen.segments[..seen.count]);
    take(&mut segments.map(|it| Code {
        addresses: it.addresses.clone(),
        offset: it.offset,
        file: OsStr::from_bytes(&it.path[..it.path_length]).as_ref(),
        header: &[],
    }))
}

/// Closing one library may unload any that it needs, so all are noted.
unsafe fn close(words: [usize; 4], real: RealCall) -> usize {
    if let Ok(mut seen) = SEEN.try_lock() {
        // SAFETY: the table outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(note), std::ptr::from_mut::<Seen>(&mut seen).cast()) };
    }
    real(words)
}

unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, seen: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker passes an entry with a C string and so many headers, and `seen` is the table.
    let (info, seen, path, headers) = unsafe {
        let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
        (&*info, &mut *seen.cast::<Seen>(), CStr::from_ptr((*info).dlpi_name).to_bytes(), headers)
    };
    // The executable comes first, and has no path. Any other result than 0 ends the walk.
    if path.is_empty() {
        return c_int::from(std::mem::replace(&mut seen.loads, info.dlpi_adds) == info.dlpi_adds);
    }
    let code = headers.iter().find(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_X != 0);
    if let Some(code) = code.filter(|_| path.len() <= LONGEST_PATH) {
        let start = info.dlpi_addr.wrapping_add(code.p_vaddr);
        seen.add(start..start + code.p_memsz, code.p_offset, path);
    }
    0
}

impl Seen {
    /// Adds a library, in place of those that were at its addresses before.
    fn add(&mut self, addresses: Range<u64>, offset: u64, path: &[u8]) {
        let mut place = self.count;
        for (number, old) in self.segments[..self.count].iter_mut().enumerate() {
            if old.addresses.start < addresses.end && addresses.start < old.addresses.end {
                (old.addresses, place) = (0..0, number);
            }
        }
        if let Some(segment) = self.segments.get_mut(place) {
            (segment.addresses, segment.offset, segment.path_length) = (addresses, offset, path.len());
            segment.path[..path.len()].copy_from_slice(path);
            self.count = self.count.max(place + 1);
        }
    }
}
