//! A `libcudart.so.12` for the virtual driver, on which NVIDIA's own runtime does not start.
//!
//! It keeps no memory state of its own. It looks each call up in `libcuda.so.1` with `dlsym`, which is where rankle's
//! fault injector puts its wrappers.

mod capture;
mod device;
mod driver;
mod handles;
mod launch;
mod memory;
mod pool;
mod registration;
mod status;
mod stream;
mod symbol;
mod unsupported;
