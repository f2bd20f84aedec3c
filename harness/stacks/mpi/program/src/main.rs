//! The rank program for MPI.
//!
//! Calls that can fail go through `mpi::ffi`, because the crate's safe layer drops return codes.

mod churn;
mod collective;
mod device_messages;
mod hoard;
mod point_to_point;
mod window;
mod world;

use std::process::ExitCode;

use rankle_protocol::workload::Workload;
use rankle_workload::Stop;
use world::World;

fn main() -> ExitCode {
    rankle_workload::main(|job| match &job.plan.workload {
        Workload::PointToPoint(it) => {
            World::run(job, it.fatal_errors, |world| point_to_point::run(world, it))
        }
        Workload::Collective(it) => World::run(job, it.fatal_errors, |world| collective::run(world, it)),
        Workload::Window(it) => World::run(job, false, |world| window::run(world, it)),
        Workload::Churn(it) => World::run(job, false, |world| churn::run(world, it)),
        Workload::Hoard(it) => World::run(job, false, |world| hoard::run(world, it)),
        Workload::DeviceMessages(it) => device_messages::run(job, it),
        other => Err(Stop::Unable(format!("{other:?} is not a workload of this program"))),
    })
}
