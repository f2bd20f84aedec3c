//! Readers of what Huawei's CANN and its tools print. None of them needs a device or a vendor library, and each
//! keeps its memory bounded whatever the input holds.

#![warn(missing_docs)]

mod cursor;
pub mod diagnosis;
pub mod dram;
pub mod errmsg;
pub mod npu_smi;
pub mod plog;
mod text;

pub use rankle_profiler as profiler;
