//! GPU buffers whose IPC handles nobody opens.

use rankle_protocol::workload::{ExportThenFree, Workload};
use rankle_workload::{Gpu, Job, Step};

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::ExportThenFree(workload) => Some(export_then_free(job, workload)),
        _ => None,
    }
}

fn export_then_free(job: &Job, workload: &ExportThenFree) -> Step {
    let gpu = Gpu::of_rank(job)?;
    for _ in 0..workload.rounds {
        let buffer = gpu.allocate(workload.size.0 as usize)?;
        if workload.export {
            gpu.export(&buffer)?;
        }
        gpu.free(buffer)?;
        job.end_round(0);
    }
    Ok(())
}
