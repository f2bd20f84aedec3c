//! What a pointer is.

use std::ffi::c_void;

use rankle_device_model::ffi::Out;

use crate::Release;
use crate::objects::{Allocation, Kind};
use crate::runtime::with_runtime;
use crate::status::{Code, Status, refuse};

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
pub struct Attributes {
    memory_type: u32,
    device: i32,
    on_device: usize,
    on_host: usize,
    is_managed: i32,
    flags: u32,
}

impl Attributes {
    fn new<R: Release>(allocation: Allocation, address: usize) -> Self {
        let (memory_type, on_host) = match allocation.kind {
            Kind::Device | Kind::Imported | Kind::Module => (R::MEMORY_TYPES.device, 0),
            Kind::Pinned | Kind::Registered => (R::MEMORY_TYPES.host, address),
            Kind::Managed | Kind::ManagedVariable => (R::MEMORY_TYPES.managed, address),
        };
        let Allocation { device, flags, kind, .. } = allocation;
        Self {
            memory_type,
            device,
            on_device: address,
            on_host,
            is_managed: matches!(kind, Kind::Managed | Kind::ManagedVariable).into(),
            flags,
        }
    }
}

/// `hipPointerGetAttributes`.
pub extern "C" fn attributes<R: Release>(result: Out<Attributes>, address: usize) -> Status {
    const NO_DEVICE: i32 = -2;
    with_runtime(|runtime| {
        let attributes = match (runtime.find(address), R::MEMORY_TYPES.unregistered) {
            (Some(allocation), _) => Attributes::new::<R>(allocation, address),
            (None, Some(memory_type)) => {
                Attributes { memory_type, device: NO_DEVICE, ..Attributes::default() }
            }
            (None, None) => return Err(Code::InvalidValue),
        };
        Ok(result.set(attributes)?)
    })
}

/// `hipPointerGetAttribute`.
pub extern "C" fn attribute<R: Release>(value: Out<c_void>, attribute: u32, address: usize) -> Status {
    const MEMORY_TYPE: u32 = 2;
    const DEVICE_POINTER: u32 = 3;
    const HOST_POINTER: u32 = 4;
    const BUFFER_ID: u32 = 7;
    const IS_MANAGED: u32 = 8;
    const DEVICE_ORDINAL: u32 = 9;
    const RANGE_START: u32 = 11;
    const RANGE_SIZE: u32 = 12;

    with_runtime(|runtime| {
        let allocation = runtime.find(address).ok_or(Code::InvalidValue)?;
        let all = Attributes::new::<R>(allocation, address);
        // SAFETY: the types are those of the header.
        let stored = unsafe {
            match attribute {
                MEMORY_TYPE => value.cast().set(all.memory_type),
                DEVICE_POINTER => value.cast().set(all.on_device),
                HOST_POINTER if all.on_host == 0 => return Err(Code::InvalidValue),
                HOST_POINTER => value.cast().set(all.on_host),
                BUFFER_ID => value.cast().set(allocation.id),
                IS_MANAGED => value.cast().set(all.is_managed != 0),
                DEVICE_ORDINAL => value.cast().set(all.device),
                RANGE_START => value.cast().set(allocation.start),
                RANGE_SIZE => value.cast().set(allocation.bytes),
                _ => return refuse(&format!("hipPointerGetAttribute({attribute})")),
            }
        };
        Ok(stored?)
    })
}
