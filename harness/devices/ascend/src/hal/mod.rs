//! `libascend_hal.so`: the published virtual memory calls of the driver.

mod memory;
mod share;
mod status;
mod unsupported;
