//! The ioctls of the two modes of IPC: dma-bufs, and the legacy handles of AMD's `kfd_ipc.c`.

use rankle_device_model::{CountedHandle, Handle};

use super::memory::{add_handle, look_up};
use crate::abi::{INVALID, Result, UserArray, structs};
use crate::memory::{Label, Object, find_dmabuf, flags};
use crate::process::Process;

structs! {
    pub struct DescribeDmabuf {
        bytes: u64,
        metadata: UserArray<u8>,
        metadata_bytes: u32,
        gpu_id: u32,
        flags: u32,
        descriptor: i32,
    }

    pub struct ImportDmabuf { address: usize, handle: u64, gpu_id: u32, descriptor: i32 }

    pub struct ExportDmabuf { handle: u64, open_flags: u32, descriptor: i32 }

    pub struct ImportHandle { handle: u64, address: usize, mmap_offset: usize, shared: [u8; 16], gpu_id: u32, flags: u32 }

    pub struct ExportHandle { handle: u64, shared: [u8; 16], gpu_id: u32, flags: u32 }
}

pub fn describe_dmabuf(process: &Process, request: &mut DescribeDmabuf) -> Result {
    let buffer = find_dmabuf(process, request.descriptor)?;
    let Label { device, flags, metadata, .. } = Label::read(&process.session, buffer)?;
    (request.bytes, request.gpu_id) = (buffer.bytes, process.gpu_id(device));
    request.flags = flags & (flags::VRAM | flags::GTT | flags::PUBLIC);
    let room = std::mem::replace(&mut request.metadata_bytes, metadata.bytes);
    match request.metadata {
        array if array.is_null() => Ok(()),
        _ if room < metadata.bytes => Err(INVALID),
        array => array.write_all(metadata.data.into_iter().take(metadata.bytes as usize)),
    }
}

pub fn import_dmabuf(process: &Process, request: &mut ImportDmabuf) -> Result {
    process.device(request.gpu_id)?;
    let object = Object::import(process, find_dmabuf(process, request.descriptor)?)?;
    (request.handle, _) = add_handle(process, request.gpu_id, request.address, object, None)?;
    Ok(())
}

pub fn export_dmabuf(process: &Process, request: &mut ExportDmabuf) -> Result {
    let (object, _) = look_up(&process.memory(), request.handle, INVALID)?;
    request.descriptor = object.export(&process.session, request.open_flags)?;
    Ok(())
}

/// A handle of KFD has one legacy handle, with the flags of its first export, and keeps that valid until it is freed.
pub fn export_handle(process: &Process, request: &mut ExportHandle) -> Result {
    process.device(request.gpu_id)?;
    let (session, mut memory) = (&process.session, process.memory());
    let (object, _) = look_up(&memory, request.handle, INVALID)?;
    let legacy = match &mut memory.handle_mut(request.handle as u32).ok_or(INVALID)?.legacy {
        Some(legacy) => legacy,
        vacant => {
            let buffer = object.buffer()?;
            Label { ipc_flags: request.flags, ..object.share(session)? }.write(session, buffer)?;
            vacant.insert(CountedHandle::create(session, buffer)?)
        }
    };
    request.shared = legacy.export()?.to_bytes();
    Ok(())
}

/// The importer too keeps the legacy handle valid.
pub fn import_handle(process: &Process, request: &mut ImportHandle) -> Result {
    process.device(request.gpu_id)?;
    let legacy = CountedHandle::open(&process.session, &Handle::from_bytes(request.shared))?;
    let object = Object::import(process, legacy.buffer())?;
    request.flags = Label::read(&process.session, legacy.buffer())?.ipc_flags;
    (request.handle, request.mmap_offset) =
        add_handle(process, request.gpu_id, request.address, object, Some(legacy))?;
    Ok(())
}
