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

mod cflags;
mod program;

#[doc(hidden)]
pub use cflags::FlagPath;
pub use program::*;
use serde::{Deserialize, Serialize};

use crate::device::DeviceKind;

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
    /// Whether its ranks meet on loopback, and so cannot be spread over nodes.
    pub one_node: bool,
    /// The kind of device whose runtime its libraries use, even in a case that has no device.
    pub runtime: Option<DeviceKind>,
    /// How many of its ranks share a device.
    pub ranks_per_device: u32,
    /// Whether its ranks can reach each other from NPUs of different HCCS groups.
    pub crosses_npu_groups: bool,
    /// Whether it measures device memory, even in a case that watches none for leaks.
    pub measures_device: bool,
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

const LOADER: Needs = Needs {
    program: RankProgram::Loader,
    mpi_launcher: false,
    libraries: &[],
    min_ranks: 1,
    one_node: false,
    runtime: None,
    ranks_per_device: 1,
    crosses_npu_groups: false,
    measures_device: false,
};

macro_rules! workloads {
    ($($name:ident)+) => {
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
                    $(Self::$name(workload) => workload.needs(),)+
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

// The `workloads.rs` of each stack's folder, and a call of `workloads!` with all that they declare.
include!(concat!(env!("OUT_DIR"), "/workloads.rs"));

impl Workload {
    /// Whether it is a user's program, and not one of rankle's own workloads.
    pub fn is_program(&self) -> bool {
        matches!(self, Self::Program(_))
    }
}

/// Declares a workload: its parameters with their defaults and a setter for each, and what it needs.
macro_rules! workload {
    ($(#[$meta:meta])* pub struct $type:ident {
        $($(#[$field_meta:meta])* $field:ident: $field_type:ty = $default:expr,)+
    } needs: $needs:expr) => {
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
            pub(super) fn needs(&self) -> super::Needs {
                let needs: fn(&Self) -> super::Needs = $needs;
                needs(self)
            }

            $($(#[$field_meta])*
            #[must_use]
            pub fn $field(mut self, $field: $field_type) -> Self {
                self.$field = $field;
                self
            })+
        }
    };
}
use workload;
