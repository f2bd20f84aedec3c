//! Device properties. Those that only kernels would notice are a `gfx90a`'s, or 0.

use rankle_device_model::ffi::{Out, export};

use crate::objects::Ordinal;
use crate::runtime::with_runtime;
use crate::status::{Status, refuse};

export! {
    first_layout as hipGetDeviceProperties,
    attribute as hipDeviceGetAttribute,
}

/// Where the fields are in one layout of `hipDeviceProp_t`. The name is always first.
struct Layout {
    uuid: Option<usize>,
    total_memory: usize,
    pci_bus: usize,
    architecture: usize,
}

const FIRST: Layout = Layout { uuid: None, total_memory: 256, pci_bus: 368, architecture: 396 };
const SECOND: Layout = Layout { uuid: Some(256), total_memory: 288, pci_bus: 584, architecture: 1160 };

/// An `int` that is the same for all devices.
struct Constant {
    /// Its `hipDeviceAttribute_t`.
    attribute: u32,
    value: i32,
    /// Its place in the first layout, if it has one, and in the second.
    offsets: [Option<usize>; 2],
}

const fn constant(attribute: u32, value: i32, first: Option<usize>, second: usize) -> Constant {
    Constant { attribute, value, offsets: [first, Some(second)] }
}

const CAN_MAP_HOST_MEMORY: Constant = constant(3, 1, Some(388), 400);
const COMPUTE_MODE: Constant = constant(6, 0, Some(348), 404);
const INTEGRATED: Constant = constant(16, 0, Some(652), 396);
const MAJOR: Constant = constant(23, 9, Some(328), 360);
const MANAGED_MEMORY: Constant = constant(24, 1, Some(772), 652);
const MAX_THREADS_PER_BLOCK: Constant = constant(56, 1024, Some(280), 320);
const MINOR: Constant = constant(61, 0, Some(332), 364);
const MULTIPROCESSORS: Constant = constant(63, 104, Some(336), 388);
const PCI_SLOT: Constant = constant(68, 0, Some(372), 588);
const PCI_DOMAIN: Constant = constant(69, 0, Some(364), 592);
const UNIFIED_ADDRESSING: Constant = constant(85, 1, None, 604);
const WARP_SIZE: Constant = constant(87, 64, Some(276), 308);
const IS_LARGE_BAR: Constant = constant(10011, 1, Some(764), 1464);

const CONSTANTS: &[Constant] = &[
    CAN_MAP_HOST_MEMORY,
    COMPUTE_MODE,
    INTEGRATED,
    MAJOR,
    MANAGED_MEMORY,
    MAX_THREADS_PER_BLOCK,
    MINOR,
    MULTIPROCESSORS,
    PCI_SLOT,
    PCI_DOMAIN,
    UNIFIED_ADDRESSING,
    WARP_SIZE,
    IS_LARGE_BAR,
];

/// `hipGetDeviceProperties` of HIP 5, which later releases keep for old programs.
pub extern "C" fn first_layout(result: Out<[u8; 792]>, device: Ordinal) -> Status {
    describe(result, device, 0)
}

/// `hipGetDeviceProperties` for programs that were compiled with HIP 6.
pub extern "C" fn second_layout(result: Out<[u8; 1472]>, device: Ordinal) -> Status {
    describe(result, device, 1)
}

fn describe<const BYTES: usize>(result: Out<[u8; BYTES]>, device: Ordinal, generation: usize) -> Status {
    with_runtime(|runtime| {
        let (device, layout) = (runtime.device(device)?, &[FIRST, SECOND][generation]);
        let mut properties = [0; BYTES];
        let mut put = |offset: Option<usize>, bytes: &[u8]| {
            if let Some(offset) = offset {
                properties[offset..][..bytes.len()].copy_from_slice(bytes);
            }
        };
        put(Some(0), device.name.as_bytes());
        put(layout.uuid, &device.uuid_bytes());
        put(Some(layout.total_memory), &device.total_bytes()?.to_ne_bytes());
        put(Some(layout.pci_bus), &device.pci_bus.to_ne_bytes());
        put(Some(layout.architecture), device.architecture.as_bytes());
        for constant in CONSTANTS {
            put(constant.offsets[generation], &constant.value.to_ne_bytes());
        }
        Ok(result.set(properties)?)
    })
}

extern "C" fn attribute(value: Out<i32>, attribute: u32, device: Ordinal) -> Status {
    const PCI_BUS: u32 = 67;
    const MEMORY_POOLS_SUPPORTED: u32 = 88;
    const VIRTUAL_MEMORY_SUPPORTED: u32 = 89;

    with_runtime(|runtime| {
        let device = runtime.device(device)?;
        let known = match attribute {
            PCI_BUS => Some(device.pci_bus as i32),
            MEMORY_POOLS_SUPPORTED | VIRTUAL_MEMORY_SUPPORTED => Some(0),
            _ => CONSTANTS.iter().find(|it| it.attribute == attribute).map(|it| it.value),
        };
        known.map_or_else(|| refuse(&format!("hipDeviceGetAttribute({attribute})")), |it| Ok(value.set(it)?))
    })
}
