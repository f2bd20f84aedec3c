//! Whether the job ran on the stack that its toolchain names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankle_protocol::event::Event;
use regex::Regex;

use super::Observations;
use crate::Record;

static COMMUNICATION_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^lib(mpi(ch|_\w+)?|open-pal|open-rte|oshmem|uc[cmpst]|fabric|pmix|[nrh]ccl|mf_\w+|shmem)(-[0-9a-f]+)?\.so";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn check(record: &Record, seen: &mut Observations) {
    let loaded = record.ranks.iter().flat_map(|rank| &rank.events).flat_map(|event| match event {
        Event::Libraries { paths } => &paths[..],
        _ => &[],
    });
    // Thousands of ranks load the same few files.
    let loaded = BTreeSet::from_iter(loaded.collect::<HashSet<_>>());
    let is_ours = |path: &Path| record.toolchain.roots.iter().any(|root| path.starts_with(root));
    let is_mpi = |path: &&PathBuf| {
        path.file_name().is_some_and(|name| {
            ["libmpi.so", "libmpich.so"].iter().any(|it| name.to_string_lossy().starts_with(it))
        })
    };
    let mut mpis = loaded.iter().copied().filter(is_mpi);
    if let Some(other) =
        mpis.clone().next().filter(|_| record.toolchain.mpi.is_some() && !mpis.any(|path| is_ours(path)))
    {
        seen.doubts.push(format!("the program ran on {}, not on {}", other.display(), record.toolchain.name));
    }
    let foreign = loaded.iter().filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        COMMUNICATION_LIBRARY.is_match(&name) && !is_ours(path)
    });
    let toolchain = &record.toolchain.name;
    for path in foreign {
        seen.warnings.push(format!("the job loaded {}, which is no part of {toolchain}", path.display()));
    }
}
