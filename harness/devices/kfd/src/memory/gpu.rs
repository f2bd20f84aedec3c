//! Memory as a GPU reaches it: through its page table, which may have nothing at an address.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rankle_device_model::{Mapped, Span, is_all_mapped, page_size};
use rankle_kernels::{Device, Direction, Fault, Result, Window};

use super::object::Backing;
use super::{Mapping, Memory, Object};
use crate::process::{Process, lock};

/// How much of a buffer a kernel is given at a time.
const WINDOW_BYTES: usize = 2 << 20;

/// Further from a buffer than this, an address is not described as being past its end.
const NEARBY: usize = 2 << 20;

/// An access that the page table refused.
#[derive(Clone, Copy)]
pub struct PageFault {
    pub address: usize,
    pub is_read_only: bool,
}

/// One queue's way to the memory of its GPU.
pub struct Gpu {
    pub process: &'static Process,
    pub device: u32,
    first_fault: Mutex<Option<PageFault>>,
}

/// Where the bytes of some addresses are.
struct Place {
    addresses: Range<usize>,
    /// The object, and the address of its first byte. Without one, the CPU has the bytes at the same addresses.
    object: Option<(Arc<Object>, usize)>,
}

impl Gpu {
    pub fn new(process: &'static Process, device: u32) -> Self {
        Self { process, device, first_fault: Mutex::new(None) }
    }

    /// The first access that was refused since the last call. Later ones may come from looking for the kernel's name.
    pub fn take_fault(&self) -> Option<PageFault> {
        lock(&self.first_fault).take()
    }

    /// The first part of a range: as much of it as is in one mapping.
    pub fn span(&self, address: usize, bytes: usize, direction: Direction) -> Result<Span> {
        let place = self.locate(address, bytes, direction)?;
        let range = address..address.saturating_add(bytes).min(place.addresses.end);
        place.span(range)?.ok_or_else(|| self.refuse_unmapped_host(address, bytes, direction))
    }

    /// Maps a range that must be in one mapping.
    pub fn map(&self, address: usize, bytes: usize, direction: Direction) -> Result<Mapped> {
        let span = self.span(address, bytes, direction)?;
        if span.bytes() < bytes {
            return Err(self.refuse_straddling(address + span.bytes(), bytes, direction));
        }
        Ok(span.map()?)
    }

    fn locate(&self, address: usize, bytes: usize, direction: Direction) -> Result<Place> {
        let memory = self.process.memory();
        let Some((range, mapping)) = memory.gpus[self.device as usize].get_key_value(&address) else {
            let shared = memory
                .svm
                .accessible(self.device, address)
                .map(|addresses| Place { addresses, object: None });
            let fault = PageFault { address, is_read_only: false };
            return shared
                .ok_or_else(|| self.refuse(fault, bytes, direction, &self.describe(&memory, address)));
        };
        if direction == Direction::Write && !mapping.is_writable {
            return Err(self.refuse(
                PageFault { address, is_read_only: true },
                bytes,
                direction,
                "which is read-only",
            ));
        }
        // Signals and rings are in GTT. Using the CPU's mapping of them saves system calls, and resident memory.
        let is_same = |on_cpu: &Mapping| {
            Arc::ptr_eq(&on_cpu.object, &mapping.object)
                && on_cpu.origin == mapping.origin
                && on_cpu.is_writable
        };
        let is_gtt = mapping.object.buffer().is_ok_and(|buffer| buffer.is_on_host());
        Ok(match memory.cpu.get_key_value(&address).filter(|(_, on_cpu)| is_gtt && is_same(on_cpu)) {
            Some((on_cpu, _)) => {
                Place { addresses: range.start.max(on_cpu.start)..range.end.min(on_cpu.end), object: None }
            }
            None => Place {
                addresses: range.clone(),
                object: Some((Arc::clone(&mapping.object), mapping.origin)),
            },
        })
    }

    fn describe(&self, memory: &Memory, address: usize) -> String {
        let before = memory.gpus[self.device as usize]
            .overlapping(address.saturating_sub(NEARBY)..address)
            .next_back();
        match before {
            _ if memory.gpus.iter().any(|table| table.contains_key(&address)) => {
                "in a buffer that is mapped only to other GPUs".into()
            }
            Some((range, _)) => {
                format!("{} B past the end of a buffer of {} B", address - range.end, range.len())
            }
            None => "which is in no buffer that the GPU can reach".into(),
        }
    }

    fn refuse(&self, fault: PageFault, bytes: usize, direction: Direction, reason: &str) -> Fault {
        lock(&self.first_fault).get_or_insert(fault);
        direction.fault(bytes, &format!("at {:#x}, {reason}", fault.address))
    }

    fn refuse_unmapped_host(&self, address: usize, bytes: usize, direction: Direction) -> Fault {
        let fault = PageFault { address, is_read_only: false };
        self.refuse(fault, bytes, direction, "in host memory that the program has unmapped")
    }

    /// The fault of one access that goes on at `boundary`, beyond its mapping.
    fn refuse_straddling(&self, boundary: usize, bytes: usize, direction: Direction) -> Fault {
        let is_valid =
            || Fault::unsupported(format!("one access uses the mappings on both sides of {boundary:#x}"));
        self.locate(boundary, bytes, direction).err().unwrap_or_else(is_valid)
    }
}

impl Place {
    /// A part of it, or `None` if that is host memory which is no longer there.
    fn span(&self, range: Range<usize>) -> Result<Option<Span>> {
        let host = match self
            .object
            .as_ref()
            .map(|(object, origin)| (&object.backing, range.start.wrapping_sub(*origin)))
        {
            Some((Backing::Buffer(physical), offset)) => {
                return Ok(Some(physical.span(offset, range.len())?));
            }
            Some((Backing::Host(start), offset)) => start + offset,
            None => range.start,
        };
        let in_page = host % page_size();
        Ok(is_all_mapped(host - in_page, in_page + range.len())
            .then(|| Span::host(host, range.len()))
            .transpose()?)
    }
}

impl Device for Gpu {
    fn interrupt(&self, event: u32) -> Result {
        // Linux too ignores an interrupt for an event that does not exist.
        let _ = self.process.events.set(event);
        Ok(())
    }

    fn open_window(&self, address: usize, bytes: usize, direction: Direction) -> Result<Window> {
        let place = self.locate(address, bytes, direction)?;
        let (Range { start, end }, last) = (place.addresses.clone(), address.saturating_add(bytes.max(1)));
        if last > end {
            return Err(self.refuse_straddling(end, bytes, direction));
        }
        // Host memory around the access may be gone, as when `free` has returned it.
        for step in [WINDOW_BYTES, page_size()] {
            let range = (address / step * step).max(start)..last.next_multiple_of(step).min(end);
            if let Some(span) = place.span(range.clone())? {
                return Ok(Window::new(range, span.map()?));
            }
        }
        Err(self.refuse_unmapped_host(address, bytes, direction))
    }
}
