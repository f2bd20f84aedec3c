//! `cuDeviceGetAttribute`.

use rankle_device_model::ffi::{Out, export};

use crate::device::identity;
use crate::objects::Ordinal;
use crate::status::{Status, refuse};

export!(attribute as cuDeviceGetAttribute);

/// Answers truthfully whether a feature exists, so that a program can fall back. Attributes that only describe
/// kernels, clocks or textures are refused.
extern "C" fn attribute(value: Out<i32>, attribute: i32, device: Ordinal) -> Status {
    let device = identity(device)?;
    let answer = match attribute {
        33 => device.pci_bus as i32,
        34 | 50 => 0, // PCI slot and domain
        20 => 0,      // the default compute mode, in which processes share a device
        // Compute capability 8.0, from which UCX estimates the bandwidth of the links.
        75 => 8,
        76 => 0,
        // The shape of such a device, by which programs size their buffers.
        1 => 1024,                              // threads in a block
        10 => 32,                               // threads in a warp
        16 => 108,                              // multiprocessors
        19 | 91 | 99 => 1,                      // mapped and registered host memory
        41 => 1,                                // unified addressing
        83 | 89 => 1,                           // managed memory
        125 => 1,                               // IPC events
        17 | 18 | 32 | 35 | 84 | 133 => 0,      // watchdog, integrated, ECC, TCC, multi-GPU board, MPS
        86 | 88 | 100 | 101 => 0,               // coherence with the host
        92..=96 | 120 | 122 | 123 => 0,         // stream memory operations, special launches
        102..=105 | 107 | 128 | 132 | 141 => 0, // virtual memory management and its handles
        115 | 119 | 142 | 143 => 0,             // memory pools
        98 | 110 | 116..=118 | 124 => 0,        // GPUDirect RDMA, dma-buf
        113 => 0,                               // read-only registration
        130 => 0,                               // the device is no NUMA node
        131 | 134 => -1,                        // its NUMA node, and the host's nearest
        _ => return refuse(&format!("cuDeviceGetAttribute({attribute})")),
    };
    Ok(value.set(answer)?)
}
