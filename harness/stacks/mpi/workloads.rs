//! Workloads on MPI. Each has errors returned, and gives up at the first.

use super::{LOADER, Needs, RankProgram, workload};

const MPI: Needs = Needs { program: RankProgram::Mpi, mpi_launcher: true, ..LOADER };
const MPI_PAIR: Needs = Needs { min_ranks: 2, ..MPI };

workload! {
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
    needs: |_| MPI_PAIR
}

workload! {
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
    needs: |_| MPI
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

workload! {
    /// Each rank puts `int`s into the whole of the next rank's window, between two fences.
    pub struct Window {
        /// How many `int`s a window has.
        count: u32 = 100,
        /// Gets them from the next rank instead.
        get: bool = false,
    }
    needs: |_| MPI_PAIR
}

workload! {
    /// In each round, every rank creates an object, uses it and frees it.
    pub struct Churn {
        /// What is created.
        object: Object = Object::Communicator,
        /// How often.
        rounds: u32 = 400,
    }
    needs: |_| MPI_PAIR
}

impl Churn {
    /// The default number of rounds with `object`.
    pub fn of(object: Object) -> Self {
        Self::default().object(object)
    }
}

crate::named_enum! {
    /// Something that MPI creates and frees.
    #[non_exhaustive]
    pub enum Object as "object" {
        /// A duplicate of the world, used for an allreduce.
        Communicator = "communicator",
        /// A window over our memory, used for a put.
        Window = "window",
        /// A contiguous datatype, used for an exchange of messages.
        Datatype = "datatype",
        /// A persistent send and receive, started once.
        Request = "request",
    }
}

workload! {
    /// Every rank takes a block from `MPI_Alloc_mem` and duplicates the world, and frees all only at the end.
    pub struct Hoard {
        /// How many communicators it holds at once.
        communicators: u32 = 8,
        /// The size of the block.
        memory: crate::units::Bytes = crate::units::Bytes(4096),
    }
    needs: |_| MPI
}

workload! {
    /// In each round, rank 0 allocates a GPU buffer and sends it to a new one of rank 1, and both free them.
    pub struct DeviceMessages {
        /// The size of a message, and of its buffer unless a fault changes that.
        size: crate::units::Bytes = crate::units::Bytes(2 << 20),
        /// How many rounds there are.
        rounds: u32 = 8,
        /// Allocates the buffers once, and keeps them.
        keep_buffers: bool = false,
        /// Frees them with the driver's own call, as a program does that is linked to CUDA before its MPI.
        bypass_free_hook: bool = false,
        /// How many messages a round has. Each has its own buffers, and all are under way at once.
        in_flight: u32 = 1,
        /// After the last round, times messages between buffers that stay, and notes `bandwidth` in bytes a second.
        bandwidth: bool = false,
    }
    needs: |_| MPI_PAIR
}

impl DeviceMessages {
    /// The name of the note that holds the bandwidth.
    pub const BANDWIDTH: &str = "bandwidth";
}

// Stored records and case files name the next three. A case file gets a bug file's program for each as it is read.

workload! {
    /// Every rank opens and closes one MPI-4 session after another, and never calls `MPI_Init`.
    #[doc(hidden)]
    pub struct Sessions {
        /// How many sessions there are.
        sessions: u32 = 2,
        /// Holds an info object from before the first until after the last.
        hold_info: bool = false,
    }
    needs: |_| MPI
}

workload! {
    /// In each round, the ranks duplicate the world, and from that create and free distributed graphs of a ring.
    #[doc(hidden)]
    pub struct Graphs {
        /// How many graphs a round has.
        graphs: u32 = 12,
        /// How many rounds there are.
        rounds: u32 = 1,
    }
    needs: |_| MPI_PAIR
}

workload! {
    /// Rank 0 broadcasts `int`s as one element of a contiguous type, and the others receive them as `int`s.
    #[doc(hidden)]
    pub struct BlockBroadcast {
        /// How many `int`s there are.
        count: u32 = 1000,
    }
    needs: |_| MPI_PAIR
}
