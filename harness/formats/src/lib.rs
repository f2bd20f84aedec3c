//! Readers of vendor output. None of them needs a device or a vendor library, and each keeps its
//! memory bounded whatever the input holds.

#![warn(missing_docs)]

pub mod diagnosis;
pub mod dram;
pub mod errmsg;
pub mod libcost;
pub mod npu_smi;
pub mod output;
pub mod plog;
pub mod profiler;
pub mod text;
