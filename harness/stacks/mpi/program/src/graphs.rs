//! Distributed graphs, created and freed in a loop.

use mpi::ffi::{self, MPI_Comm};
use rankle_protocol::workload::Graphs;
use rankle_workload::{Step, succeeded};

use crate::world::{UNWRITTEN, World, create};

pub fn run(world: &World, workload: &Graphs) -> Step {
    for _ in 0..workload.rounds {
        // SAFETY: the world is a communicator.
        let mut parent = create(|copy| unsafe { ffi::MPI_Comm_dup(world.comm, copy) })?;
        (0..workload.graphs).try_for_each(|_| ring(world, parent))?;
        // SAFETY: the call above has created it.
        succeeded(unsafe { ffi::MPI_Comm_free(&mut parent) })?;
        world.job.end_round(0);
    }
    Ok(())
}

/// Each rank names only its edge to the next, so MPI must tell it of the one from the rank before.
fn ring(world: &World, parent: MPI_Comm) -> Step {
    let (before, after) = world.neighbours();
    let [mut source, mut source_weight, mut target, mut target_weight] = [UNWRITTEN; 4];
    // SAFETY: every list has one element, as the counts say.
    unsafe {
        let (rank, info) = (world.rank, ffi::RSMPI_INFO_NULL);
        let mut graph =
            create(|graph| ffi::MPI_Dist_graph_create(parent, 1, &rank, &1, &after, &1, info, 0, graph))?;
        succeeded(ffi::MPI_Dist_graph_neighbors(
            graph,
            1,
            &mut source,
            &mut source_weight,
            1,
            &mut target,
            &mut target_weight,
        ))?;
        succeeded(ffi::MPI_Comm_free(&mut graph))?;
    }
    world.job.verify("the neighbours in the graph", &[source, target], |index| [before, after][index]);
    Ok(())
}
