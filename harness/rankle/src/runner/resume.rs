//! Decides whether a stored result is still current, so that a resumed run need not repeat it.

use std::path::Path;
use std::time::SystemTime;

use rankle_toolchain::Located;

use super::{Runner, experiment};
use crate::{Case, CaseResult, Record, SourceFile, Sources};

impl Runner {
    /// Whether `result` is of `case` on `toolchain` as both are now: with the same settings, program, inputs,
    /// packages and libraries. A case that did not run has no such result.
    pub fn is_current(&self, result: &CaseResult, case: &Case, toolchain: &str) -> bool {
        let record = result.record.as_ref().and_then(|folder| Record::load(folder).ok());
        let located = self.locate_for(&self.configured(case), toolchain);
        let (Some(record), Ok(Located::Ready(found))) = (record, located) else {
            return false;
        };
        let inputs = Sources::stored_in(&record.folder).unwrap_or_default().inputs;
        result.experiment == Some(experiment::with_inputs(self.experiment(case, toolchain), result))
            && (record.toolchain == found || record.confined && record.toolchain.packages == found.packages)
            && inputs.iter().all(is_unchanged)
            && !has_newer_library(&record)
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn is_unchanged(file: &SourceFile) -> bool {
    file.path.metadata().is_ok_and(|now| now.len() == file.bytes && now.modified().ok() == file.modified)
}

/// Whether a library that the job loaded has changed since. A site's stack can be rebuilt under the same version.
fn has_newer_library(record: &Record) -> bool {
    let ran = modified(&record.folder);
    record.toolchain.container.is_none() && record.loaded_libraries().iter().any(|path| modified(path) > ran)
}
