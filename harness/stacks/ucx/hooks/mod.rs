//! What UCX needs to reach a GPU.

mod cuda_runtime;
mod modules;

use super::{Setup, StackHooks};
use crate::launch::Job;
use crate::launch::environment::Variables;
use crate::{Case, Result, Toolchain};

pub struct Hooks;

impl StackHooks for Hooks {
    fn skip(&self, case: &Case, toolchain: &Toolchain, env: &Variables) -> Option<String> {
        modules::lack(case.device_of_workload()?, toolchain, env)
    }

    fn prepare(&self, job: &Job, setup: &mut Setup) -> Result<()> {
        if !setup.is_remote
            && let Some(folder) = cuda_runtime::substitute(job, &setup.env)?
        {
            setup.library_path.push(folder);
            setup.warnings.push(cuda_runtime::WARNING.into());
        }
        Ok(())
    }
}
