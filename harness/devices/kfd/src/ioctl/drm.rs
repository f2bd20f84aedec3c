//! The ioctls of a render node, through which libdrm imports and maps buffers.

use std::os::fd::RawFd;
use std::sync::Arc;

use rankle_device_model::page_size;

use super::{Request, drm_info, refuse};
use crate::abi::{Errno, INVALID, Result, UserArray, structs};
use crate::memory::{DrmFile, Handle, Label, Mapping, Memory, Metadata, Object, Owner, find_dmabuf, flags};
use crate::nodes::Node;
use crate::process::Process;

const NO_SUCH_HANDLE: Errno = Errno(libc::ENOENT);

// The operations on an object's metadata, on its addresses, and on itself.
const SET_METADATA: u32 = 1;
const GET_METADATA: u32 = 2;
const MAP: u32 = 1;
const UNMAP: u32 = 2;
const CLEAR: u32 = 3;
const REPLACE: u32 = 4;
const DESCRIBE: u32 = 0;

const PAGE_WRITABLE: u32 = 1 << 2;
const DOMAIN_GTT: u64 = 2;
const DOMAIN_VRAM: u64 = 4;

structs! {
    struct Prime { handle: u32, open_flags: u32, descriptor: i32 }

    struct MetadataRequest { handle: u32, operation: u32, metadata: Metadata }

    struct AddressRequest {
        handle: u32,
        _padding: u32,
        operation: u32,
        flags: u32,
        address: usize,
        offset: usize,
        bytes: usize,
    }

    struct ObjectRequest { handle: u32, operation: u32, result: UserArray<u64> }
}

/// An open render node.
struct Client {
    process: &'static Process,
    device: u32,
    file: DrmFile,
}

pub fn answer(
    process: &'static Process,
    device: u32,
    node: Node,
    descriptor: RawFd,
    request: Request,
) -> Result {
    let client = || DrmFile::of(process, node, descriptor).map(|file| Client { process, device, file });
    match request.number() {
        0x00 => request.with(drm_info::get_version),
        0x05 => request.with(drm_info::get_client),
        0x09 => request.with(|handle| client()?.close(*handle)),
        0x2d => request.with(|it| client()?.export(it)),
        0x2e => request.with(|it| client()?.import(it)),
        0x41 => request.with(|it| client()?.get_offset(it)),
        0x45 => request.with(|it| drm_info::query(process, device, it)),
        0x46 => request.with(|it| client()?.metadata(it)),
        0x48 => request.with(|it| client()?.change_addresses(it)),
        0x50 => request.with(|it| client()?.describe(it)),
        number => refuse(format_args!("ioctl {number:#04x} of /dev/dri")),
    }
}

impl Client {
    fn object(&self, number: u32) -> Result<Arc<Object>> {
        let memory = self.process.memory();
        let handle = memory.handle(number).filter(|handle| handle.owner == Owner::Gem(self.file));
        handle.map(|handle| Arc::clone(&handle.object)).ok_or(NO_SUCH_HANDLE)
    }

    fn close(&self, number: u32) -> Result {
        self.object(number).map_err(|_| INVALID)?;
        self.process.memory().close(number);
        Ok(())
    }

    fn export(&self, request: &mut Prime) -> Result {
        if request.open_flags as i32 & !(libc::O_CLOEXEC | libc::O_RDWR) != 0 {
            return Err(INVALID);
        }
        request.descriptor =
            self.object(request.handle)?.export(&self.process.session, request.open_flags)?;
        Ok(())
    }

    /// A file has one handle for a buffer, however often it imports it. libdrm counts the references to that.
    fn import(&self, request: &mut Prime) -> Result {
        let (buffer, owner) = (find_dmabuf(self.process, request.descriptor)?, Owner::Gem(self.file));
        let mut memory = self.process.memory();
        request.handle =
            match memory.find_handle(|it: &Handle| it.owner == owner && it.object.buffer() == Ok(buffer)) {
                Some(number) => number,
                None => memory.add_handle(Object::import(self.process, buffer)?, owner, None)?,
            };
        Ok(())
    }

    /// The offset takes the place of the handle.
    fn get_offset(&self, request: &mut usize) -> Result {
        self.object(*request as u32)?;
        *request = Memory::offset_of(*request as u32);
        Ok(())
    }

    fn metadata(&self, request: &mut MetadataRequest) -> Result {
        let (session, buffer) = (&self.process.session, self.object(request.handle)?.buffer()?);
        let (label, metadata) = (Label::read(session, buffer)?, request.metadata);
        match request.operation {
            GET_METADATA => request.metadata = label.metadata,
            SET_METADATA if metadata.bytes as usize <= metadata.data.len() => {
                Label { metadata, ..label }.write(session, buffer)?;
            }
            _ => return Err(INVALID),
        }
        Ok(())
    }

    fn change_addresses(&self, request: &mut AddressRequest) -> Result {
        let AddressRequest { handle, operation, address, offset, bytes, .. } = *request;
        let is_valid = bytes > 0 && (address | offset | bytes).is_multiple_of(page_size());
        let range = address..address.checked_add(bytes).filter(|_| is_valid).ok_or(INVALID)?;
        let object = (operation != CLEAR).then(|| self.object(handle)).transpose()?;
        let mut memory = self.process.memory();
        match (operation, object) {
            (CLEAR, _) => memory.unmap(self.device, range),
            (UNMAP, _) => {
                let mapped = memory.mapped_range(self.device, address, handle).ok_or(NO_SUCH_HANDLE)?;
                memory.unmap(self.device, mapped);
            }
            (MAP | REPLACE, Some(object)) if offset.saturating_add(bytes) <= object.bytes => {
                if operation == REPLACE {
                    memory.unmap(self.device, range.clone());
                }
                let (origin, is_writable) =
                    (address.wrapping_sub(offset), request.flags & PAGE_WRITABLE != 0);
                memory.map(self.device, range, Mapping::new(object, origin, is_writable, Some(handle)))?;
            }
            _ => return Err(INVALID),
        }
        Ok(())
    }

    fn describe(&self, request: &mut ObjectRequest) -> Result {
        let object = self.object(request.handle)?;
        let domain = if object.flags & flags::VRAM == 0 { DOMAIN_GTT } else { DOMAIN_VRAM };
        match request.operation {
            DESCRIBE => request.result.write_all([object.bytes as u64, page_size() as u64, domain, 0]),
            operation => refuse(format_args!("DRM_IOCTL_AMDGPU_GEM_OP {operation}")),
        }
    }
}
