//! A virtual `/dev/kfd` and its render nodes, on which AMD's real ROCr, HIP and libdrm run.
//!
//! The library is preloaded. Its `hooks` on libc lead the device files to plain files in the ledger, and answer
//! `ioctl` and `mmap` on those as Linux's `amdgpu` driver would. What that driver keeps for a process is a
//! `Process`: its `memory`, `events` and `queues`.

mod abi;
mod clock;
mod events;
mod hooks;
mod ioctl;
mod memory;
mod nodes;
mod process;
mod queues;
