//! Taking from MPI until it has no more.

use std::ffi::c_void;

use mpi::ffi;
use rankle_protocol::workload::Hoard;
use rankle_workload::{Step, succeeded};

use crate::world::{World, create};

pub fn run(world: &World, workload: &Hoard) -> Step {
    let World { job, comm, int, size, .. } = *world;
    let bytes = workload.memory.0.max(8);
    // SAFETY: the block holds the two `int`s that each allreduce uses, and is freed last.
    unsafe {
        let block: *mut c_void = create(|block: *mut *mut c_void| {
            ffi::MPI_Alloc_mem(bytes as _, ffi::RSMPI_INFO_NULL, block.cast())
        })?;
        if block.addr() < 4096 {
            job.note("MPI_Alloc_mem", format!("returned success and the address {block:p}"));
        }
        let (one, sum) = (block.cast::<i32>(), block.cast::<i32>().add(1));
        let mut copies = Vec::new();
        for _ in 0..workload.communicators {
            let copy = create(|copy| ffi::MPI_Comm_dup(comm, copy));
            copies.push(copy.inspect_err(|_| job.note("communicators", copies.len()))?);
        }
        // The newest has the highest context id, which is where an overflow would show.
        *one = 1;
        succeeded(ffi::MPI_Allreduce(
            one.cast(),
            sum.cast(),
            1,
            int,
            ffi::RSMPI_SUM,
            *copies.last().unwrap_or(&comm),
        ))?;
        job.verify("the sum over the last communicator", &[*sum], |_| size);
        copies.iter_mut().try_for_each(|copy| succeeded(ffi::MPI_Comm_free(copy)))?;
        job.end_round(0);
        succeeded(ffi::MPI_Free_mem(block))
    }
}
