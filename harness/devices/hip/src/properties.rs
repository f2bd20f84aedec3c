//! Device properties. They are a `gfx90a`'s, and 0 for features that are not modelled.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{AmdGpu, Identity};

use crate::hsa::hsa_amd_memory_lock;
use crate::objects::Ordinal;
use crate::runtime::with_runtime;
use crate::status::{Status, refuse};

export! {
    first_layout as hipGetDeviceProperties,
    attribute as hipDeviceGetAttribute,
}

/// Where the fields are in one layout of `hipDeviceProp_t`. The name is always first.
struct Layout {
    uuid: usize,
    total_memory: usize,
    pci_bus: usize,
    architecture: usize,
}

const FIRST: Layout = Layout { uuid: NONE, total_memory: 256, pci_bus: 368, architecture: 396 };
const SECOND: Layout = Layout { uuid: 256, total_memory: 288, pci_bus: 584, architecture: 1160 };

/// The most work-items of a workgroup.
pub(crate) const MOST_WORK_ITEMS: u32 = 1024;
/// The most work-items that a compute unit runs at once.
pub(crate) const MOST_RESIDENT_WORK_ITEMS: u32 = 2048;

/// HIP names the features after the processor.
const FEATURES: &str = ":sramecc+:xnack-";

/// Stands for an attribute or a field that does not exist.
const NONE: usize = usize::MAX;

/// The numbers that are the same for all devices. Each has its `hipDeviceAttribute_t`, its offsets in the first and the
/// second layout, and its value. A wider field has zeros after it.
const CONSTANTS: &[(usize, [usize; 2], u32)] = &[
    (3, [388, 400], 1),                        // canMapHostMemory
    (5, [308, 348], AmdGpu::CLOCK_MHZ * 1000), // clockRate
    (6, [348, 404], 0),                        // computeMode
    (8, [360, 576], 1),                        // concurrentKernels
    (9, [780, 676], 1),                        // concurrentManagedAccess
    (10, [656, 688], 0),                       // cooperativeLaunch
    (11, [660, 692], 0),                       // cooperativeMultiDeviceLaunch
    (13, [776, 708], 0),                       // directManagedMemAccessFromHost
    (16, [652, 396], 0),                       // integrated
    (19, [340, 616], 8 << 20),                 // l2CacheSize
    (23, [328, 360], 9),                       // major
    (24, [772, 652], 1),                       // managedMemory
    (26, [284, 324], MOST_WORK_ITEMS),         // maxThreadsDim
    (27, [288, 328], MOST_WORK_ITEMS),
    (28, [292, 332], MOST_WORK_ITEMS),
    (29, [296, 336], i32::MAX as u32), // maxGridSize
    (30, [300, 340], 1 << 16),
    (31, [304, 344], 1 << 16),
    (56, [280, 320], MOST_WORK_ITEMS),          // maxThreadsPerBlock
    (57, [344, 624], MOST_RESIDENT_WORK_ITEMS), // maxThreadsPerMultiProcessor
    (61, [332, 364], 0),                        // minor
    (63, [336, 388], AmdGpu::COMPUTE_UNITS),    // multiProcessorCount
    (65, [784, 672], 0),                        // pageableMemoryAccess
    (68, [372, 588], 0),                        // pciDeviceID
    (69, [364, 592], Identity::PCI_DOMAIN),     // pciDomainID
    (71, [272, 304], 1 << 16),                  // regsPerBlock
    (74, [264, 296], AmdGpu::LDS_BYTES),        // sharedMemPerBlock
    (75, [NONE, 696], AmdGpu::LDS_BYTES),       // sharedMemPerBlockOptin
    (76, [NONE, 640], AmdGpu::LDS_BYTES),       // sharedMemPerMultiprocessor
    (85, [NONE, 604], 1),                       // unifiedAddressing
    (87, [276, 308], AmdGpu::WAVE_SIZE),        // warpSize
    (88, [NONE, 744], 1),                       // memoryPoolsSupported
    (10002, [376, 1416], AmdGpu::LDS_BYTES),    // maxSharedMemoryPerMultiProcessor
    (10011, [764, 1464], 1),                    // isLargeBar
    (10013, [NONE, NONE], 0),                   // CanUseStreamWaitValue
    (10016, [NONE, NONE], 1),                   // FineGrainSupport
    (10017, [NONE, NONE], 25_000),              // WallClockRate, in kHz
    (89, [NONE, NONE], 0),                      // VirtualMemoryManagementSupported
    (NONE, [392, NONE], 910),                   // gcnArch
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
        let mut put = |offset: usize, bytes: &[u8]| {
            if offset != NONE {
                properties[offset..][..bytes.len()].copy_from_slice(bytes);
            }
        };
        put(0, device.name.as_bytes());
        put(layout.uuid, &device.uuid_bytes());
        put(layout.total_memory, &device.total_bytes()?.to_ne_bytes());
        put(layout.pci_bus, &device.pci_bus.to_ne_bytes());
        put(layout.architecture, [&device.architecture, FEATURES].concat().as_bytes());
        for (_, offsets, value) in CONSTANTS {
            put(offsets[generation], &value.to_ne_bytes());
        }
        Ok(result.set(properties)?)
    })
}

extern "C" fn attribute(value: Out<c_void>, attribute: u32, device: Ordinal) -> Status {
    const PCI_BUS: u32 = 67;
    const HDP_FLUSH_REGISTER: u32 = 10005;

    with_runtime(|runtime| {
        let device = runtime.device(device)?;
        let constant = CONSTANTS.iter().find(|(number, ..)| *number == attribute as usize);
        // SAFETY: the attribute of the register is a pointer, and each other one an `int`.
        Ok(unsafe {
            match (attribute, constant) {
                (PCI_BUS, _) => value.cast().set(device.pci_bus),
                (HDP_FLUSH_REGISTER, _) => value.cast().set(flush_register()?),
                (_, Some((.., constant))) => value.cast().set(*constant),
                (_, None) => return refuse(&format!("hipDeviceGetAttribute({attribute})")),
            }
        }?)
    })
}

/// The register to which kernels write, to flush what they have sent a peer over PCI. There is nothing to flush.
fn flush_register() -> Status<usize> {
    static REGISTER: AtomicU64 = AtomicU64::new(0);
    static LOCKED: OnceLock<Status> = OnceLock::new();
    let address = REGISTER.as_ptr() as usize;
    let lock = || {
        // SAFETY: the list of agents is empty, which stands for all.
        unsafe { hsa_amd_memory_lock(address, size_of_val(&REGISTER), std::ptr::null(), 0, &mut 0) }.status()
    };
    LOCKED.get_or_init(lock).map(|()| address)
}
