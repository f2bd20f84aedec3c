//! What the interpreters of GPU kernels share. It knows no instruction set.
//!
//! A launch is a [`Grid`] of blocks, and a block has warps, whose lanes run an instruction together. An instruction
//! set implements [`Kernel`], which runs one warp for one turn. The grid gives the turns in a seeded order, keeps
//! each block's [`Barriers`], and tells its stream whether the kernel works or only waits. Warps reach the device's
//! buffers through [`GlobalMemory`], which checks each access.

#![warn(missing_docs)]

pub mod access;
mod barrier;
mod directed;
mod fault;
pub mod float;
mod grid;
mod memory;
mod polling;

pub use barrier::{Arrival, Barriers, Votes};
pub use fault::{Fault, Result};
pub use grid::{Grid, Kernel, Surroundings, Turn};
pub use memory::{Device, Direction, Extent, GlobalMemory, Window};
pub use polling::Polling;
