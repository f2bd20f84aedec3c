//! The handles that the runtime passes on to the driver as they are.

pub type Stream = usize;
pub type Event = usize;
pub type Pool = usize;

/// `cudaIpcMemHandle_t` or `cudaIpcEventHandle_t`.
#[repr(C)]
pub struct IpcHandle([u8; 64]);
