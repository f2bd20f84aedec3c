//! `libascendcl.so`, and the calls of the runtime beneath it that libraries make directly.

mod copy;
mod device;
mod event;
mod memory;
mod status;
mod stream;
mod topology;
mod unsupported;
