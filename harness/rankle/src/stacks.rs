//! The code of the stacks' folders, for what their `stack.toml` cannot say.
//!
//! A folder's `hooks.rs` has a `struct Hooks` that implements [`StackHooks`]. Every stack is asked about every job, in
//! the order of the folders' names, since one job may use several. So a hook first sees whether the job concerns it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankle_protocol::layout::JobDir;

use crate::check::Observations;
use crate::doctor::{Check, Options};
use crate::launch::Job;
use crate::launch::environment::Variables;
use crate::workload::Language;
use crate::{Case, DeviceKind, Rank, Record, Result, Sources, Toolchain};

// Declares each `hooks.rs` as a module, and lists their `Hooks` in `ALL`.
include!(concat!(env!("OUT_DIR"), "/hooks.rs"));

pub(crate) fn hooks() -> impl Iterator<Item = &'static dyn StackHooks> {
    ALL.iter().copied()
}

impl Case {
    /// The kind of device whose buffers one of our workloads hands to its stack. A user's program may well not.
    fn device_of_workload(&self) -> Option<DeviceKind> {
        self.device.as_ref().filter(|_| !self.workload.is_program()).map(|device| device.kind)
    }

    /// The libraries that its ranks load by name.
    pub(crate) fn libraries(&self) -> impl Iterator<Item = &'static str> {
        self.workload.needs().libraries.iter().chain(hooks().flat_map(|stack| stack.libraries(self))).copied()
    }
}

/// The points in a job's life at which a stack can have its say, in order.
#[allow(unused_variables, reason = "the names document the parameters")]
pub(crate) trait StackHooks: Sync {
    /// The libraries that the ranks of `case` load by name, besides those of its workload.
    fn libraries(&self, case: &Case) -> &'static [&'static str] {
        &[]
    }

    /// What `toolchain` lacks for `case`, which would run with the variables `env`, and where to get that.
    fn skip(&self, case: &Case, toolchain: &Toolchain, env: &Variables) -> Option<String> {
        None
    }

    /// Variables that replace those of the user's shell. The case and `--env` can override them.
    fn variables(&self, case: &Case) -> Variables {
        Variables::new()
    }

    /// Adjusts a job that is about to be planned, and writes any files that it needs.
    fn prepare(&self, job: &Job, setup: &mut Setup) -> Result<()> {
        Ok(())
    }

    /// The compiler for a program, if that takes another than the MPI's.
    fn compiler(&self, toolchain: &Toolchain, sources: &Sources, language: Language) -> Option<Command> {
        None
    }

    /// Brings what a rank has left in the job's `scratch` folder into the record.
    fn collect(&self, folder: &JobDir, rank: Rank, scratch: &Path) -> Result<()> {
        Ok(())
    }

    /// Adds findings. Like every check, it reads nothing but the record.
    fn check(&self, record: &Record, seen: &mut Observations) {}

    /// Facts for the result to show, which change no verdict.
    fn notes(&self, record: &Record, control: Option<&Record>) -> BTreeMap<String, serde_json::Value> {
        BTreeMap::new()
    }

    /// What `rankle doctor` says about this machine.
    fn examine_machine(&self, options: &Options) -> Vec<Check> {
        Vec::new()
    }

    /// What `rankle doctor` says about a toolchain.
    fn examine_toolchain(&self, toolchain: &Toolchain) -> Option<Check> {
        None
    }
}

/// What [`StackHooks::prepare`] can see and change of a job.
pub(crate) struct Setup<'a> {
    /// The record's folder.
    pub folder: &'a JobDir,
    /// A temporary folder on this machine.
    pub scratch: &'a Path,
    /// Whether the ranks are on other machines.
    pub is_remote: bool,
    /// The stacks' variables, with all that the user has chosen. They go on record.
    pub env: Variables,
    /// Variables that the ranks get in place of those on record.
    pub unrecorded_env: Variables,
    /// Libraries to preload into the ranks.
    pub preload: Vec<PathBuf>,
    /// Folders for the end of the ranks' search path.
    pub library_path: Vec<PathBuf>,
    /// What the record is to say about the way the job runs.
    pub warnings: Vec<String>,
}

impl<'a> Setup<'a> {
    /// Lets every stack prepare `job`, whose variables are `env` so far.
    pub fn of(
        job: &Job,
        folder: &'a JobDir,
        scratch: &'a Path,
        is_remote: bool,
        env: Variables,
    ) -> Result<Self> {
        let (unrecorded_env, preload, library_path, warnings) = Default::default();
        let mut setup =
            Self { folder, scratch, is_remote, env, unrecorded_env, preload, library_path, warnings };
        hooks().try_for_each(|stack| stack.prepare(job, &mut setup))?;
        Ok(setup)
    }
}
