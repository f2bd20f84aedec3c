//! Workloads on NCCL, or on RCCL, which has the same interface.

use super::{LOADER, Needs, workload};
use crate::device::DeviceKind;

/// The variable that gives a rank another GPU than the one with its own number.
pub const GPU_VARIABLE: &str = "RANKLE_GPU";
/// The variable that makes a rank of [`NcclCollectives`] call another collective than the others.
pub const COLLECTIVE_VARIABLE: &str = "RANKLE_COLLECTIVE";
/// The variable that makes a rank of [`NcclCollectives`] use another data type than the others.
pub const TYPE_VARIABLE: &str = "RANKLE_DATA_TYPE";
/// The variable that makes the receive buffer of a rank of [`NcclCollectives`] too short, by this many bytes.
pub const SHORTFALL_VARIABLE: &str = "RANKLE_SHORTFALL";

crate::named_enum! {
    /// A library with NCCL's interface.
    #[non_exhaustive]
    pub enum Ccl as "collective library" {
        /// NVIDIA's.
        Nccl = "nccl",
        /// AMD's.
        Rccl = "rccl",
    }
}

impl Ccl {
    /// Its file.
    pub const fn library(self) -> &'static str {
        self.needs().libraries[0]
    }

    const fn needs(self) -> Needs {
        match self {
            Self::Nccl => Needs { libraries: &["libnccl.so"], ..LOADER },
            Self::Rccl => Needs { libraries: &["librccl.so"], runtime: Some(DeviceKind::Rocm), ..LOADER },
        }
    }
}

crate::named_enum! {
    /// A collective of NCCL.
    pub enum CclCollective as "collective" {
        /// `ncclAllReduce`.
        Allreduce = "allreduce",
        /// `ncclBroadcast`, from a root that the seed chooses.
        Broadcast = "broadcast",
        /// `ncclReduce`, to a root that the seed chooses.
        Reduce = "reduce",
        /// `ncclAllGather`.
        Allgather = "allgather",
        /// `ncclReduceScatter`.
        ReduceScatter = "reduce_scatter",
        /// A group of `ncclSend` to the next rank and `ncclRecv` from the one before.
        SendRecv = "send_recv",
        /// RCCL's `ncclAllToAll`, or `ncclAlltoAll` from NCCL 2.28.
        Alltoall = "alltoall",
        /// `ncclGather`, to a root that the seed chooses.
        Gather = "gather",
        /// `ncclScatter`, from a root that the seed chooses.
        Scatter = "scatter",
    }
}

crate::named_enum! {
    /// A data type of NCCL. They are in the order of `ncclDataType_t`.
    pub enum CclType as "data type" {
        /// `ncclInt8`.
        Int8 = "int8",
        /// `ncclUint8`.
        Uint8 = "uint8",
        /// `ncclInt32`.
        Int32 = "int32",
        /// `ncclUint32`.
        Uint32 = "uint32",
        /// `ncclInt64`.
        Int64 = "int64",
        /// `ncclUint64`.
        Uint64 = "uint64",
        /// `ncclHalf`.
        Half = "half",
        /// `ncclFloat`.
        Float = "float",
        /// `ncclDouble`.
        Double = "double",
        /// `ncclBfloat16`.
        Bfloat16 = "bfloat16",
        /// `ncclFloat8e4m3`.
        Fp8E4m3 = "fp8_e4m3",
        /// `ncclFloat8e5m2`.
        Fp8E5m2 = "fp8_e5m2",
    }
}

crate::named_enum! {
    /// An operator of a reduction. They are in the order of `ncclRedOp_t`.
    pub enum CclOperator as "operator" {
        /// `ncclSum`.
        Sum = "sum",
        /// `ncclProd`.
        Prod = "prod",
        /// `ncclMax`.
        Max = "max",
        /// `ncclMin`.
        Min = "min",
        /// `ncclAvg`.
        Avg = "avg",
        /// From `ncclRedOpCreatePreMulSum`. The seed chooses whether the scalar is on the host or the device.
        Premulsum = "premulsum",
    }
}

