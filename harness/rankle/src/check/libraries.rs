//! Whether the job ran on the stack that its toolchain names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankle_protocol::event::Event;
use regex::Regex;

use super::Observations;
use crate::{RankRecord, Record};

static COMMUNICATION_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^lib(mpi(ch|_\w+)?|open-pal|open-rte|oshmem|uc[cmpst]|fabric|pmix|[nrh]ccl|mf_\w+|shmem)(-[0-9a-f]+)?\.so";
    Regex::new(pattern).expect("the pattern is valid")
});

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

fn is_stack(path: &Path) -> bool {
    COMMUNICATION_LIBRARY.is_match(&path.file_name().unwrap_or_default().to_string_lossy())
}

pub fn has_loaded_mpi(record: &Record) -> bool {
    loaded(record).iter().any(is_mpi)
}

pub fn has_loaded_stack(record: &Record) -> bool {
    loaded(record).iter().any(|path| is_stack(path))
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
    let foreign = loaded.iter().filter(|path| is_stack(path) && !is_ours(path));
    let toolchain = &record.toolchain.name;
    for path in foreign {
        seen.warnings.push(format!("the job loaded {}, which is no part of {toolchain}", path.display()));
    }
}
