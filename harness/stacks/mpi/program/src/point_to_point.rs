//! Messages from rank 0 to rank 1.

use mpi::ffi;
use rankle_protocol::workload::PointToPoint;
use rankle_workload::{Guarded, Step, succeeded};

use crate::world::{UNWRITTEN, World, complete, element};

const TAG: i32 = 7;

pub fn run(world: &World, workload: &PointToPoint) -> Step {
    let World { job, comm, int, rank, .. } = *world;
    let count = workload.count as i32;
    let mut buffer = Guarded::new(job, "message buffer", count as usize, |_| UNWRITTEN);
    for round in 0..workload.rounds {
        let sent = |index| element(0, round, index);
        buffer.fill_from(|index| if rank == 0 { sent(index) } else { UNWRITTEN });
        let data = buffer.as_mut_ptr().cast();
        // SAFETY: the buffer holds `count` elements, and outlives the transfer.
        unsafe {
            match (rank, workload.nonblocking) {
                (0, false) => succeeded(ffi::MPI_Send(data, count, int, 1, TAG, comm))?,
                (0, true) => complete(|request| ffi::MPI_Isend(data, count, int, 1, TAG, comm, request))?,
                (1, false) => {
                    succeeded(ffi::MPI_Recv(data, count, int, 0, TAG, comm, ffi::RSMPI_STATUS_IGNORE))?
                }
                (1, true) => complete(|request| ffi::MPI_Irecv(data, count, int, 0, TAG, comm, request))?,
                _ => {}
            }
        }
        if rank == 1 {
            job.verify("the message from rank 0", &buffer, sent);
        }
        job.end_round(0);
    }
    Ok(())
}
