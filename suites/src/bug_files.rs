//! The files under `suites/STACK/bugs`, which are compiled in so that an installed rankle needs no checkout.

use rankle::{Case, Result};

/// A plain program whose header comment is its case.
#[derive(Debug)]
#[non_exhaustive]
pub struct BugFile {
    /// The folder under `suites` that it is in.
    pub suite: &'static str,
    /// The name of the file.
    pub name: &'static str,
    /// Its content.
    pub text: &'static str,
}

impl BugFile {
    /// Every one of the catalogue.
    pub const ALL: &[Self] = crate::BUG_FILES;

    /// Its path from the root of the checkout.
    pub fn path(&self) -> String {
        format!("suites/{}/bugs/{}", self.suite, self.name)
    }

    /// Its cases, one for each variant.
    pub fn cases(&self) -> Result<Vec<Case>> {
        Case::from_bug_file(self.suite, self.path(), self.text)
    }
}
