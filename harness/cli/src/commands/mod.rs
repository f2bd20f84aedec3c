//! One module per subcommand.

mod libcost;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Estimate the device memory that loading a CUDA or HIP library takes
    Libcost(libcost::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Libcost(args) => libcost::run(args),
        }
    }
}