crate::named_enum! {
    /// Where the input and the result of a collective lie.
    pub enum CclLayout as "layout" {
        /// Apart, and aligned.
        Apart = "apart",
        /// In place, and aligned.
        InPlace = "in_place",
        /// Apart, and each aligned only to its elements.
        Unaligned = "unaligned",
        /// In place, and aligned only to its elements.
        UnalignedInPlace = "unaligned_in_place",
    }
}

impl CclLayout {
    /// Whether the result replaces the input.
    pub const fn is_in_place(self) -> bool {
        matches!(self, Self::InPlace | Self::UnalignedInPlace)
    }

    /// Whether the buffers are aligned for the widest loads and stores.
    pub const fn is_aligned(self) -> bool {
        matches!(self, Self::Apart | Self::InPlace)
    }
}

crate::named_enum! {
    /// How a rank waits for a collective.
    pub enum CclWait as "way to wait" {
        /// It polls its stream and `ncclCommGetAsyncError`.
        Poll = "poll",
        /// It blocks until the device is idle.
        Synchronize = "synchronize",
        /// It polls, and gives up once a peer has ended. It always leaves through `ncclCommAbort`.
        Watchdog = "watchdog",
    }
}

workload! {
    /// Each rank makes a communicator's id, which opens the bootstrap socket and touches no device.
    pub struct NcclUniqueId {
        /// On which library.
        ccl: Ccl = Ccl::Nccl,
    }
    needs: |it| it.ccl.needs()
}

workload! {
    /// In each round, the ranks form a communicator, with a GPU each, and give it up. If it does not form, they go on
    /// to the next round, as a framework does that tries again.
    pub struct NcclCommunicators {
        /// On which library.
        ccl: Ccl = Ccl::Nccl,
        /// How many communicators there are, one after another.
        rounds: u32 = 8,
        /// Gives each up through `ncclCommAbort`, and not `ncclCommDestroy`.
        abort: bool = false,
    }
    needs: |it| it.ccl.needs()
}

workload! {
    /// The ranks form a communicator, with a GPU each, and sum `int`s.
    pub struct NcclAllreduce {
        /// On which library.
        ccl: Ccl = Ccl::Nccl,
        /// How many `int`s each rank has.
        count: u32 = 1024,
        /// How often they are copied to the device, summed and copied back.
        rounds: u32 = 1,
        /// Leaves the sum out, as the control of a leak.
        copies_only: bool = false,
    }
    needs: |it| it.ccl.needs()
}

workload! {
    /// The ranks form a communicator, with a GPU each, and run every combination of these lists on seeded data.
    ///
    /// These combinations are left out: collectives and fp8 where the library or the GPU lacks them, `send_recv` and
    /// `alltoall` in place, and the average of floats unless there are 1, 2, 4, 8, 16 or 32 ranks, since it is not exact.
    pub struct NcclCollectives {
        /// On which library.
        ccl: Ccl = Ccl::Nccl,
        /// The collectives.
        collectives: Vec<CclCollective> = CclCollective::ALL.to_vec(),
        /// The data types.
        types: Vec<CclType> = CclType::ALL.to_vec(),
        /// The operators, for those collectives that reduce.
        operators: Vec<CclOperator> = CclOperator::ALL.to_vec(),
        /// Where the buffers lie.
        layouts: Vec<CclLayout> = CclLayout::ALL.to_vec(),
        /// The numbers of elements, as the calls take them.
        counts: Vec<u32> = vec![1021],
        /// Runs only this many combinations of each collective, or all for 0.
        sample: u32 = 0,
        /// Chooses the data, the roots and the sample.
        seed: u64 = 0,
        /// How often the combinations run, each time with new data.
        rounds: u32 = 1,
        /// How a rank waits for each.
        wait: CclWait = CclWait::Poll,
    }
    needs: |it| it.ccl.needs()
}
