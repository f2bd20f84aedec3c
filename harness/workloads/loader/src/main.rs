//! The rank program that links no stack. Each workload loads its own.

mod openshmem;

use std::process::ExitCode;

use rankle_protocol::workload::Workload;
use rankle_workload::Stop;

fn main() -> ExitCode {
    rankle_workload::main(|job| match &job.plan.workload {
        Workload::SymmetricPut(workload) => openshmem::symmetric_put(job, workload),
        other => Err(Stop::Unable(format!("{other:?} is not a workload of this program"))),
    })
}
