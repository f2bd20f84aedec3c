//! Filling the gaps of a baseline from older runs, so that one bad night hides no regression.

use std::collections::BTreeSet;
use std::path::Path;

use rankle::{CaseResult, Verdict};

use super::{Error, Runs};
use crate::counted;

type ResultKey = (String, String, String);

fn place(result: &CaseResult) -> ResultKey {
    (result.case.clone(), result.variant.clone(), result.toolchain.clone())
}

impl Runs {
    /// Reads the first of `folders`. The others, newest first, replace its broken toolchains and inconclusive
    /// results.
    pub fn load_baseline(folders: &[impl AsRef<Path>]) -> Result<Option<Self>, Error> {
        let Some((newest, older)) = folders.split_first() else { return Ok(None) };
        let mut baseline = Self::load(&[newest])?;
        for folder in older {
            baseline.fill_from(Self::load(&[folder])?);
        }
        Ok(Some(baseline))
    }

    fn fill_from(&mut self, mut older: Self) {
        let places = |keep: fn(&CaseResult) -> bool| -> BTreeSet<ResultKey> {
            self.results.iter().filter(|result| keep(result)).map(place).collect()
        };
        let (present, settled) = (places(|_| true), places(|it| it.verdict != Verdict::Inconclusive));
        older.results.retain(|result| {
            let is_gap = present.contains(&place(result)) || self.is_broken(&result.toolchain);
            result.outcome.is_some() && is_gap && !settled.contains(&place(result))
        });
        if older.results.is_empty() {
            return;
        }
        let filled = BTreeSet::from_iter(older.results.iter().map(place));
        self.notes.push(format!("{} from {}", counted(filled.len(), "case is", "cases are"), older.name()));
        self.results.retain(|result| !filled.contains(&place(result)));
        self.results.append(&mut older.results);
    }
}
