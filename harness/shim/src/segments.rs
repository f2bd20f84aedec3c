//! Removes the shared memory segments of ranks that we kill, which their MPI would have removed in `MPI_Finalize`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use procfs::process::{FDTarget, Process};
use rankle_protocol::plan::{Namespace, Plan};
use rankle_protocol::sample::descendants;
use rustix::process::Pid;

/// Files in the machine's own `/dev/shm`, which are removed when this is dropped.
pub struct Segments(BTreeSet<String>);

impl Segments {
    /// Finds the segments that `root` and its descendants have open or mapped. A private `/dev/shm` needs no
    /// clean-up.
    pub fn in_use(root: Pid, plan: &Plan) -> Self {
        let mut names = BTreeSet::new();
        let mut ids = Vec::new();
        if !plan.namespaces.contains(&Namespace::Mount) {
            ids = descendants(&root.to_string());
            ids.push(root.as_raw_nonzero().get().cast_unsigned());
        }
        for process in ids.into_iter().flat_map(|id| Process::new(id.cast_signed())) {
            for descriptor in process.fd().into_iter().flatten().flatten() {
                if let FDTarget::Path(path) = descriptor.target {
                    names.extend(path.to_str().and_then(|text| segment_in(text, plan)));
                }
            }
            // `Process::maps` fails as a whole if any mapped file has a name that is not UTF-8.
            let maps = fs::read(format!("/proc/{}/maps", process.pid)).unwrap_or_default();
            names.extend(String::from_utf8_lossy(&maps).lines().filter_map(|text| segment_in(text, plan)));
        }
        names.retain(|name| !plan.foreign_segments.iter().any(|it| it == Path::new(name)));
        Self(names)
    }
}

/// The path at the end of `line`, if it is a segment's.
fn segment_in(line: &str, plan: &Plan) -> Option<String> {
    let path = &line[line.find('/')?..];
    plan.segment_names.matches(path.as_ref()).then(|| path.to_owned())
}

impl Drop for Segments {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
