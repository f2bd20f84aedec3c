//! Running under a site's expectations.

use rankle_toolchain::{Located, Package};

use super::Runner;
use crate::expectations::{Entry, Expectations, Subject};
use crate::{Case, CaseResult, Result};

impl Runner {
    /// Has the site's [`Expectations`] amend every result, and leave cases out.
    pub fn with_expectations(self) -> Result<Self> {
        Ok(Self { expectations: Expectations::load(&self.config)?, ..self })
    }

    /// Those that it runs under.
    pub fn expectations(&self) -> &Expectations {
        &self.expectations
    }

    /// Has results and expectations call the toolchain `alias`, so that those under an emulator stay apart.
    #[must_use]
    pub fn with_alias(self, alias: Option<String>) -> Self {
        Self { alias, ..self }
    }

    pub(super) fn amended(&self, mut result: CaseResult) -> CaseResult {
        result.toolchain = self.alias.clone().unwrap_or(result.toolchain);
        self.expectations.amend(&mut result);
        result
    }

    /// The entry that leaves `case` out on the toolchain called `name`, and the packages of that.
    pub(super) fn left_out(&self, case: &Case, name: &str) -> Option<(&Entry, Vec<Package>)> {
        self.expectations.entries().first()?;
        let packages = match self.locate_for(case, name).ok()? {
            Located::Ready(toolchain) => toolchain.packages.into_iter().filter(Package::is_stack).collect(),
            _ => self.packages_once_installed(case, name).unwrap_or_default(),
        };
        let (toolchain, evidence) = (self.alias.as_deref().unwrap_or(name), self.evidence_for(case));
        let subject =
            Subject { case: &case.name, variant: &case.variant, toolchain, packages: &packages, evidence };
        Some((self.expectations.leaves_out(subject)?, packages))
    }
}
