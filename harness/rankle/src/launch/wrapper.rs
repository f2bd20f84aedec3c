//! Turns a case's `wrap` into what its ranks get: a command, variables and preloads.

use std::path::{Path, PathBuf};
use std::process::Command;

use rankle_protocol::layout::RankDir;
use rankle_protocol::plan::Plan;
use rankle_protocol::wrapper::{REPORTS_VARIABLE, Wrapper};

use super::environment::Variables;
use super::{program, text};
use crate::workload::Program;
use crate::{Case, Error, Result, Toolchain};

/// Backtraces that reach the program's call, name unloaded plug-ins, and let a stack's threads run beside one that
/// spins. valgrind's server for debuggers would leave pipes in the temporary folder, and its checks of itself
/// touch enough memory to look like a waiting rank's progress.
const VALGRIND_DEFAULTS: &str =
    "--num-callers=40 --keep-debuginfo=yes --fair-sched=try --vgdb=no --sanity-level=0";
/// Each sanitizer's variable, with the options that go before the user's. Every MPI leaves some memory at its exit,
/// for which AddressSanitizer would fail each rank.
const SANITIZER_DEFAULTS: [(&str, &str); 5] = [
    ("ASAN_OPTIONS", "detect_leaks=0"),
    ("LSAN_OPTIONS", ""),
    ("MSAN_OPTIONS", ""),
    ("TSAN_OPTIONS", ""),
    ("UBSAN_OPTIONS", "print_stacktrace=1"),
];

/// A case's wrapper, with its files found.
#[derive(Default)]
pub struct Wrapping {
    /// The command, without the variables in front of it. It is `None` if the case has no wrapper.
    pub command: Option<Wrapper>,
    /// The libraries that go before rankle's own preloads, as a sanitizer's runtime must.
    pub preload: Vec<PathBuf>,
    pub warnings: Vec<String>,
    variables: Variables,
}

impl Wrapping {
    /// Fails if the wrapper of `case`, or a library that it preloads, is not there.
    pub fn of(case: &Case, toolchain: &Toolchain) -> Result<Self> {
        let mut wrapping = Self::default();
        if case.wrap.is_empty() {
            return Ok(wrapping);
        }
        // `env` itself would replace rankle's preloads and the toolchain's search paths.
        let starts_with_env = Path::new(&case.wrap.0[0]).ends_with("env")
            && !case.wrap.0.get(1).is_some_and(|word| word.starts_with('-'));
        let mut words = case.wrap.0.iter().skip(starts_with_env.into()).cloned().peekable();
        while let Some((name, value)) = words.peek().and_then(|word| assignment(word)) {
            wrapping.variables.insert(name, value);
            words.next();
        }
        let libraries = wrapping.variables.remove("LD_PRELOAD").unwrap_or_default();
        for name in libraries.split([':', ' ']).filter(|name| !name.is_empty()) {
            wrapping.preload.push(find_library(name, case, toolchain)?);
        }

        let mut command = Wrapper(words.collect());
        if command.valgrind().is_some() {
            let moves_report = |word: &mut String| word.starts_with("--log-") || word.starts_with("--xml");
            let dropped = command.0.extract_if(.., moves_report);
            wrapping.warnings.extend(
                dropped
                    .map(|word| format!("valgrind ran without {word}, so that its report is in the record")),
            );
        }
        if let Some(name) = command.0.first_mut() {
            *name = text(&find_program(name, case, toolchain)?)?;
        }
        Ok(Self { command: Some(command), ..wrapping })
    }

    /// Adds the wrapper's variables to those of the ranks, and has valgrind and the sanitizers write their reports
    /// into the record. Being variables, these settings also reach a tool that a script starts.
    pub fn add_variables(&self, env: &mut Variables, of_launcher: &Variables, toolchain: &Toolchain) {
        if self.command.is_none() {
            return;
        }
        let present = |env: &Variables, name: &str| {
            env.get(name).or(of_launcher.get(name)).cloned().or_else(|| toolchain.variable(name))
        };
        for (name, value) in &self.variables {
            let rest = present(env, name).filter(|it| name == "LD_LIBRARY_PATH" && !it.is_empty());
            env.insert(name.clone(), rest.map_or(value.clone(), |rest| format!("{value}:{rest}")));
        }
        let mut surround = |name: &str, defaults: &str, log: &str| {
            let users = present(env, name).unwrap_or_default();
            env.insert(name.into(), [defaults, &users, log].join(" ").trim().into());
        };
        surround(
            "VALGRIND_OPTS",
            VALGRIND_DEFAULTS,
            &format!("--log-file=%q{{{REPORTS_VARIABLE}}}/valgrind.%p"),
        );
        let log = RankDir(Plan::RANK_FOLDER.into()).wrapper_reports().join("sanitizer");
        for (name, defaults) in SANITIZER_DEFAULTS {
            surround(name, defaults, &format!("log_path=\"{}\"", log.display()));
        }
    }
}

/// The name and the value in a word such as `NAME=value`.
fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| (name.into(), value.into()))
}

fn find_program(name: &str, case: &Case, toolchain: &Toolchain) -> Result<PathBuf> {
    let place = if toolchain.container.is_some() { "in the image" } else { "on this machine" };
    let found = program::find(&Program::new(name), case, toolchain).map_err(|_| {
        Error::Case(format!("the wrapper {name:?} was not found {place}, or is not executable"))
    })?;
    Ok(found.path().to_owned())
}

/// The loader skips a preload that it cannot find, and the job would then pass unchecked.
fn find_library(name: &str, case: &Case, toolchain: &Toolchain) -> Result<PathBuf> {
    if toolchain.container.is_some() {
        return Ok(name.into());
    }
    if name.contains('/') {
        let path = case.working_folder().join(name);
        let missing = || Error::Case(format!("the wrapper preloads {name:?}, and there is no such file"));
        return Some(path).filter(|path| path.is_file()).ok_or_else(missing);
    }
    // A sanitizer's runtime has its plain name only in the compiler's own folder.
    let printed = Command::new("cc").arg(format!("-print-file-name={name}")).output();
    let of_compiler = printed.ok().and_then(|it| String::from_utf8(it.stdout).ok());
    let of_compiler = of_compiler.filter(|path| path.starts_with('/') && name.contains("san"));
    Ok(of_compiler.and_then(|path| Path::new(path.trim_end()).canonicalize().ok()).unwrap_or(name.into()))
}
