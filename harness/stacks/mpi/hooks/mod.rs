//! The settings that single MPIs need.

mod cray;
pub mod default_toolchains;
mod open_mpi;

use super::{Setup, StackHooks};
use crate::launch::Job;
use crate::launch::environment::Variables;
use crate::{Case, Result, Toolchain};

pub struct Hooks;

impl StackHooks for Hooks {
    fn skip(&self, case: &Case, toolchain: &Toolchain, env: &Variables) -> Option<String> {
        case.device_of_workload().and_then(|_| open_mpi::lack_of_cuda(toolchain, env))
    }

    fn prepare(&self, job: &Job, setup: &mut Setup) -> Result<()> {
        open_mpi::add_defaults(&mut setup.env, job);
        setup.preload.extend(cray::gpu_support(&mut setup.env, job));
        Ok(())
    }
}
