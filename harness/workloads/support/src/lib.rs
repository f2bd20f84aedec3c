//! What the rank programs have in common: their place in the job, guarded buffers, and libraries
//! that are loaded by name.

mod buffer;
mod cuda;
mod exchange;
mod job;
mod library;

pub use buffer::Guarded;
pub use cuda::{DeviceBuffer, Gpu};
pub use job::{Job, Step, Stop, main};
pub use library::Library;
