//! Running under a site's expectations.

use rankle_toolchain::{Located, Package};

use super::Runner;
use crate::expectations::{Entry, Expectations, Subject};
use crate::{Case, CaseResult, Result};

impl Runner {
    /// Applies the site's [`Expectations`], which amend every result and may skip cases.
    pub fn with_expectations(self) -> Result<Self> {
        Ok(Self { expectations: Expectations::load(&self.config)?, ..self })
    }

    /// The expectations that the runner applies.
    pub fn expectations(&self) -> &Expectations {
        &self.expectations
    }

    /// Renames the toolchain to `alias` in results and expectations, so that runs under an emulator stay apart.
    #[must_use]
    pub fn with_alias(self, alias: Option<String>) -> Self {
        Self { alias, ..self }
    }

    pub(super) fn amended(&self, mut result: CaseResult) -> CaseResult {
        result.toolchain = self.alias.clone().unwrap_or(result.toolchain);
        self.expectations.amend(&mut result);
        result
    }

    /// Returns the entry that skips `case` on the toolchain called `name`, and that toolchain's packages.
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
