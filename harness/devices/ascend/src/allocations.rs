//! The physical memory that the program has created or imported through the HAL.

use std::collections::BTreeMap;

use rankle_device_model::Physical;

use crate::statistics::Module;

/// `drv_mem_handle_t *`. It is also the label of its mappings in the memory model, so it is never a device's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct PhysicalHandle(pub usize);

pub struct Allocation {
    pub physical: Physical,
    /// The device through which this process has it, which for an import is not the buffer's.
    pub device: u32,
    /// The module that the memory is charged to, or `None` for an import.
    pub creator: Option<Module>,
    pub released: bool,
    /// How many mappings have not been unmapped. The memory is freed once it is released and this is zero.
    pub maps: u64,
}

pub type Allocations = BTreeMap<PhysicalHandle, Allocation>;
