//! Putting a code object in memory.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use rankle_device_model::Reservation;

use crate::elf::{self, Header, Relocation, Section, Segment, Symbol};
use crate::{Error, Image, Kernel, Result, metadata};

const LOAD_SEGMENT: u32 = 1;
const RELOCATION_SECTION: u32 = 4;
const NOTE_SECTION: u32 = 7;
const DYNAMIC_SYMBOL_SECTION: u32 = 11;
const METADATA_NOTE: usize = 32;

const MOST_BYTES: u64 = 64 << 30;

/// A code object in this process's memory, with its own copy of the variables. Its ELF header is at its first address.
#[derive(Debug)]
pub struct Loaded {
    memory: Reservation,
    kernels: BTreeMap<String, Arc<Kernel>>,
    /// The addresses of the variables and of the kernels' descriptors.
    objects: BTreeMap<String, Range<usize>>,
}

impl Loaded {
    /// Loads a result of [`Image::for_gfx90a`], which is not needed afterwards.
    pub fn new(image: &Image) -> Result<Self> {
        let header = Header::read(image)?;
        let mut segments: Vec<Segment> = image.table(header.segments, header.segment_count.into())?;
        segments.retain(|segment| segment.kind == LOAD_SEGMENT);
        let ends = segments.iter().map(|it| it.address.saturating_add(it.bytes.max(it.file_bytes)));
        let bytes = ends.max().filter(|bytes| (1..=MOST_BYTES).contains(bytes));
        let bytes = bytes.ok_or_else(|| Error::damaged("has no segments of a usable size"))?;
        let memory = Reservation::host_memory(bytes as usize)?;
        let mut loaded = Self { memory, kernels: BTreeMap::new(), objects: BTreeMap::new() };
        segments.iter().try_for_each(|segment| loaded.place(image, segment))?;
        loaded.link(image, &image.table(header.sections, header.section_count.into())?)?;
        Ok(loaded)
    }

    /// All of its addresses.
    pub fn addresses(&self) -> Range<usize> {
        self.memory.range()
    }

    /// The kernel with this symbol.
    pub fn kernel(&self, name: &str) -> Option<&Arc<Kernel>> {
        self.kernels.get(name)
    }

    /// The addresses of the variable with this symbol.
    pub fn variable(&self, name: &str) -> Option<Range<usize>> {
        self.objects.get(name).cloned()
    }

    /// The `bytes` at one of the code object's own addresses.
    fn part(&mut self, address: u64, bytes: u64) -> Result<&mut [u8]> {
        if address.saturating_add(bytes) > self.memory.bytes() as u64 {
            return Err(Error::damaged("refers to an address outside its segments"));
        }
        // SAFETY: the range is in the reservation, which is writable, and which no kernel uses yet.
        Ok(unsafe {
            std::slice::from_raw_parts_mut((self.memory.start() + address as usize) as _, bytes as _)
        })
    }

    /// Maps the whole pages of a segment from its file, since a job runs little of a large library. The rest is copied.
    fn place(&mut self, image: &Image, segment: &Segment) -> Result<()> {
        let Segment { address, offset, file_bytes, .. } = *segment;
        let end = address + file_bytes;
        let mapped = image.file().and_then(|(file, start)| {
            let addresses = address as usize..end as usize;
            self.memory.map_privately(addresses, file, start.saturating_add(offset)).ok()
        });
        let mapped = mapped.map_or(end..end, |pages| pages.start as u64..pages.end as u64);
        for rest in [address..mapped.start, mapped.end..end] {
            let from = offset.saturating_add(rest.start - address);
            image.read_at(from, self.part(rest.start, rest.end - rest.start)?)?;
        }
        Ok(())
    }

    fn link(&mut self, image: &Image, sections: &[Section]) -> Result<()> {
        let of_kind = |kind| sections.iter().filter(move |section| section.kind == kind);
        let table = of_kind(DYNAMIC_SYMBOL_SECTION).next();
        let tables = table.and_then(|table| Some((table, sections.get(table.link as usize)?)));
        let (table, names) = tables.ok_or_else(|| Error::damaged("has no dynamic symbols"))?;
        let (symbols, names): (Vec<Symbol>, Vec<u8>) = (image.contents(table)?, image.contents(names)?);
        for symbol in symbols.iter().filter(|symbol| symbol.is_object()) {
            let addresses = self.part(symbol.value, symbol.bytes)?.as_ptr_range();
            self.objects.insert(symbol.name(&names), addresses.start as usize..addresses.end as usize);
        }
        // The relocations of debug information refer to the other table of symbols.
        for section in of_kind(RELOCATION_SECTION).filter(|section| section.address != 0) {
            let relocations = image.contents(section)?;
            relocations.iter().try_for_each(|relocation| self.relocate(relocation, &symbols, &names))?;
        }
        for section in of_kind(NOTE_SECTION) {
            for note in elf::notes(&image.contents(section)?, b"AMDGPU\0", METADATA_NOTE) {
                let kernels = metadata::kernels(note, |name| self.variable(name).map(|it| it.start));
                let kernels = kernels.ok_or_else(|| Error::damaged("has damaged metadata"))?;
                self.kernels.extend(kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel.into())));
            }
        }
        Ok(())
    }

    fn relocate(&mut self, relocation: &Relocation, symbols: &[Symbol], names: &[u8]) -> Result<()> {
        const NONE: u32 = 0;
        const ABS32_LO: u32 = 1;
        const ABS32_HI: u32 = 2;
        const ABS64: u32 = 3;
        const ABS32: u32 = 6;
        const RELATIVE64: u32 = 13;

        let Relocation { address, kind, symbol, addend } = *relocation;
        let start = self.memory.start() as u64;
        let target = match symbols.get(symbol as usize) {
            _ if kind == RELATIVE64 || kind == NONE => start,
            Some(symbol) if symbol.is_defined() => start.wrapping_add(symbol.value),
            Some(symbol) => return Err(Error::Unsupported(format!("the import of {}", symbol.name(names)))),
            None => return Err(Error::damaged("has a relocation with no symbol")),
        };
        let value = target.wrapping_add_signed(addend).to_le_bytes();
        let bytes = match kind {
            NONE => &[],
            ABS32_LO | ABS32 => &value[..4],
            ABS32_HI => &value[4..],
            ABS64 | RELATIVE64 => &value[..],
            other => return Err(Error::Unsupported(format!("relocations of type {other}"))),
        };
        self.part(address, bytes.len() as u64).map(|place| place.copy_from_slice(bytes))
    }
}

impl Symbol {
    fn is_defined(&self) -> bool {
        self.section != 0
    }

    fn is_object(&self) -> bool {
        const OBJECT: u8 = 1;
        self.is_defined() && self.info & 0xf == OBJECT
    }

    fn name(&self, names: &[u8]) -> String {
        let name = names.get(self.name as usize..).and_then(|name| CStr::from_bytes_until_nul(name).ok());
        name.unwrap_or_default().to_string_lossy().into()
    }
}
