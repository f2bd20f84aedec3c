//! Open MPI's compiler wrappers for OpenSHMEM.

use std::process::Command;

use rankle_toolchain::MpiAbi;

use super::StackHooks;
use crate::workload::Language;
use crate::{Sources, Toolchain};

pub struct Hooks;

impl StackHooks for Hooks {
    fn compiler(&self, toolchain: &Toolchain, sources: &Sources, language: Language) -> Option<Command> {
        let is_used = sources.mentions("shmem.h") || sources.mentions("shmem.fh");
        let mpi = toolchain.mpi.as_ref().filter(|mpi| is_used && mpi.abi == MpiAbi::OpenMpi)?;
        let (wrapper, variable, plain) = match language {
            Language::C => ("oshcc", "CC", "cc"),
            Language::Fortran => ("oshfort", "FC", "gfortran"),
            _ => ("oshCC", "CXX", "c++"),
        };
        let wrapper = Some(mpi.compiler.with_file_name(wrapper)).filter(|it| toolchain.has_file(it))?;
        let mut command = toolchain.command(wrapper);
        // These wrappers ignore the variables that tell MPI's wrappers their compiler.
        let compiler = toolchain.variable(&format!("OMPI_{variable}"));
        command.env(format!("OSHMEM_{variable}"), compiler.as_deref().unwrap_or(plain));
        Some(command)
    }
}
