//! One module per subcommand.

mod libcost;
mod toolchain;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Estimate the device memory that loading a CUDA or HIP library takes
    Libcost(libcost::Args),
    /// List or install the stacks that jobs run on
    Toolchain(toolchain::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Libcost(args) => libcost::run(args),
            Self::Toolchain(args) => toolchain::run(args),
        }
    }
}
