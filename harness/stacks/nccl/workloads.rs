//! Workloads on NCCL, or on RCCL, which has the same interface.

use super::{HIP_LIBRARY, LOADER, Needs, workload};

/// The variable that gives a rank another GPU than the one with its own number.
pub const GPU_VARIABLE: &str = "RANKLE_GPU";

crate::named_enum! {
    /// A library with NCCL's interface.
    #[non_exhaustive]
    pub enum Ccl as "collective library" {
        /// NVIDIA's.
        Nccl = "nccl",
        /// AMD's.
        Rccl = "rccl",
    }
}

impl Ccl {
    /// Its file.
    pub const fn library(self) -> &'static str {
        self.needs().libraries[0]
    }

    const fn needs(self) -> Needs {
        match self {
            Self::Nccl => Needs { libraries: &["libnccl.so"], ..LOADER },
            Self::Rccl => Needs { libraries: &["librccl.so", HIP_LIBRARY], ..LOADER },
        }
    }
}

workload! {
    /// Each rank makes a communicator's id, which opens the bootstrap socket and touches no device.
    pub struct NcclUniqueId {
        /// On which library.
        ccl: Ccl = Ccl::Nccl,
    }
    needs: |it| it.ccl.needs()
}

workload! {
    /// The ranks form a communicator, with a GPU each, and sum `int`s.
    pub struct NcclAllreduce {
        /// On which library.
        ccl: Ccl = Ccl::Nccl,
        /// How many `int`s each rank has.
        count: u32 = 1024,
        /// How often they are copied to the device, summed and copied back.
        rounds: u32 = 1,
        /// Leaves the sum out, as the control of a leak.
        copies_only: bool = false,
    }
    needs: |it| it.ccl.needs()
}
