//! Finds the errors that a case would stop at, without running, building or downloading anything.

use rankle_toolchain::Located;

use super::Runner;
use crate::launch::wrapper::Wrapping;
use crate::launch::{compile, launcher, program};
use crate::workload::Workload;
use crate::{Case, Error, Evidence, PayloadPart, Result, Toolchain};

impl Runner {
    /// Fails if `case`, which is not [skipped](Runner::skip) on the toolchain called `name`, could not give a verdict.
    pub fn check_ready(&self, case: &Case, name: &str) -> Result<()> {
        let case = &*self.configured(case);
        case.validate()?;
        self.check_confinement(case)?;
        let Located::Ready(toolchain) = self.locate_for(case, name)? else { return Ok(()) };
        launcher::choose(case, &toolchain, &self.config)?;
        self.check_device_and_program(case, &toolchain)?;
        if let Workload::Program(users) = &case.workload
            && !case.carries_files()
            && let Some(compiler) = compile::missing_compiler(
                &users.path,
                &toolchain,
                &self.environment_for(case, &toolchain.packages),
            )
        {
            return Err(Error::Program(format!("{:?} needs a compiler: install {compiler}", users.path)));
        }
        self.payload.check_obtainable(&PayloadPart::of_job(case, self.evidence_for(case)), &toolchain)
    }

    /// Fails if the real device of `case` cannot be opened, or its program or wrapper cannot be found.
    pub(super) fn check_device_and_program(&self, case: &Case, toolchain: &Toolchain) -> Result<()> {
        if let Some(device) = case.device.as_ref().filter(|_| self.evidence_for(case) == Evidence::Hardware)
            && !self.is_remote(case, Some(toolchain))
        {
            device.hardware()?;
        }
        if let Workload::Program(program) = &case.workload
            && !case.carries_files()
        {
            program::find(program, case, toolchain)?;
        }
        Wrapping::of(case, toolchain).map(drop)
    }
}
