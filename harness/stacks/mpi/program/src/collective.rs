//! One collective, with its result verified on every rank that gets one.

use mpi::ffi;
use rankle_protocol::workload::{Collective, Operation};
use rankle_workload::{Guarded, Step, Stop, succeeded};

use crate::world::{UNWRITTEN, World, complete, element};

const ROOT: i32 = 0;

pub fn run(world: &World, workload: &Collective) -> Step {
    let World { job, rank, size, .. } = *world;
    let (operation, block) = (workload.operation, workload.count as usize);
    let all = block * size as usize;
    let arrives = match operation {
        Operation::Barrier => 0,
        Operation::Reduce | Operation::Gather if rank != ROOT => 0,
        Operation::Gather | Operation::Allgather | Operation::Alltoall => all,
        _ => block,
    };
    // Room for every rank's block everywhere, so that a fault on the root argument does no damage itself.
    let mut send = Guarded::new(job, "send buffer", all, |_| 0);
    let mut receive = Guarded::new(job, "receive buffer", all, |_| UNWRITTEN);
    for round in 0..workload.rounds {
        send.fill_from(|index| element(rank, round, index));
        let broadcasts = operation == Operation::Bcast && rank == ROOT;
        receive.fill_from(|index| if broadcasts && index < block { send[index] } else { UNWRITTEN });
        call(world, operation, &send, &mut receive, workload.count as i32)?;

        let mine = rank as usize * block;
        job.verify(&format!("the result of the {operation}"), &receive[..arrives], |index| match operation {
            Operation::Bcast => element(ROOT, round, index),
            Operation::Scatter => element(ROOT, round, mine + index),
            Operation::Gather | Operation::Allgather => element((index / block) as i32, round, index % block),
            Operation::Alltoall => element((index / block) as i32, round, mine + index % block),
            _ => (0..size).map(|sender| element(sender, round, index)).sum(),
        });
        job.end_round(0);
    }
    Ok(())
}

fn call(world: &World, operation: Operation, send: &[i32], receive: &mut [i32], count: i32) -> Step {
    let World { comm, int, .. } = *world;
    let (from, to) = (send.as_ptr().cast(), receive.as_mut_ptr().cast());
    // SAFETY: both buffers hold `count` elements for each rank, and outlive the transfer.
    unsafe {
        let sum = ffi::RSMPI_SUM;
        match operation {
            Operation::Barrier => succeeded(ffi::MPI_Barrier(comm)),
            Operation::Bcast => succeeded(ffi::MPI_Bcast(to, count, int, ROOT, comm)),
            Operation::Reduce => succeeded(ffi::MPI_Reduce(from, to, count, int, sum, ROOT, comm)),
            Operation::Allreduce => succeeded(ffi::MPI_Allreduce(from, to, count, int, sum, comm)),
            Operation::Iallreduce => {
                complete(|request| ffi::MPI_Iallreduce(from, to, count, int, sum, comm, request))
            }
            Operation::Gather => succeeded(ffi::MPI_Gather(from, count, int, to, count, int, ROOT, comm)),
            Operation::Scatter => succeeded(ffi::MPI_Scatter(from, count, int, to, count, int, ROOT, comm)),
            Operation::Allgather => succeeded(ffi::MPI_Allgather(from, count, int, to, count, int, comm)),
            Operation::Alltoall => succeeded(ffi::MPI_Alltoall(from, count, int, to, count, int, comm)),
            other => Err(Stop::Unable(format!("{other} is not supported"))),
        }
    }
}
