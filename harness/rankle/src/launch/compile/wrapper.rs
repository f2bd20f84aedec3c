//! Which of a toolchain's compilers takes a source file.

use std::path::Path;
use std::process::Command;

use super::Build;
use crate::launch::environment::Variables;
use crate::launch::program::search;
use crate::workload::Language;
use crate::{Error, Result, Toolchain, stacks};

/// The compiler of a language other than C, whose wrapper stands beside the C one.
struct Compiler {
    /// The wrapper's usual name, an older one, and Cray's.
    wrappers: [&'static str; 3],
    /// The end of the variables that tell a wrapper its compiler.
    variable: &'static str,
    plain: &'static str,
}

const CXX: Compiler = Compiler { wrappers: ["mpicxx", "mpic++", "CC"], variable: "CXX", plain: "c++" };
const FORTRAN: Compiler =
    Compiler { wrappers: ["mpifort", "mpif90", "ftn"], variable: "FC", plain: "gfortran" };

/// The compiler for `build`, with its variables and no arguments.
pub fn command(build: &Build) -> Result<Command> {
    let toolchain = build.job.toolchain;
    let other = Compiler::of(build.language());
    let plain = other.map_or("cc", |it| it.plain);
    let Some(mpi) = &toolchain.mpi else { return Ok(toolchain.command(plain)) };

    if let Some(command) =
        stacks::hooks().find_map(|it| it.compiler(toolchain, build.sources, build.language()))
    {
        return Ok(command);
    }
    let wrapper = match other {
        None => mpi.compiler.clone(),
        Some(other) => {
            let mut wrappers = other.wrappers.iter().map(|name| mpi.compiler.with_file_name(name));
            wrappers.find(|wrapper| toolchain.has_file(wrapper)).ok_or_else(|| {
                Error::Program(format!("{} has no {}; pass a binary", toolchain.name, other.wrappers[0]))
            })?
        }
    };
    let mut command = toolchain.command(wrapper);
    command.envs(other.into_iter().flat_map(|it| it.variables(toolchain)));
    Ok(command)
}

/// Returns the name of the compiler that `source` needs, if it is not installed. A site's wrapper is assumed to have
/// one.
pub fn missing_compiler(source: &Path, toolchain: &Toolchain, env: &Variables) -> Option<&'static str> {
    let (variable, plain) =
        Compiler::of(Language::of(source)?).map_or(("CC", "cc"), |it| (it.variable, it.plain));
    let is_replaced = ["OMPI", "MPICH"].iter().any(|mpi| {
        let name = format!("{mpi}_{variable}");
        env.get(&name)
            .cloned()
            .or_else(|| toolchain.variable(&name))
            .is_some_and(|it| it.split_whitespace().next() != Some(plain))
    });
    let is_ours = toolchain.origin.is_packaged();
    let is_used = toolchain.mpi.is_none() || is_ours && !is_replaced;
    (is_used && search(Path::new(plain), toolchain).is_none()).then_some(plain)
}

impl Compiler {
    /// The compiler for `language`, or `None` for C.
    fn of(language: Language) -> Option<&'static Self> {
        match language {
            Language::C => None,
            Language::Fortran => Some(&FORTRAN),
            _ => Some(&CXX),
        }
    }

    /// conda's wrappers call conda's compilers, which are not installed.
    fn variables(&self, toolchain: &Toolchain) -> Vec<(String, &str)> {
        let names = ["OMPI", "MPICH"].map(|mpi| format!("{mpi}_{}", self.variable));
        let is_ours = toolchain.origin.is_packaged();
        let unset = names.into_iter().filter(|name| is_ours && toolchain.variable(name).is_none());
        unset.map(|name| (name, self.plain)).collect()
    }
}
