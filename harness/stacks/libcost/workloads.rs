//! The workload that measures what loading a library costs.

use std::num::NonZeroU32;
use std::str::FromStr;

use super::{LOADER, Needs, workload};
use crate::units::Bytes;

workload! {
    /// Three ranks take turns, so that each order of steps has a fresh process. Rank 0 only allocates,
    /// rank 1 loads the library and allocates, and rank 2 loads it between two allocations.
    pub struct LoadCost {
        /// A path, or a name on the toolchain's search path.
        library: String = "libnccl.so.2".into(),
        /// The library's own pair of functions like `cudaMalloc` and `cudaFree`, with a comma between.
        /// Empty for NCCL's, or those of the shared CUDA runtime that it links.
        allocator: String = String::new(),
        /// How many ranks share a GPU. Each pays the cost.
        ranks_per_gpu: NonZeroU32 = NonZeroU32::MIN,
        /// The most resident host memory that those ranks may pay together.
        host_budget: Bytes = Bytes(64 << 20),
        /// The most device memory that they may pay together.
        device_budget: Bytes = Bytes(256 << 20),
    }
    needs: |_| Needs { min_ranks: LoadCost::RANKS, measures_device: true, ..LOADER }
}

impl LoadCost {
    /// How many ranks it has.
    pub const RANKS: u32 = 3;
    /// The variable that overrides `library`.
    pub const LIBRARY_VARIABLE: &str = "LIBCOST_LIBRARY";
    /// The note in which rank 0 leaves the parameters that held.
    pub const SETTINGS_NOTE: &str = "libcost";

    /// These parameters, each overridden by the variable `LIBCOST_` and its name in capitals.
    pub fn overridden(mut self, variables: impl Iterator<Item = (String, String)>) -> Result<Self, String> {
        fn parse<T: FromStr>(name: &str, value: &str, expected: &str) -> Result<T, String> {
            value.trim().parse().map_err(|_| format!("{name} is {value:?}, and must be {expected}"))
        }
        const SIZE: &str = "a whole number of bytes, KiB, MiB or GiB, such as 64MiB";
        const NAMES: &str = "LIBRARY, ALLOCATOR, RANKS_PER_GPU, HOST_BUDGET or DEVICE_BUDGET";
        for (name, value) in variables {
            match name.strip_prefix("LIBCOST_") {
                None => {}
                Some("LIBRARY") => self.library = value,
                Some("ALLOCATOR") => self.allocator = value,
                Some("RANKS_PER_GPU") => self.ranks_per_gpu = parse(&name, &value, "a number from 1")?,
                Some("HOST_BUDGET") => self.host_budget = parse(&name, &value, SIZE)?,
                Some("DEVICE_BUDGET") => self.device_budget = parse(&name, &value, SIZE)?,
                // A misspelt budget would leave the default in force.
                Some(_) => return Err(format!("{name} is unknown; after LIBCOST_ comes {NAMES}")),
            }
        }
        // To `dlopen`, no name means the program itself, which costs nothing.
        if self.library.is_empty() { Err("no library is named".into()) } else { Ok(self) }
    }
}
