//! Removes the shared memory segments of ranks that we kill, which their MPI would have removed in `MPI_Finalize`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rankle_protocol::event::is_segment;
use rankle_protocol::plan::{Namespace, Plan};
use rustix::process::Pid;

/// Files in the machine's own `/dev/shm`, which are removed when this is dropped.
pub struct Segments(BTreeSet<String>);

impl Segments {
    /// Finds the segments that `root` and its descendants have open or mapped. A private `/dev/shm` needs no
    /// clean-up.
    pub fn in_use(root: Pid, plan: &Plan) -> Self {
        let mut names = BTreeSet::new();
        let mut processes =
            Vec::from_iter((!plan.namespaces.contains(&Namespace::Mount)).then(|| root.to_string()));
        while let Some(id) = processes.pop() {
            let process = Path::new("/proc").join(id);
            let under = |name: &str| fs::read_dir(process.join(name)).into_iter().flatten().flatten();
            let open = under("fd").flat_map(|descriptor| fs::read_link(descriptor.path()));
            names.extend(open.filter_map(|path| segment_in(path.to_str()?)));
            let maps = fs::read(process.join("maps")).unwrap_or_default();
            names.extend(String::from_utf8_lossy(&maps).lines().filter_map(segment_in));
            for children in under("task").flat_map(|task| fs::read_to_string(task.path().join("children"))) {
                processes.extend(children.split_whitespace().map(String::from));
            }
        }
        names.retain(|name| !plan.foreign_segments.iter().any(|it| it == Path::new(name)));
        Self(names)
    }
}

/// The path at the end of `line`, if it is a segment's.
fn segment_in(line: &str) -> Option<String> {
    let path = &line[line.find('/')?..];
    is_segment(path.as_ref()).then(|| path.to_owned())
}

impl Drop for Segments {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}
