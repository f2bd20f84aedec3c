//! Objects that are created, used and freed, round after round.

use mpi::ffi;
use rankle_protocol::workload::{Churn, Object};
use rankle_workload::{Guarded, Step, Stop, succeeded};

use crate::window;
use crate::world::{UNWRITTEN, World, create, element};

const COUNT: i32 = 16;

pub fn run(world: &World, workload: &Churn) -> Step {
    let World { job, rank, size, .. } = *world;
    let mut send = Guarded::new(job, "send buffer", COUNT as usize, |_| 0);
    let mut receive = Guarded::new(job, "receive buffer", COUNT as usize, |_| UNWRITTEN);
    for round in 0..workload.rounds {
        send.fill_from(|index| element(rank, round, index));
        receive.fill_from(|_| UNWRITTEN);
        use_one(world, workload.object, &mut send, &mut receive)?;
        job.verify("the data that arrived", &receive, |index| match workload.object {
            Object::Communicator => (0..size).map(|sender| element(sender, round, index)).sum(),
            _ => element(world.neighbours().0, round, index),
        });
        job.end_round(0);
    }
    Ok(())
}

fn use_one(world: &World, object: Object, send: &mut [i32], receive: &mut [i32]) -> Step {
    let (World { comm, int, .. }, (before, after)) = (*world, world.neighbours());
    let (from, to) = (send.as_ptr().cast(), receive.as_mut_ptr().cast());
    // SAFETY: both buffers hold `COUNT` elements, and outlive each object.
    unsafe {
        match object {
            Object::Communicator => {
                let mut copy = create(|copy| ffi::MPI_Comm_dup(comm, copy))?;
                succeeded(ffi::MPI_Allreduce(from, to, COUNT, int, ffi::RSMPI_SUM, copy))?;
                succeeded(ffi::MPI_Comm_free(&mut copy))
            }
            Object::Window => window::transfer(world, send, receive, false),
            Object::Datatype => {
                let mut block = create(|block| ffi::MPI_Type_contiguous(COUNT, int, block))?;
                succeeded(ffi::MPI_Type_commit(&mut block))?;
                let ignore = ffi::RSMPI_STATUS_IGNORE;
                succeeded(ffi::MPI_Sendrecv(
                    from, 1, block, after, 0, to, 1, block, before, 0, comm, ignore,
                ))?;
                succeeded(ffi::MPI_Type_free(&mut block))
            }
            Object::Request => {
                let mut requests = [
                    create(|request| ffi::MPI_Recv_init(to, COUNT, int, before, 0, comm, request))?,
                    create(|request| ffi::MPI_Send_init(from, COUNT, int, after, 0, comm, request))?,
                ];
                succeeded(ffi::MPI_Startall(2, requests.as_mut_ptr()))?;
                succeeded(ffi::MPI_Waitall(2, requests.as_mut_ptr(), ffi::RSMPI_STATUSES_IGNORE))?;
                requests.iter_mut().try_for_each(|request| succeeded(ffi::MPI_Request_free(request)))
            }
            other => Err(Stop::Unable(format!("{other} is not supported"))),
        }
    }
}
