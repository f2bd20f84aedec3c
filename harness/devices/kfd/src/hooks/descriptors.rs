//! The calls on an open device file, and those that end a mapping of its memory.

use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};

use rankle_device_model::page_size;

use super::{FAILED, Next, Words, hooks, returned};
use crate::abi::{INVALID, Result};
use crate::ioctl::{self, Request};
use crate::memory::Mapping;
use crate::nodes::Node;
use crate::process::Process;

hooks! {
    ioctl => control;
    mmap mmap64 => map;
    munmap => unmap;
    close => close;
}

unsafe fn control(next: &Next, words: Words) -> usize {
    // SAFETY: the words are a request and its argument.
    let (descriptor, request) = (words[0] as RawFd, unsafe { Request::new(words[1] as u32, words[2]) });
    match request.is_for_gpu().then(|| Node::of_descriptor(descriptor)).flatten() {
        Some(node) => returned(ioctl::answer(node, descriptor, request).map(|()| 0)),
        // SAFETY: the arguments are the caller's.
        None => unsafe { next.call(words) },
    }
}

unsafe fn map(next: &Next, words: Words) -> usize {
    let [at, bytes, protection, flags, descriptor, offset] = words;
    let map = |flags: usize, descriptor: RawFd, offset: usize| {
        // SAFETY: the program has asked for a mapping at these addresses.
        let start = unsafe {
            next.call_from_allocator(libc::SYS_mmap, [at, bytes, protection, flags, descriptor as _, offset])
        };
        if start != FAILED {
            forget(start, bytes);
        }
        start
    };
    let is_of_file = flags as i32 & libc::MAP_ANONYMOUS == 0;
    match is_of_file.then(|| Node::of_descriptor(descriptor as RawFd)).flatten() {
        None => map(flags, descriptor as RawFd, offset),
        // Doorbells, the page of events and the registers that flush caches. Nothing reads what is written there.
        Some(Node::Kfd) => map(flags | libc::MAP_ANONYMOUS as usize, -1, 0),
        Some(Node::Drm { .. }) => {
            let is_writable = protection as i32 & libc::PROT_WRITE != 0;
            returned(map_buffer(offset, bytes, is_writable, |contents| map(flags, contents, 0)))
        }
    }
}

fn map_buffer(offset: usize, bytes: usize, is_writable: bool, map: impl Fn(RawFd) -> usize) -> Result<usize> {
    let process = Process::start()?;
    let object = process.memory().object_at_offset(offset).filter(|it| bytes <= it.bytes).ok_or(INVALID)?;
    // No lock is held, since UCX's patch of `mmap` may call the driver.
    let contents = process.session.open(object.buffer()?)?;
    let start = map(contents.as_raw_fd());
    if start == FAILED {
        return Err(std::io::Error::last_os_error().into());
    }
    let mapping = Mapping::new(object, start, is_writable, None);
    process.memory().note_cpu_mapping(pages(start, bytes).ok_or(INVALID)?, mapping);
    Ok(start)
}

unsafe fn unmap(next: &Next, words: Words) -> usize {
    // This comes first, since another thread may be given the addresses at once.
    forget(words[0], words[1]);
    // SAFETY: the arguments are the caller's.
    unsafe { next.call_from_allocator(libc::SYS_munmap, words) }
}

/// Tells the driver that what the CPU had at these addresses is gone.
fn forget(start: usize, bytes: usize) {
    if let Some(mut memory) = Process::started().and_then(Process::memory_unless_locked)
        && let Some(range) = pages(start, bytes)
    {
        memory.forget_cpu_range(range);
    }
}

fn pages(start: usize, bytes: usize) -> Option<Range<usize>> {
    let end = start.checked_add(bytes)?.checked_next_multiple_of(page_size())?;
    (bytes > 0 && start.is_multiple_of(page_size())).then_some(start..end)
}

unsafe fn close(next: &Next, words: Words) -> usize {
    let node = Node::of_descriptor(words[0] as RawFd);
    // SAFETY: the argument is the caller's.
    let result = unsafe { next.call(words) };
    if let Some(node @ Node::Drm { .. }) = node
        && let Some(mut memory) = Process::started().and_then(Process::memory_unless_locked)
    {
        memory.release_closed_files(node);
    }
    result
}
