//! A process's buffer objects, and where its CPU and GPUs have them.
//!
//! The references are Linux's. A handle of KFD, a GEM handle and a mapping for the CPU each keep an object, and a
//! dma-buf descriptor keeps the buffer behind it. A mapping for a GPU does not outlast the handle that made it.

mod drm_file;
mod gpu;
mod object;
mod svm;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use drm_file::DrmFile;
pub use gpu::{Gpu, PageFault};
pub use object::{Label, Metadata, Object, find_dmabuf, flags};
use rangemap::RangeMap;
use rankle_device_model::CountedHandle;
pub use svm::{Attribute, Svm};

use crate::abi::{BUSY, INVALID, NO_MEMORY, Result};
use crate::nodes::Node;

/// An object's offset for `mmap` is the number of a handle, shifted by this.
const OFFSET_SHIFT: u32 = 32;
const LAST_HANDLE: u32 = i32::MAX as u32;

/// The process's name for an object.
pub struct Handle {
    pub object: Arc<Object>,
    pub owner: Owner,
    /// The legacy IPC handle that was exported from this one, or by which it was imported.
    pub legacy: Option<CountedHandle>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// KFD makes a handle for one GPU, and fixes the object's address on all GPUs with it.
    Kfd {
        gpu_id: u32,
        address: usize,
    },
    Gem(DrmFile),
}

/// What is at a range of addresses.
#[derive(Clone)]
pub struct Mapping {
    pub object: Arc<Object>,
    /// The address that the object's first byte would have.
    pub origin: usize,
    pub is_writable: bool,
    /// The handle by which a GPU has it.
    pub handle: Option<u32>,
    /// Keeps it from being merged with a like mapping beside it, which is unmapped separately.
    id: u64,
}

impl Mapping {
    pub fn new(object: Arc<Object>, origin: usize, is_writable: bool, handle: Option<u32>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { object, origin, is_writable, handle, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) }
    }
}

impl PartialEq for Mapping {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

pub struct Memory {
    handles: BTreeMap<u32, Handle>,
    last_handle: u32,
    cpu: RangeMap<usize, Mapping>,
    /// The page table of each GPU.
    gpus: Vec<RangeMap<usize, Mapping>>,
    pub svm: Svm,
    /// For each GPU, the file that KFD keeps open, since it uses its address space.
    pub acquired_files: BTreeMap<u32, DrmFile>,
}

impl Memory {
    pub fn new(gpus: usize) -> Self {
        Self {
            handles: BTreeMap::new(),
            last_handle: 0,
            cpu: RangeMap::new(),
            gpus: vec![RangeMap::new(); gpus],
            svm: Svm::new(gpus),
            acquired_files: BTreeMap::new(),
        }
    }

    pub fn add_handle(&mut self, object: Object, owner: Owner, legacy: Option<CountedHandle>) -> Result<u32> {
        let mut numbers = (self.last_handle + 1..=LAST_HANDLE).chain(1..=self.last_handle);
        self.last_handle = numbers.find(|number| !self.handles.contains_key(number)).ok_or(NO_MEMORY)?;
        self.handles.insert(self.last_handle, Handle { object: Arc::new(object), owner, legacy });
        Ok(self.last_handle)
    }

    pub fn handle(&self, number: u32) -> Option<&Handle> {
        self.handles.get(&number)
    }

    pub fn handle_mut(&mut self, number: u32) -> Option<&mut Handle> {
        self.handles.get_mut(&number)
    }

    pub fn find_handle(&self, is_wanted: impl Fn(&Handle) -> bool) -> Option<u32> {
        self.handles.iter().find(|(_, handle)| is_wanted(handle)).map(|(&number, _)| number)
    }

    /// Ends a handle of KFD, which must have been unmapped from every GPU.
    pub fn free(&mut self, number: u32, address: usize) -> Result {
        if (0..self.gpus.len() as u32).any(|device| self.mapped_range(device, address, number).is_some()) {
            return Err(BUSY);
        }
        self.handles.remove(&number);
        Ok(())
    }

    /// Ends a GEM handle, and its mappings with it.
    pub fn close(&mut self, number: u32) {
        for table in &mut self.gpus {
            let own = table.iter().filter(|(_, mapping)| mapping.handle == Some(number));
            for range in Vec::from_iter(own.map(|(range, _)| range.clone())) {
                table.remove(range);
            }
        }
        self.handles.remove(&number);
    }

    /// Ends the GEM handles of each opening of `node` whose last descriptor has been closed.
    pub fn release_closed_files(&mut self, node: Node) {
        let is_acquired = |file| self.acquired_files.values().any(|&acquired| acquired == file);
        let is_closed = |file: DrmFile| !is_acquired(file) && file.is_closed(node);
        let closed =
            self.handles.iter().filter(|(_, it)| matches!(it.owner, Owner::Gem(file) if is_closed(file)));
        for number in Vec::from_iter(closed.map(|(&number, _)| number)) {
            self.close(number);
        }
    }

    /// The offset in a render node at which the CPU maps the object of a handle.
    pub fn offset_of(number: u32) -> usize {
        (number as usize) << OFFSET_SHIFT
    }

    pub fn object_at_offset(&self, offset: usize) -> Option<Arc<Object>> {
        let number = (offset >> OFFSET_SHIFT) as u32;
        self.handle(number)
            .filter(|_| offset == Self::offset_of(number))
            .map(|handle| Arc::clone(&handle.object))
    }

    pub fn note_cpu_mapping(&mut self, range: Range<usize>, mapping: Mapping) {
        self.cpu.insert(range, mapping);
    }

    pub fn forget_cpu_range(&mut self, range: Range<usize>) {
        self.svm.forget(range.clone());
        self.cpu.remove(range);
    }

    /// Maps a range, which must not be empty, to a GPU. It fails if anything is there.
    pub fn map(&mut self, device: u32, range: Range<usize>, mapping: Mapping) -> Result {
        let table = &mut self.gpus[device as usize];
        if table.overlaps(&range) {
            return Err(INVALID);
        }
        table.insert(range, mapping);
        Ok(())
    }

    /// Takes whatever is in a range, which must not be empty, from a GPU.
    pub fn unmap(&mut self, device: u32, range: Range<usize>) {
        self.gpus[device as usize].remove(range);
    }

    /// The mapping that starts at `address`, if a GPU has it by `handle`.
    pub fn mapped_range(&self, device: u32, address: usize, handle: u32) -> Option<Range<usize>> {
        let (range, mapping) = self.gpus[device as usize].get_key_value(&address)?;
        (range.start == address && mapping.handle == Some(handle)).then(|| range.clone())
    }
}
