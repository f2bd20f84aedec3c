//! `cuDeviceGetAttribute`.

use rankle_device_model::Identity;
use rankle_device_model::ffi::{Out, export};

use crate::device::identity;
use crate::objects::Ordinal;
use crate::status::{Status, refuse};

export!(attribute as cuDeviceGetAttribute);

/// Answers truthfully whether a feature exists, so that a program can fall back. Attributes that only describe
/// clocks, caches or textures are refused.
extern "C" fn attribute(value: Out<i32>, attribute: i32, device: Ordinal) -> Status {
    let device = identity(device)?;
    let answer = match attribute {
        33 => device.pci_bus as i32,
        34 => 0, // PCI slot
        50 => Identity::PCI_DOMAIN as i32,
        20 => 0, // the default compute mode, in which processes share a device
        75 => Identity::COMPUTE_CAPABILITY.0,
        76 => Identity::COMPUTE_CAPABILITY.1,
        // The limits of that compute capability, by which programs size their launches.
        1..=3 => 1024,                     // threads in a block, and along its x and y
        4 => 64,                           // along its z
        5 => i32::MAX,                     // blocks along a grid's x
        6 | 7 => 65_535,                   // along its y and z
        10 => 32,                          // threads in a warp
        8 => 48 * 1024,                    // a block's shared memory
        97 => 232_448,                     // the same, for a kernel that opts in
        111 => 1024,                       // the driver's own part besides
        9 => 64 * 1024,                    // constant memory
        12 | 82 => 64 * 1024,              // registers of a block, and of a multiprocessor
        16 => 132,                         // multiprocessors
        39 => 2048,                        // a multiprocessor's threads
        106 => 32,                         // its blocks
        81 => 228 * 1024,                  // its shared memory
        15 | 31 => 1,                      // kernels run beside copies, and beside each other
        19 | 91 | 99 => 1,                 // mapped and registered host memory
        41 => 1,                           // unified addressing
        83 | 89 => 1,                      // managed memory
        125 => 1,                          // IPC events
        17 | 18 | 32 | 35 | 84 | 133 => 0, // watchdog, integrated, ECC, TCC, multi-GPU board, MPS
        86 | 88 | 100 | 101 => 0,          // coherence with the host
        92..=96 | 120 | 122 | 123 => 0,    // stream memory operations, cooperative launches, clusters
        102 | 103 => 1,                    // virtual memory management, with file descriptors as handles
        104 | 105 | 128 => 0,              // other handles
        107 | 132 | 141 => 0,              // compressible, multicast and host memory
        115 => 1,                          // memory pools
        119 | 142 | 143 => 0,              // shareable pools, and those of host memory
        98 | 110 | 116..=118 | 124 => 0,   // GPUDirect RDMA, dma-buf
        113 => 0,                          // read-only registration
        130 => 0,                          // the device is no NUMA node
        131 | 134 => -1,                   // its NUMA node, and the host's nearest
        _ => return refuse(&format!("cuDeviceGetAttribute({attribute})")),
    };
    Ok(value.set(answer)?)
}
