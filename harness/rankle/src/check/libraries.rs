//! Whether the job ran on the stack that its toolchain names.

use std::collections::BTreeSet;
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
    let foreign = loaded.filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        COMMUNICATION_LIBRARY.is_match(&name)
            && !record.toolchain.roots.iter().any(|root| path.starts_with(root))
    });
    let toolchain = &record.toolchain.name;
    for path in BTreeSet::from_iter(foreign) {
        seen.warnings.push(format!("the job loaded {}, which is no part of {toolchain}", path.display()));
    }
}
