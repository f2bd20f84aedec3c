//! Whether the job ran on the stack that its toolchain names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankle_protocol::event::Event;
use regex::Regex;

use super::Observations;
use crate::stack_patterns::LIBRARIES;
use crate::{RankRecord, Record};

fn loaded(record: &Record) -> BTreeSet<&PathBuf> {
    let loaded = record.ranks.iter().flat_map(|rank| &rank.events).flat_map(|event| match event {
        Event::Libraries { paths } => &paths[..],
        _ => &[],
    });
    // Thousands of ranks load the same few files.
    BTreeSet::from_iter(loaded.collect::<HashSet<_>>())
}

fn is_mpi(path: &&PathBuf) -> bool {
    // Cray's is named after the compiler, as in libmpi_gnu_123.so.
    static MPI: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^libmpi(ch)?(_(amd|aocc|cray|gnu|intel|nvidia)\w*)?\.so").expect("the pattern is valid")
    });
    MPI.is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn loaded_stacks(record: &Record) -> impl Iterator<Item = &PathBuf> {
    let names = LIBRARIES.of(&record.case);
    let is_stack =
        move |path: &&PathBuf| names.is_match(&path.file_name().unwrap_or_default().to_string_lossy());
    loaded(record).into_iter().filter(is_stack)
}

pub fn has_loaded_mpi(record: &Record) -> bool {
    loaded(record).iter().any(is_mpi)
}

pub fn has_loaded_stack(record: &Record) -> bool {
    loaded_stacks(record).next().is_some()
}

pub fn has_loaded_sanitizer(rank: &RankRecord) -> bool {
    let is_it = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains("asan"));
    rank.events.iter().any(|event| matches!(event, Event::Libraries { paths } if paths.iter().any(is_it)))
}

pub fn check(record: &Record, seen: &mut Observations) {
    let loaded = loaded(record);
    let is_ours = |path: &Path| record.toolchain.roots.iter().any(|root| path.starts_with(root));
    let mut mpis = loaded.iter().copied().filter(is_mpi);
    if let Some(other) =
        mpis.clone().next().filter(|_| record.toolchain.mpi.is_some() && !mpis.any(|path| is_ours(path)))
    {
        seen.doubts.push(format!("the program ran on {}, not on {}", other.display(), record.toolchain.name));
    }
    // The library of a user's own stack comes with the program, and need be no part of a toolchain.
    let built_in = LIBRARIES.built_in();
    let is_built_in =
        |path: &Path| built_in.is_match(&path.file_name().unwrap_or_default().to_string_lossy());
    let foreign = loaded.iter().filter(|path| is_built_in(path) && !is_ours(path));
    let toolchain = &record.toolchain.name;
    for path in foreign {
        seen.warnings.push(format!("the job loaded {}, which is no part of {toolchain}", path.display()));
    }
}
