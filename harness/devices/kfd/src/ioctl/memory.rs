//! The ioctls that allocate memory and map it to GPUs.

use std::sync::Arc;

use rankle_device_model::{CountedHandle, is_all_mapped, page_size};

use crate::abi::{BAD_ADDRESS, Errno, INVALID, NO_MEMORY, Result, UserArray, structs};
use crate::memory::{Attribute, Handle, Mapping, Memory, Object, Owner, flags};
use crate::process::Process;

/// Where `/dev/kfd` has the registers that flush caches.
const MMIO_OFFSET: usize = 1 << 46;

/// Available memory is reported in whole blocks of this size.
const BLOCK_BYTES: u64 = 2 << 20;

const SET_ATTRIBUTES: u32 = 0;
const GET_ATTRIBUTES: u32 = 1;

structs! {
    pub struct Allocate {
        address: usize,
        bytes: usize,
        handle: u64,
        /// For the program's own memory, it is given as the CPU's address.
        mmap_offset: usize,
        gpu_id: u32,
        flags: u32,
    }

    pub struct Map { handle: u64, gpu_ids: UserArray<u32>, count: u32, done: u32 }

    pub struct Available { bytes: u64, gpu_id: u32, _padding: u32 }

    /// Its attributes follow it.
    pub struct SvmRequest { start: usize, bytes: usize, operation: u32, count: u32 }
}

/// Gives an object a handle of KFD, and returns that with the object's offset for `mmap`.
pub fn add_handle(
    process: &Process,
    gpu_id: u32,
    address: usize,
    object: Object,
    legacy: Option<CountedHandle>,
) -> Result<(u64, usize)> {
    address.checked_add(object.bytes).filter(|_| address.is_multiple_of(page_size())).ok_or(INVALID)?;
    let number = process.memory().add_handle(object, Owner::Kfd { gpu_id, address }, legacy)?;
    Ok((u64::from(gpu_id) << 32 | u64::from(number), Memory::offset_of(number)))
}

/// The object of a handle of KFD, and its address on the GPUs. Linux's ioctls differ in the error for an `unknown` one.
pub fn look_up(memory: &Memory, handle: u64, unknown: Errno) -> Result<(Arc<Object>, usize)> {
    match memory.handle(handle as u32) {
        Some(Handle { object, owner: Owner::Kfd { gpu_id, address }, .. })
            if u64::from(*gpu_id) == handle >> 32 =>
        {
            Ok((Arc::clone(object), *address))
        }
        _ => Err(unknown),
    }
}

pub fn allocate(process: &Process, request: &mut Allocate) -> Result {
    let Allocate { address, mmap_offset, flags, .. } = *request;
    let device = process.device(request.gpu_id)?;
    let bytes =
        request.bytes.checked_next_multiple_of(page_size()).filter(|&bytes| bytes > 0).ok_or(INVALID)?;
    let is_registers = flags & (flags::DOORBELL | flags::MMIO_REMAP) != 0;
    let object = if flags & (flags::VRAM | flags::GTT) != 0 {
        Object::allocate(process, device, bytes, flags)?
    } else if flags & flags::USERPTR != 0 {
        if mmap_offset == 0 || !mmap_offset.is_multiple_of(page_size()) {
            return Err(INVALID);
        }
        is_all_mapped(mmap_offset, bytes)
            .then(|| Object::on_host(mmap_offset, device, bytes, flags))
            .ok_or(BAD_ADDRESS)?
    } else if is_registers {
        Object::on_host(address, device, bytes, flags)
    } else {
        return Err(INVALID);
    };
    let (handle, offset) = add_handle(process, request.gpu_id, address, object, None)?;
    (request.handle, request.mmap_offset) = (handle, if is_registers { MMIO_OFFSET } else { offset });
    Ok(())
}

pub fn free(process: &Process, handle: u64) -> Result {
    let mut memory = process.memory();
    let (_, address) = look_up(&memory, handle, INVALID)?;
    memory.free(handle as u32, address)
}

pub fn map(process: &Process, request: &mut Map) -> Result {
    let mut memory = process.memory();
    let (object, origin) = look_up(&memory, request.handle, NO_MEMORY)?;
    // An object that was made with no address is only mapped through DRM.
    let range = (origin != 0).then_some(origin..origin + object.bytes).ok_or(INVALID)?;
    let is_writable = object.flags & flags::WRITABLE != 0;
    let number = request.handle as u32;
    let mapping = Mapping::new(object, origin, is_writable, Some(number));
    // Mappings are not counted: a second one changes nothing.
    for_each_gpu(process, request, |device| match memory.mapped_range(device, origin, number) {
        Some(_) => Ok(()),
        None => memory.map(device, range.clone(), mapping.clone()),
    })
}

pub fn unmap(process: &Process, request: &mut Map) -> Result {
    let mut memory = process.memory();
    let ((_, address), number) = (look_up(&memory, request.handle, NO_MEMORY)?, request.handle as u32);
    for_each_gpu(process, request, |device| {
        let range = memory.mapped_range(device, address, number).ok_or(INVALID)?;
        memory.unmap(device, range);
        Ok(())
    })
}

/// The request counts the GPUs that are done, so that the program can resume it.
fn for_each_gpu(process: &Process, request: &mut Map, mut change: impl FnMut(u32) -> Result) -> Result {
    if request.count == 0 || request.done > request.count {
        return Err(INVALID);
    }
    while request.done < request.count {
        change(process.device(request.gpu_ids.read(request.done as usize)?)?)?;
        request.done += 1;
    }
    Ok(())
}

pub fn available(process: &Process, request: &mut Available) -> Result {
    let used = process.session.ledger().used(process.device(request.gpu_id)?)?;
    request.bytes = process.config().capacity.saturating_sub(used) / BLOCK_BYTES * BLOCK_BYTES;
    Ok(())
}

pub fn svm(process: &Process, request: &mut SvmRequest, attributes: UserArray<Attribute>) -> Result {
    let SvmRequest { start, bytes, operation, count } = *request;
    if start == 0 || bytes == 0 || !(start | bytes).is_multiple_of(page_size()) {
        return Err(INVALID);
    }
    let range = start..start.checked_add(bytes).filter(|_| is_all_mapped(start, bytes)).ok_or(BAD_ADDRESS)?;
    let mut memory = process.memory();
    (0..count as usize).try_for_each(|index| match operation {
        SET_ATTRIBUTES => memory.svm.set(process, &range, attributes.read(index)?),
        GET_ATTRIBUTES => attributes.write(index, memory.svm.get(process, &range, attributes.read(index)?)?),
        _ => Err(INVALID),
    })
}
