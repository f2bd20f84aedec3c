//! An interpreter of gfx90a, the machine code of AMD's Instinct MI200 GPUs.

#![warn(missing_docs)]

use std::sync::Arc;

use rankle_device_model::{KernelFault, Task};
use rankle_kernels::{Device, Fault};

/// What an AQL kernel dispatch packet asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    /// The work-items of the whole launch, in x, y and z. The last workgroup may be partial.
    pub grid: [u32; 3],
    /// The work-items of a workgroup.
    pub workgroup: [u16; 3],
    /// The bytes of LDS of a workgroup, the fixed and the dynamic ones together.
    pub group_bytes: u32,
    /// The address of the kernel's descriptor, in a loaded code object.
    pub kernel_object: u64,
    /// The address of its arguments.
    pub arguments: u64,
    /// The address of the packet itself, from which kernels read their sizes.
    pub packet: u64,
}

impl Dispatch {
    /// Makes the task for a stream. `seed` chooses the order of waves.
    ///
    /// The kernel reaches its code, its arguments and the packet through `device`, like any other memory. The
    /// interpreter provides LDS and scratch memory itself.
    pub fn start(self, _device: Arc<dyn Device>, _seed: u64) -> Result<Box<dyn Task>, Box<KernelFault>> {
        Err(Fault::unsupported("no instruction is known yet").in_kernel(""))
    }
}
