//! Workloads on MPI. Each has errors returned, and gives up at the first.

use super::parameters;

parameters! {
    /// Rank 0 sends `int`s to rank 1.
    pub struct PointToPoint {
        /// How many `int`s a message has.
        count: u32 = 100,
        /// How many messages there are.
        rounds: u32 = 1,
        /// Uses `MPI_Isend`, `MPI_Irecv` and `MPI_Wait` in place of `MPI_Send` and `MPI_Recv`.
        nonblocking: bool = false,
        /// Keeps MPI's default handler, which aborts the job at an error.
        fatal_errors: bool = false,
    }
}

parameters! {
    /// All ranks make one collective on `int`s, with rank 0 as its root.
    pub struct Collective {
        /// Which collective.
        operation: Operation = Operation::Allreduce,
        /// How many `int`s each rank's block has.
        count: u32 = 100,
        /// How often it is made.
        rounds: u32 = 1,
        /// Keeps MPI's default handler, which aborts the job at an error.
        fatal_errors: bool = false,
    }
}

impl Collective {
    /// One round of `operation`.
    pub fn of(operation: Operation) -> Self {
        Self::default().operation(operation)
    }
}

crate::named_enum! {
    /// A collective operation.
    #[non_exhaustive]
    pub enum Operation as "operation" {
        /// `MPI_Barrier`.
        Barrier = "barrier",
        /// `MPI_Bcast`.
        Bcast = "bcast",
        /// `MPI_Reduce` with `MPI_SUM`.
        Reduce = "reduce",
        /// `MPI_Allreduce` with `MPI_SUM`.
        Allreduce = "allreduce",
        /// `MPI_Iallreduce` with `MPI_SUM`, then `MPI_Wait`.
        Iallreduce = "iallreduce",
        /// `MPI_Gather`.
        Gather = "gather",
        /// `MPI_Scatter`.
        Scatter = "scatter",
        /// `MPI_Allgather`.
        Allgather = "allgather",
        /// `MPI_Alltoall`.
        Alltoall = "alltoall",
    }
}
