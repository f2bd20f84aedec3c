//! What the rank programs have in common: their place in the job, guarded buffers, and libraries
//! that are loaded by name.

mod buffer;
mod exchange;
mod gpu;
mod job;
mod library;

pub use buffer::Guarded;
pub use gpu::{DeviceBuffer, Gpu, select_hip_device};
pub use job::{Job, Step, Stop, main};
pub use library::Library;
