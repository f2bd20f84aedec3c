//! A virtual `libhsa-runtime64.so.1`: AMD's HSA runtime on rankle's memory model.
//!
//! Agents, memory, IPC and signals work. There are no queues, so only the virtual HIP can launch kernels.
//! Every other call of ROCm 6.1 is refused and named in the ledger.

mod agent;
mod copy;
mod ipc;
mod kernel_memory;
mod memory;
mod pointer;
mod pool;
mod runtime;
mod signal;
mod smi;
mod status;
mod unsupported;
mod visible;
