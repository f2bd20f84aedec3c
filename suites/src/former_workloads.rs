//! Three workloads that stored records and case files name are now the programs of bug files.

use rankle::workload::{Program, Workload};
use rankle::{Case, Control};

use crate::BugFile;

/// `case`, with a bug file's program in place of each such workload.
pub fn with_bug_programs(mut case: Case) -> Case {
    let twin = if let Control::Twin(twin) = &mut case.control { twin.workload.as_deref_mut() } else { None };
    for workload in twin.into_iter().chain([&mut case.workload]) {
        let (name, args) = match &*workload {
            Workload::Sessions(it) => ("session_twice_with_info.c", vec![it.sessions, it.hold_info.into()]),
            Workload::Graphs(it) => ("graph_loop.c", vec![it.graphs, it.rounds]),
            Workload::BlockBroadcast(it) => ("bcast_as_one_block.c", vec![it.count]),
            _ => continue,
        };
        let file = BugFile::ALL.iter().filter(|file| (file.suite, file.name) == ("mpi", name));
        case.files.extend(file.map(|file| (name.to_owned(), file.text.to_owned())));
        // The workloads verified their data, and the programs say when theirs is wrong.
        case.reject_output.push("^wrong".into());
        *workload = Program::new(name).args(args.iter().map(u32::to_string)).into();
    }
    case.reject_output.dedup();
    case
}
