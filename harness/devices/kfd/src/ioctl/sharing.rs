//! The ioctls of the two modes of IPC: dma-bufs, and the legacy handles of AMD's `kfd_ipc.c`.

use rankle_device_model::Handle;

use super::memory::{add_handle, look_up};
use crate::abi::{INVALID, Result, UserArray, structs};
use crate::memory::{Label, Object, flags};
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
    let buffer = process.session.find_descriptor(request.descriptor)?;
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
    let object = Object::import(process, process.session.find_descriptor(request.descriptor)?)?;
    (request.handle, _) = add_handle(process, object, request.address)?;
    Ok(())
}

pub fn export_dmabuf(process: &Process, request: &mut ExportDmabuf) -> Result {
    let (object, _) = look_up(&process.memory(), request.handle)?;
    request.descriptor = object.export(&process.session, request.open_flags)?;
    Ok(())
}

/// A legacy handle keeps nothing. It can be imported for as long as its buffer exists.
pub fn export_handle(process: &Process, request: &mut ExportHandle) -> Result {
    let (object, _) = look_up(&process.memory(), request.handle)?;
    let (session, buffer) = (&process.session, object.buffer()?);
    Label { ipc_flags: request.flags, ..object.share(session)? }.write(session, buffer)?;
    request.shared = session.share(buffer)?.to_bytes();
    Ok(())
}

pub fn import_handle(process: &Process, request: &mut ImportHandle) -> Result {
    process.device(request.gpu_id)?;
    let buffer = process.session.find(&Handle::from_bytes(request.shared))?;
    let object = Object::import(process, buffer)?;
    request.flags = Label::read(&process.session, buffer)?.ipc_flags;
    (request.handle, request.mmap_offset) = add_handle(process, object, request.address)?;
    Ok(())
}
