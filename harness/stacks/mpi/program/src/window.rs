//! One-sided transfers between fences.

use mpi::ffi;
use rankle_protocol::workload::Window;
use rankle_workload::{Guarded, Step, succeeded};

use crate::world::{UNWRITTEN, World, create, element};

pub fn run(world: &World, workload: &Window) -> Step {
    let count = workload.count as usize;
    let mut source = Guarded::new(world.job, "source", count, |index| element(world.rank, 0, index));
    let mut target = Guarded::new(world.job, "target", count, |_| UNWRITTEN);
    transfer(world, &mut source, &mut target, workload.get)?;
    let (before, after) = world.neighbours();
    let sender = if workload.get { after } else { before };
    world.job.verify(&format!("the data from rank {sender}"), &target, |index| element(sender, 0, index));
    world.job.end_round(0);
    Ok(())
}

/// Moves each rank's `source` into a neighbour's `target`, through a window that lasts only for this.
pub fn transfer(world: &World, source: &mut [i32], target: &mut [i32], get: bool) -> Step {
    let (World { comm, int, .. }, (_, next)) = (*world, world.neighbours());
    let (count, bytes) = (source.len() as i32, size_of_val(source) as _);
    let (source, target) = (source.as_mut_ptr().cast(), target.as_mut_ptr().cast());
    // SAFETY: both buffers hold `count` elements, and outlive the window.
    unsafe {
        let exposed = if get { source } else { target };
        let mut window =
            create(|window| ffi::MPI_Win_create(exposed, bytes, 4, ffi::RSMPI_INFO_NULL, comm, window))?;
        succeeded(ffi::MPI_Win_set_errhandler(window, ffi::RSMPI_ERRORS_RETURN))?;
        succeeded(ffi::MPI_Win_fence(0, window))?;
        succeeded(match get {
            true => ffi::MPI_Get(target, count, int, next, 0, count, int, window),
            false => ffi::MPI_Put(source, count, int, next, 0, count, int, window),
        })?;
        succeeded(ffi::MPI_Win_fence(0, window))?;
        succeeded(ffi::MPI_Win_free(&mut window))
    }
}
