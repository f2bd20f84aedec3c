//! The option `--git-bisect` of `exec` and `run`, with which they exit as `git bisect run` expects.
//!
//! git takes any status from 1 to 127 for a bad commit, except 125. So here 1 stands for nothing but a finding, and
//! what is no fault of the build, such as a wrong option or Ctrl-C, aborts the bisection.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use rankle::{Case, CaseResult, Config, Error, Record, Verdict};
use rankle_text::output::printable;
use rankle_text::tell;
use rankle_toolchain::{Prefix, anchor_name, locate, names_folder};

const OPTION: &str = "--git-bisect";
const CANNOT_TEST: u8 = 125;
/// git stops at a status from this one up, and marks no commit.
pub const ABORT: u8 = 128;

#[derive(clap::Args, Clone, Copy)]
pub struct GitBisectOption {
    /// For `git bisect run`: ignore known defects, and exit with 0 for the good behaviour, 1 for any other, and 125
    /// if the build cannot be tested
    #[arg(long = "git-bisect")]
    pub is_on: bool,
}

/// Whether a command line that could not be parsed has the option.
pub fn was_typed() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == OPTION)
}

impl GitBisectOption {
    /// Does the command's `work`, and turns any error into a status that marks no commit as bad.
    pub fn guard(self, work: impl FnOnce() -> anyhow::Result<ExitCode>) -> anyhow::Result<ExitCode> {
        if !self.is_on {
            return work();
        }
        Ok(match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(status)) => status,
            Ok(Err(error)) => {
                tell!("error: {error:#}");
                if is_of_build(&error) { cannot_test("see the error above") } else { abort() }
            }
            Err(_) => abort(),
        })
    }

    /// The toolchains that were `typed`. One that is unknown is taken for a folder that the build has failed to make.
    pub fn toolchains(self, typed: &[String]) -> Vec<String> {
        let config = Config::load().ok().filter(|_| self.is_on);
        let is_unknown = |name: &str| {
            config.as_ref().is_some_and(|config| !names_folder(name) && locate(name, config).is_err())
        };
        let name = |name: &String| match is_unknown(name) {
            true => anchor_name(".".as_ref(), &format!("./{name}")),
            false => name.clone(),
        };
        typed.iter().map(name).collect()
    }

    /// Drops the known defects of `case`. Returns how many runs it takes to show them, since some are intermittent.
    pub fn forget_known_defects(self, case: &mut Case) -> u32 {
        let known = if self.is_on { std::mem::take(&mut case.known) } else { Vec::new() };
        known.iter().map(|defect| defect.attempts).max().unwrap_or(1)
    }

    /// The option as it is typed, if it was given.
    pub fn word(self) -> Option<String> {
        self.is_on.then(|| OPTION.into())
    }

    /// The exit status for these `results`.
    pub fn status(self, results: &[CaseResult], is_complete: bool) -> ExitCode {
        if !self.is_on {
            return crate::exit::status(results, is_complete);
        }
        if !is_complete {
            return abort();
        }
        // A case that is skipped on every build, as for lack of a device, must not keep the others from deciding.
        let is_skipped = |it: &&CaseResult| it.record.is_none() && it.verdict == Verdict::Skip;
        let ran =
            Vec::from_iter(results.iter().filter(|it| !is_skipped(it)).map(|it| (it, why_untested(it))));
        if ran.iter().any(|(result, why)| why.is_none() && result.verdict == Verdict::Fail) {
            return ExitCode::FAILURE;
        }
        match (ran.iter().find_map(|(_, why)| why.as_ref()), results.first()) {
            (Some(why), _) => cannot_test(why),
            (None, Some(skipped)) if ran.is_empty() => cannot_test(&skipped.reason),
            (None, Some(_)) => ExitCode::SUCCESS,
            (None, None) => abort(),
        }
    }

    /// The exit status after Ctrl-C.
    pub fn interrupted(self) -> ExitCode {
        let usual = crate::exit::interrupted();
        if self.is_on { abort() } else { usual }
    }
}

fn cannot_test(why: &str) -> ExitCode {
    tell!("This build cannot be tested: {}", printable(why));
    ExitCode::from(CANNOT_TEST)
}

fn abort() -> ExitCode {
    tell!("That says nothing about this build, so the bisection stops here.");
    ExitCode::from(ABORT)
}

/// Whether another build of the toolchain could cure `error`.
fn is_of_build(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Program(_) | Error::Payload(_) | Error::Launch(_)))
        || matches!(error.downcast_ref(), Some(rankle_provision::Error::Unavailable { .. }))
}

/// Says why `result` shows nothing about the build.
fn why_untested(result: &CaseResult) -> Option<String> {
    let Some(folder) = result.record.as_ref().filter(|_| result.verdict != Verdict::Inconclusive) else {
        return Some(result.reason.clone());
    };
    Record::load(folder)
        .map_or_else(|error| Some(error.to_string()), |it| unlinked(&it).or_else(|| bypassed(&it)))
}

/// The loader's complaint about a function that the build lacks. It looks for each only at the first call.
fn unlinked(record: &Record) -> Option<String> {
    let ranks = record.ranks.iter().filter(|rank| rank.exit.code == Some(127));
    let mut lines = ranks.flat_map(|rank| &rank.logs).flat_map(|log| log.text.lines());
    lines.find(|line| line.contains(": symbol lookup error: ")).map(String::from)
}

/// Says how the job ran on other libraries than those of its toolchain's folder, as a program with a run path can.
fn bypassed(record: &Record) -> Option<String> {
    let prefix = Prefix::of(&record.toolchain.name)?;
    let (own, foreign): (Vec<_>, Vec<_>) =
        record.loaded_libraries().into_iter().partition(|it| prefix.holds(it));
    let stacks = || rankle::Stack::built_in().iter().chain(&record.case.stacks);
    let substitute = foreign.into_iter().find(|library| {
        let is_of_stack = stacks().any(|stack| stack.has_library(library));
        match prefix.counterpart(library) {
            Some(ours) => own.is_empty() || is_of_stack && !own.contains(&&ours),
            None => own.is_empty() && is_of_stack,
        }
    })?;
    Some(format!("the job ran on {}, which is not from {}", substitute.display(), prefix.folder.display()))
}
