//! A virtual `libnvidia-ml.so.1`: the names, memory and links of the devices in a ledger.
//!
//! It only reads the ledger, so a process that loads nothing else can watch a job. As with the real
//! library, `CUDA_VISIBLE_DEVICES` means nothing to it.

mod device;
mod library;
mod links;
mod memory;
mod status;
mod unsupported;
