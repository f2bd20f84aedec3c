//! What differs for a bug file from the user's own program. It is one case of a run, so a machine or a toolchain that
//! cannot build it costs its own result, and does not stop the others.

use std::path::Path;

use rankle_toolchain::{Located, Origin};

use super::Runner;
use crate::launch::{Job, compile, program};
use crate::workload::Workload;
use crate::{Case, CaseResult, Error, Result, Toolchain, Verdict};

impl Runner {
    /// Says which compiler or interpreter the bug file of `case` needs and this machine lacks. That is known before
    /// the toolchain called `name` is installed, unless it is an image.
    pub(super) fn missing_compiler(&self, case: &Case, name: &str, located: &Located) -> Option<String> {
        let is_bug_file = case.carries_files() || case.bug.is_some() && case.bundled.is_none();
        let (Workload::Program(program), true) = (&case.workload, is_bug_file) else { return None };
        let origin = Origin::of(name, &self.config);
        let toolchain = match located {
            // The system's wrappers call the machine's compilers too.
            Located::Ready(toolchain) if origin != Origin::System => toolchain,
            _ if [Origin::Image, Origin::Site].contains(&origin) => return None,
            _ => &Toolchain::new(name, origin),
        };
        if !program.is_source() {
            let is_missing =
                program.path == Path::new("python3") && program::search(&program.path, toolchain).is_none();
            return is_missing.then(|| "it needs Python, and python3 was not found".into());
        }
        let env = self.environment_for(case, &toolchain.packages);
        let compiler = compile::missing_compiler(&program.path, toolchain, &env)?;
        Some(format!("it needs a compiler, and {compiler} was not found"))
    }
}

/// The result of a `job` whose case carries a program that does not compile, as on a release that lacks a call.
/// Any other `error` stays one.
pub fn unbuilt(job: &Job, error: Error) -> Result<CaseResult> {
    match error {
        Error::Program(problem) if job.case.carries_files() => {
            let mut lines = problem.lines();
            let summary = lines.next().unwrap_or_default();
            let cause = lines.clone().find(|line| line.contains("error") || line.contains("undefined"));
            let reason = Vec::from_iter([summary].into_iter().chain(cause.or(lines.next()))).join(" ");
            let result = CaseResult::skipped(job.case, &job.toolchain.name, job.evidence, reason);
            Ok(CaseResult { verdict: Verdict::Inconclusive, ..result })
        }
        error => Err(error),
    }
}

/// A bug of the catalogue is held to exact builds, and a release with no pin gets whichever are the latest.
pub fn warn_of_missing_pin(case: &Case, toolchain: &Toolchain) -> Option<String> {
    let is_named = case.bug.as_ref()?.toolchains().contains(&toolchain.name);
    (is_named && case.carries_files() && toolchain.origin == Origin::Resolved).then(|| {
        format!(
            "this bug names {}, which has no pin for this platform, so its builds may change",
            toolchain.name
        )
    })
}
