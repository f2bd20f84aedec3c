//! The workload on HCCL.

use super::cann::ON_CANN;
use super::{Needs, workload};

/// The library that it loads.
pub const HCCL_LIBRARY: &str = "libhccl.so";
/// If it is set, a rank of [`HcclAllreduce`] passes its ints as floats.
pub const HCCL_FLOATS_VARIABLE: &str = "RANKLE_HCCL_FLOATS";

workload! {
    /// In each round the ranks create HCCL communicators, sum ints over each, and destroy them.
    pub struct HcclAllreduce {
        /// The ints in each sum.
        count: u32 = 1024,
        /// The sums over each communicator.
        sums: u32 = 1,
        /// The communicators that exist at once.
        communicators: u32 = 1,
        /// How often all this is done.
        rounds: u32 = 1,
        /// Whether the upper half of the ranks is a second job, which starts on the NPUs of the first.
        second_job: bool = false,
        /// Whether HCCL's memory in the logs must agree with the formula of CANN's manual.
        check_memory: bool = false,
    }
    needs: |it| Needs {
        libraries: &[HCCL_LIBRARY],
        crosses_npu_groups: true,
        ranks_per_device: if it.second_job { 2 } else { 1 },
        ..ON_CANN
    }
}
