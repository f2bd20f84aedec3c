//! Brings a stored case file up to date as it is read.

use crate::workload::{Program, Workload};
use crate::{Case, Control};

/// The name and the text of one of the catalogue's bug files for MPI.
macro_rules! bug_file {
    ($name:literal) => {
        ($name, include_str!(concat!("../../../../suites/mpi/bugs/", $name)))
    };
}

impl Case {
    /// Replaces each workload that has become a bug file with that file's program.
    pub(super) fn migrated(mut self) -> Self {
        let twin =
            if let Control::Twin(twin) = &mut self.control { twin.workload.as_deref_mut() } else { None };
        for workload in twin.into_iter().chain([&mut self.workload]) {
            let ((name, text), args) = match &*workload {
                Workload::Sessions(it) => {
                    (bug_file!("session_twice_with_info.c"), vec![it.sessions, it.hold_info.into()])
                }
                Workload::Graphs(it) => (bug_file!("graph_loop.c"), vec![it.graphs, it.rounds]),
                Workload::BlockBroadcast(it) => (bug_file!("bcast_as_one_block.c"), vec![it.count]),
                _ => continue,
            };
            self.files.insert(name.into(), text.into());
            // The workloads verified their data, and the programs say when theirs is wrong.
            self.reject_output.push("^wrong".into());
            *workload = Program::new(name).args(args.iter().map(u32::to_string)).into();
        }
        self.reject_output.dedup();
        self
    }
}
