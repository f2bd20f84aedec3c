//! What the user's own stacks mean for a run: their packages join the toolchain's, and a missing library is a skip.

use rankle_toolchain::{Located, Origin, Package, named_packages};

use super::Runner;
use crate::privacy::Secrets;
use crate::sources::UserPackages;
use crate::workload::Workload;
use crate::{Case, Result, Sources, Stack, Toolchain};

impl Runner {
    /// The toolchain called `name`, with the packages of the stacks that `case` brings.
    #[doc(hidden)]
    pub fn locate_for(&self, case: &Case, name: &str) -> Result<Located> {
        let mut located = self.locate(case, name)?;
        if let Located::Ready(toolchain) = &mut located {
            self.add_user_packages(case, toolchain);
        }
        Ok(located)
    }

    /// The packages that `case` will have on the toolchain called `name`, once that is installed.
    pub(super) fn packages_once_installed(&self, case: &Case, name: &str) -> Option<Vec<Package>> {
        let mut toolchain = Toolchain::new(name, Origin::Resolved);
        toolchain.packages = named_packages(name, &self.config_for(case, name)).ok()?;
        self.add_user_packages(case, &mut toolchain);
        Some(toolchain.packages)
    }

    /// The user's stacks that `case` is named after, or that its program uses.
    pub(super) fn stacks_used_by<'a>(&self, case: &'a Case) -> Vec<&'a Stack> {
        let sources = self.sources_if_it_has_stacks(case);
        let is_used = |stack: &Stack| match (&case.workload, &sources) {
            (Workload::Program(program), Some(sources)) => sources.show_use_of(stack, program),
            _ => false,
        };
        case.stacks.iter().filter(|stack| stack.name == case.stack() || is_used(stack)).collect()
    }

    /// The names of the stacks that `case` uses, and of which `packages` has no version.
    pub(super) fn absent_user_stacks(&self, case: &Case, packages: &[Package]) -> Vec<String> {
        let is_absent = |stack: &&Stack| {
            stack.packages_or_itself().iter().all(|own| packages.iter().all(|it| it.name != own.name))
        };
        self.stacks_used_by(case).into_iter().filter(is_absent).map(|stack| stack.name.clone()).collect()
    }

    /// Gives the `if_missing` advice for the first library that `case` uses and that cannot be found.
    pub(super) fn missing_user_library(&self, case: &Case, toolchain: &Toolchain) -> Option<String> {
        let sources = self.sources_if_it_has_stacks(case);
        let search = UserPackages { case, sources: sources.as_ref(), loaded: &[] };
        let mut listed = self.stacks_used_by(case).into_iter().flat_map(|stack| &stack.if_missing);
        let (library, missing) = listed.find(|(name, _)| search.find_library(name, toolchain).is_none())?;
        Some(format!("{} ({library}) was not found: {}", missing.product, missing.remedy))
    }

    fn add_user_packages(&self, case: &Case, toolchain: &mut Toolchain) {
        let sources = self.sources_if_it_has_stacks(case);
        UserPackages { case, sources: sources.as_ref(), loaded: &[] }.add_to(toolchain);
    }

    /// Finds the program's sources only if the case has its own stacks, since that reads all the program's files.
    fn sources_if_it_has_stacks(&self, case: &Case) -> Option<Sources> {
        case.stacks.first()?;
        self.sources_for(case, &Secrets::default())
    }
}
