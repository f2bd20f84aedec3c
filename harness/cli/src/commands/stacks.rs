//! The subcommands and options that belong to one stack. Their code is the `command.rs` in that stack's folder.

#[path = "../../../stacks/libcost/command.rs"]
mod libcost;
#[path = "../../../stacks/cann/command.rs"]
mod plog;
#[path = "../../../stacks/profiler/command.rs"]
mod profiler;

use std::process::ExitCode;

pub use profiler::profile_settings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Estimate the device memory that loading a CUDA or HIP library takes
    Libcost(libcost::Args),
    /// Show memory use and the first error in CANN logs, or compare two runs
    Plog(plog::Args),
    /// Check a configuration file of Ascend's service profiler
    Profiler(profiler::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Libcost(args) => libcost::run(args),
            Self::Plog(args) => plog::run(args),
            Self::Profiler(args) => profiler::run(args),
        }
    }
}
