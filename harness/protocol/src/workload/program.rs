//! The user's own program as a workload.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{LOADER, Needs, RankProgram};

/// The user's own program: a binary, a script, or a source file to compile against the toolchain.
///
/// ```
/// # use rankle_protocol::workload::Program;
/// let solver = Program::new("solver.c").cflags(["-O2", "-Iinclude", "grid.c"]).stdin("grid.txt");
/// assert_eq!(solver.cflags.len(), 3);
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Program {
    /// Its file, or a name to look for on `PATH`.
    pub path: PathBuf,
    /// Its arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Further arguments for the compiler, if the program is a source file: options, libraries and other sources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cflags: Vec<String>,
    /// The file that rank 0 gets as its standard input, or [`Program::OWN_STDIN`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdin: Option<PathBuf>,
}

impl Program {
    /// In place of a file, this stands for the standard input of the process that runs the case.
    pub const OWN_STDIN: &str = "-";

    /// The program at `path`, with no arguments.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), args: Vec::new(), cflags: Vec::new(), stdin: None }
    }

    pub(super) fn needs(&self) -> Needs {
        Needs { program: RankProgram::Own, crosses_npu_groups: true, ..LOADER }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds arguments for the compiler.
    #[must_use]
    pub fn cflags(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.cflags.extend(words.into_iter().map(Into::into));
        self
    }

    /// Gives rank 0 `file` as its standard input.
    #[must_use]
    pub fn stdin(self, file: impl Into<PathBuf>) -> Self {
        Self { stdin: Some(file.into()), ..self }
    }

    /// The language of the source file that it is. `None` for a binary or a script.
    pub fn language(&self) -> Option<Language> {
        Language::of(&self.path)
    }

    /// Whether it is compiled before it is run.
    pub fn is_source(&self) -> bool {
        self.language().is_some()
    }

    /// Whether its standard input is [`Program::OWN_STDIN`].
    pub fn has_own_stdin(&self) -> bool {
        self.stdin.as_ref().is_some_and(|file| file.as_os_str() == Self::OWN_STDIN)
    }
}

/// What a source file is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cxx,
    /// Fortran, in fixed or free form.
    Fortran,
    /// CUDA, whose host code is C++.
    Cuda,
    /// HIP, whose host code is C++.
    Hip,
}

impl Language {
    /// The language of `file`, by its extension.
    pub fn of(file: &Path) -> Option<Self> {
        Some(match file.extension()?.to_str()? {
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "C" => Self::Cxx,
            "f" | "F" | "f90" | "F90" | "f95" | "F95" | "f03" | "F03" | "f08" | "F08" => Self::Fortran,
            "cu" => Self::Cuda,
            "hip" => Self::Hip,
            _ => return None,
        })
    }
}
