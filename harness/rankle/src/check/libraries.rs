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

/// The name of the tool that has replaced the rank's allocator, if one has.
pub fn memory_checker(rank: &RankRecord) -> Option<&'static str> {
    const LIBRARIES: [(&str, &str); 4] = [
        ("asan", "AddressSanitizer"),
        ("liblsan", "LeakSanitizer"),
        ("libtsan", "ThreadSanitizer"),
        ("vgpreload_", "valgrind"),
    ];
    let mut loaded = rank.events.iter().flat_map(|event| match event {
        Event::Libraries { paths } => &paths[..],
        _ => &[],
    });
    loaded.find_map(|path| {
        let name = path.file_name()?.to_str()?;
        LIBRARIES.into_iter().find(|(part, _)| name.contains(part)).map(|(_, tool)| tool)
    })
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
