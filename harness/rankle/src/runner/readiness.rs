//! The errors that a case would stop at, found without running, building or downloading anything.

use rankle_toolchain::Located;

use super::Runner;
use crate::launch::{compile, environment, launcher, program};
use crate::workload::Workload;
use crate::{Case, Error, Evidence, PayloadPart, Result};

impl Runner {
    /// Fails if `case`, which is not [skipped](Runner::skip) on the toolchain called `name`, could not give a verdict.
    pub fn check_ready(&self, case: &Case, name: &str) -> Result<()> {
        let case = &*self.configured(case);
        case.validate()?;
        self.check_confinement(case)?;
        let Located::Ready(toolchain) = self.locate_for(case, name)? else { return Ok(()) };
        let evidence = self.evidence_for(case);
        launcher::choose(case, &toolchain, &self.config)?;
        if let Some(device) = case.device.as_ref().filter(|_| evidence == Evidence::Hardware)
            && !self.is_remote(case, Some(&toolchain))
        {
            device.hardware()?;
        }
        if let Workload::Program(users) = &case.workload
            && !case.carries_files()
        {
            program::find(users, case, &toolchain)?;
            let (inherited, overrides) = (environment::inherited_by(case), self.overrides_for(case));
            let env = environment::of_case(inherited, case, &toolchain.packages, evidence, overrides);
            if let Some(compiler) = compile::missing_compiler(&users.path, &toolchain, &env) {
                return Err(Error::Program(format!("{:?} needs a compiler: install {compiler}", users.path)));
            }
        }
        self.payload.check_obtainable(&PayloadPart::of_job(case, evidence), &toolchain)
    }
}
