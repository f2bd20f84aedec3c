//! What the rank programs have in common: their place in the job, guarded buffers, and libraries
//! that are loaded by name.

mod allocator;
mod buffer;
mod exceptions;
mod exchange;
mod gpu;
mod job;
mod library;
pub mod npu;
pub mod pattern;

pub use buffer::Guarded;
pub use exceptions::without_handlers;
pub use gpu::{DeviceBuffer, Gpu};
pub use job::{Job, Step, Stop, main, succeeded};
pub use library::{Library, unset_if_empty};
