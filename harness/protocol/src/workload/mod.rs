//! Workloads: correct multi-rank programs, as values that a case can hold.
//!
//! Each has a default, and a setter for each of its parameters. [`Program`] is your own.
//!
//! ```
//! # use rankle_protocol::workload;
//! use workload::{Collective, Operation, Workload};
//!
//! let broadcasts = Collective::of(Operation::Bcast).count(1000).rounds(3);
//! assert_eq!((broadcasts.count, broadcasts.fatal_errors), (1000, false));
//! assert!(Workload::from(broadcasts).needs().mpi_launcher);
//! ```

mod ascend;
mod cflags;
mod gpu;
mod load_cost;
mod mpi;
mod nccl;
mod openshmem;
mod program;
mod ucx;

pub use ascend::*;
#[doc(hidden)]
pub use cflags::FlagPath;
pub use gpu::*;
pub use load_cost::*;
pub use mpi::*;
pub use nccl::*;
pub use openshmem::*;
pub use program::*;
use serde::{Deserialize, Serialize};
pub use ucx::*;

/// What must be there for a workload to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// The program that each rank runs.
    pub program: RankProgram,
    /// Whether an MPI's launcher must start the ranks.
    pub mpi_launcher: bool,
    /// The libraries that it loads by name.
    pub libraries: &'static [&'static str],
    /// The fewest ranks that make sense.
    pub min_ranks: u32,
}

/// Which executable does a workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RankProgram {
    /// Ours, built for the toolchain's MPI ABI.
    Mpi,
    /// Ours, which links no stack and loads it at run time.
    Loader,
    /// The user's.
    Own,
}

const MPI: Needs = Needs { program: RankProgram::Mpi, mpi_launcher: true, libraries: &[], min_ranks: 1 };
const MPI_PAIR: Needs = Needs { min_ranks: 2, ..MPI };
const OPENSHMEM: Needs = Needs { program: RankProgram::Loader, libraries: &[OPENSHMEM_LIBRARY], ..MPI };
const LOADER: Needs = Needs { program: RankProgram::Loader, mpi_launcher: false, ..MPI };
const OWN: Needs = Needs { program: RankProgram::Own, mpi_launcher: false, ..MPI };

macro_rules! workloads {
    ($($name:ident $(($value:ident))?: $needs:expr,)+) => {
        /// Any workload. In a case file, `kind` says which.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind", rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Workload {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)+
        }

        impl Workload {
            /// What must be there for it to run.
            pub fn needs(&self) -> Needs {
                match self {
                    $(Self::$name($($value,)? ..) => $needs,)+
                }
            }
        }

        $(impl From<$name> for Workload {
            fn from(workload: $name) -> Self {
                Self::$name(workload)
            }
        })+
    };
}

workloads! {
    Program: OWN,
    MemfabricPut: MEMFABRIC,
    AclshmemPut: ACLSHMEM,
    AclshmemPutOverMpi: ACLSHMEM_OVER_MPI,
    HcclAllreduce: HCCL,
    ProfilerControl: PROFILER,
    PointToPoint: MPI_PAIR,
    Collective: MPI,
    Window: MPI_PAIR,
    Churn: MPI_PAIR,
    Hoard: MPI,
    Sessions: MPI,
    Graphs: MPI_PAIR,
    BlockBroadcast: MPI_PAIR,
    DeviceMessages: MPI_PAIR,
    ExportThenFree: LOADER,
    SymmetricPut: OPENSHMEM,
    NcclUniqueId(it): it.ccl.needs(),
    NcclAllreduce(it): it.ccl.needs(),
    LoadCost: Needs { min_ranks: LoadCost::RANKS, ..LOADER },
    UcpLoopback: Needs { libraries: &[UCP_LIBRARY], ..LOADER },
}

impl Workload {
    /// Whether it is a user's program, and not one of rankle's own workloads.
    pub fn is_program(&self) -> bool {
        matches!(self, Self::Program(_))
    }
}

/// Declares a workload's parameters with their defaults, and a setter for each.
macro_rules! parameters {
    ($(#[$meta:meta])* pub struct $type:ident {
        $($(#[$field_meta:meta])* $field:ident: $field_type:ty = $default:expr,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $type {
            $($(#[$field_meta])* pub $field: $field_type,)+
        }

        impl Default for $type {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl $type {
            $($(#[$field_meta])*
            #[must_use]
            pub fn $field(mut self, $field: $field_type) -> Self {
                self.$field = $field;
                self
            })+
        }
    };
}
use parameters;
