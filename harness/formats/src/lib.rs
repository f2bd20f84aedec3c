//! Readers of vendor output. None of them needs a device or a vendor library, and each keeps its
//! memory bounded whatever the input holds.

pub mod libcost;
pub mod output;
