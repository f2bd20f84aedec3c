//! Kernels, and what a program can ask about them.

use std::sync::Arc;

use rankle_code_object::Kernel;
use rankle_device_model::AmdGpu;
use rankle_device_model::ffi::{Out, export};

use crate::module::{self, Module};
use crate::properties::{MOST_RESIDENT_WORK_ITEMS, MOST_WORK_ITEMS};
use crate::registration;
use crate::runtime::current;
use crate::status::{Code, Status, recorded, require};

export! {
    attributes as hipFuncGetAttributes,
    attribute as hipFuncGetAttribute,
    set_attribute as hipFuncSetAttribute,
    set_cache_preference as hipFuncSetCacheConfig hipFuncSetSharedMemConfig,
    occupancy::<false> as hipOccupancyMaxActiveBlocksPerMultiprocessor hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    occupancy::<true> as hipModuleOccupancyMaxActiveBlocksPerMultiprocessor hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    best_shape::<false> as hipOccupancyMaxPotentialBlockSize,
    best_shape::<true> as hipModuleOccupancyMaxPotentialBlockSize hipModuleOccupancyMaxPotentialBlockSizeWithFlags,
}

/// A kernel, and the module that has it.
#[derive(Clone)]
pub struct Function {
    pub module: Arc<Module>,
    pub kernel: Arc<Kernel>,
}

/// `hipFuncAttributes`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    binary_version: u32,
    cache_mode: u32,
    constant_bytes: usize,
    private_bytes: usize,
    most_dynamic_shared: u32,
    most_work_items: u32,
    registers: u32,
    preferred_carveout: u32,
    ptx_version: u32,
    shared_bytes: usize,
}

impl Function {
    pub fn find(module: Arc<Module>, name: &str) -> Option<Self> {
        Some(Self { kernel: module.code.kernel(name)?.clone(), module })
    }

    /// The kernel of a `hipFunction_t` if `in_module`, and otherwise of a stand-in on the host.
    fn of(handle: usize, in_module: bool) -> Status<Self> {
        if in_module { module::function(handle) } else { registration::function(handle, current()) }
    }

    pub fn most_dynamic_shared(&self) -> u32 {
        AmdGpu::LDS_BYTES.saturating_sub(self.kernel.group_bytes)
    }

    fn attributes(&self) -> Attributes {
        const GFX90A: u32 = 90;
        Attributes {
            binary_version: GFX90A,
            ptx_version: GFX90A,
            private_bytes: self.kernel.private_bytes as usize,
            most_dynamic_shared: self.most_dynamic_shared(),
            most_work_items: self.kernel.most_work_items.min(MOST_WORK_ITEMS),
            registers: self.kernel.registers,
            shared_bytes: self.kernel.group_bytes as usize,
            ..Attributes::default()
        }
    }

    /// How many workgroups fit into a compute unit, by its waves, its registers and its LDS.
    fn resident_workgroups(&self, work_items: u32, dynamic_shared: usize) -> u32 {
        const SIMDS: u32 = 4;
        const REGISTERS_A_LANE: u32 = 512;
        const REGISTER_STEP: u32 = 8;

        let by_registers =
            REGISTERS_A_LANE / REGISTER_STEP / self.kernel.registers.div_ceil(REGISTER_STEP).max(1);
        let waves = (SIMDS * by_registers).min(MOST_RESIDENT_WORK_ITEMS / AmdGpu::WAVE_SIZE);
        let shared = dynamic_shared.saturating_add(self.kernel.group_bytes as usize);
        let by_memory = (AmdGpu::LDS_BYTES as usize / shared.max(1)) as u32;
        if work_items > MOST_WORK_ITEMS {
            0
        } else {
            by_memory.min(waves / work_items.div_ceil(AmdGpu::WAVE_SIZE).max(1))
        }
    }
}

extern "C" fn attributes(result: Out<Attributes>, on_host: usize) -> Status {
    recorded(|| Ok(result.set(Function::of(on_host, false)?.attributes())?))
}

extern "C" fn attribute(value: Out<u32>, attribute: u32, function: usize) -> Status {
    recorded(|| {
        let all = module::function(function)?.attributes();
        // In the order of `hipFunction_attribute`.
        let values = [
            all.most_work_items,
            all.shared_bytes as u32,
            all.constant_bytes as u32,
            all.private_bytes as u32,
            all.registers,
            all.ptx_version,
            all.binary_version,
            all.cache_mode,
            all.most_dynamic_shared,
            all.preferred_carveout,
        ];
        Ok(value.set(*values.get(attribute as usize).ok_or(Code::InvalidValue)?)?)
    })
}

/// A kernel may use all of the LDS without asking, so both attributes are only checked.
extern "C" fn set_attribute(on_host: usize, attribute: u32, value: i32) -> Status {
    const DYNAMIC_SHARED: u32 = 8;
    const PREFERRED_CARVEOUT: u32 = 9;
    recorded(|| {
        let function = Function::of(on_host, false)?;
        require(match attribute {
            DYNAMIC_SHARED => value.cast_unsigned() <= function.most_dynamic_shared(),
            PREFERRED_CARVEOUT => (-1..=100).contains(&value),
            _ => false,
        })
    })
}

extern "C" fn set_cache_preference(on_host: usize) -> Status {
    recorded(|| Function::of(on_host, false).map(drop))
}

extern "C" fn occupancy<const IN_MODULE: bool>(
    workgroups: Out<u32>,
    function: usize,
    work_items: i32,
    dynamic_shared: usize,
) -> Status {
    recorded(|| {
        let function = Function::of(function, IN_MODULE)?;
        require(work_items > 0)?;
        Ok(workgroups.set(function.resident_workgroups(work_items as u32, dynamic_shared))?)
    })
}

/// The largest workgroup that the kernel and a positive `limit` allow, and how many of those fill the device.
extern "C" fn best_shape<const IN_MODULE: bool>(
    workgroups: Out<u32>,
    work_items: Out<u32>,
    function: usize,
    dynamic_shared: usize,
    limit: i32,
) -> Status {
    recorded(|| {
        let function = Function::of(function, IN_MODULE)?;
        let size = function.attributes().most_work_items.min(if limit > 0 { limit as u32 } else { u32::MAX });
        work_items.set(size)?;
        Ok(workgroups.set(AmdGpu::COMPUTE_UNITS * function.resident_workgroups(size, dynamic_shared))?)
    })
}
