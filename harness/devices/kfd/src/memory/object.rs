//! A buffer object, and how it passes to other processes.

use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::fs::FileExt;

use rankle_device_model::{Buffer, KernelDriver, Physical, Session};

use crate::abi::{BAD_DESCRIPTOR, Errno, Plain, Result, structs};
use crate::process::Process;

/// The flags of `AMDKFD_IOC_ALLOC_MEMORY_OF_GPU`.
pub mod flags {
    pub const VRAM: u32 = 1 << 0;
    pub const GTT: u32 = 1 << 1;
    pub const USERPTR: u32 = 1 << 2;
    pub const DOORBELL: u32 = 1 << 3;
    pub const MMIO_REMAP: u32 = 1 << 4;
    pub const PUBLIC: u32 = 1 << 29;
    pub const WRITABLE: u32 = 1 << 31;
}

pub struct Object {
    pub backing: Backing,
    pub bytes: usize,
    /// The GPU for which it was made, even if it is host memory.
    pub device: u32,
    pub flags: u32,
}

pub enum Backing {
    /// VRAM, or the driver's host memory, which is called GTT.
    Buffer(Physical),
    /// What the CPU has at this address: the program's own memory, or registers.
    Host(usize),
}

structs! {
    /// What all processes that have a buffer know of it. It is written when the buffer is first shared.
    pub struct Label {
        device: u32,
        flags: u32,
        /// What the exporter of a legacy handle has to say to its importers.
        ipc_flags: u32,
        is_written: u32,
        metadata: Metadata,
    }

    /// What programs attach to a buffer through DRM.
    pub struct Metadata {
        flags: u64,
        tiling: u64,
        bytes: u32,
        data: [u8; 256],
        _padding: u32,
    }
}

impl Label {
    pub fn read(session: &Session, buffer: Buffer) -> Result<Self> {
        let mut label = Self::zeroed();
        let _bytes = session.open_label(buffer)?.read_at(label.bytes(), 0)?;
        Ok(label)
    }

    pub fn write(mut self, session: &Session, buffer: Buffer) -> Result {
        Ok(session.open_label(buffer)?.write_all_at(self.bytes(), 0)?)
    }
}

/// The buffer of a dma-buf.
pub fn find_dmabuf(process: &Process, descriptor: RawFd) -> Result<Buffer> {
    // SAFETY: the call takes no pointer.
    if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0 {
        return Err(BAD_DESCRIPTOR);
    }
    Ok(process.session.find_descriptor(descriptor)?)
}

impl Object {
    /// Allocates VRAM or GTT, as `flags` say.
    pub fn allocate(process: &Process, device: u32, bytes: usize, flags: u32) -> Result<Self> {
        let session = &process.session;
        let buffer = match flags & flags::VRAM {
            0 => session.allocate_on_host(bytes as u64)?,
            _ => session.allocate(device, bytes as u64)?,
        };
        Ok(Self { backing: Backing::Buffer(Physical::new(session, buffer, false)), bytes, device, flags })
    }

    pub fn on_host(address: usize, device: u32, bytes: usize, flags: u32) -> Self {
        Self { backing: Backing::Host(address), bytes, device, flags }
    }

    /// Takes a reference to a buffer that was shared.
    pub fn import(process: &Process, buffer: Buffer) -> Result<Self> {
        process.session.keep(buffer)?;
        let backing = Backing::Buffer(Physical::new(&process.session, buffer, true));
        let Label { device, flags, .. } = Label::read(&process.session, buffer)?;
        // AMD's driver keeps a read-only buffer so for its importers. Linux's does not.
        let flags = match process.config().kernel_driver {
            KernelDriver::Linux => flags | flags::WRITABLE,
            KernelDriver::Amd => flags,
        };
        Ok(Self { backing, bytes: buffer.bytes as usize, device, flags })
    }

    /// The buffer behind it. Linux refuses to share or to map any other object.
    pub fn buffer(&self) -> Result<Buffer> {
        match &self.backing {
            Backing::Buffer(physical) => Ok(physical.buffer()),
            Backing::Host(_) => Err(Errno(libc::EPERM)),
        }
    }

    /// Readies the buffer for other processes, and gives its label.
    pub fn share(&self, session: &Session) -> Result<Label> {
        let mut label = Label::read(session, self.buffer()?)?;
        if label.is_written == 0 {
            label = Label { device: self.device, flags: self.flags, is_written: 1, ..label };
            label.write(session, self.buffer()?)?;
        }
        Ok(label)
    }

    /// Makes a dma-buf. `open_flags` may have `O_CLOEXEC`.
    pub fn export(&self, session: &Session, open_flags: u32) -> Result<RawFd> {
        self.share(session)?;
        let descriptor = session.export_descriptor(self.buffer()?)?.into_raw_fd();
        if open_flags as i32 & libc::O_CLOEXEC == 0 {
            // SAFETY: the call takes no pointer.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) };
        }
        Ok(descriptor)
    }
}
