//! Whether the job ran on the stack that its toolchain names.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankle_protocol::event::Event;
use regex::Regex;

use super::Observations;
use crate::{RankRecord, Record, Stack};

fn is_mpi(path: &&PathBuf) -> bool {
    // Cray's is named after the compiler, as in libmpi_gnu_123.so.
    static MPI: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^libmpi(ch)?(_(amd|aocc|cray|gnu|intel|nvidia)\w*)?\.so")
            .expect("the pattern is valid")
    });
    MPI.is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn loaded_stacks(record: &Record) -> impl Iterator<Item = &PathBuf> {
    let is_stack = |path: &&PathBuf| record.case.all_stacks().any(|stack| stack.has_library(path));
    record.loaded_libraries().into_iter().filter(is_stack)
}

pub fn has_loaded_mpi(record: &Record) -> bool {
    record.loaded_libraries().iter().any(is_mpi)
}

pub fn has_loaded_stack(record: &Record) -> bool {
    loaded_stacks(record).next().is_some()
}

pub fn has_loaded_sanitizer(rank: &RankRecord) -> bool {
    let is_it = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("asan"));
    rank.events.iter().any(|event| matches!(event, Event::Libraries { paths } if paths.iter().any(is_it)))
}

pub fn check(record: &Record, seen: &mut Observations) {
    let loaded = record.loaded_libraries();
    let is_ours = |path: &Path| record.toolchain.roots.iter().any(|root| path.starts_with(root));
    let mut mpis = loaded.iter().copied().filter(is_mpi);
    if let Some(other) =
        mpis.clone().next().filter(|_| record.toolchain.mpi.is_some() && !mpis.any(|path| is_ours(path)))
    {
        seen.inconclusive.push(format!(
            "the program ran on {}, not on {}",
            other.display(),
            record.toolchain.name
        ));
    }
    // The library of a user's own stack comes with the program, and need be no part of a toolchain.
    let is_built_in = |path: &Path| Stack::built_in().iter().any(|stack| stack.has_library(path));
    let foreign = loaded.iter().filter(|path| is_built_in(path) && !is_ours(path));
    let toolchain = &record.toolchain.name;
    for path in foreign {
        seen.warnings.push(format!("the job loaded {}, which is no part of {toolchain}", path.display()));
    }
}
