//! Collectives on which the ranks disagree.

use rankle::prelude::*;
use rankle::workload::{Collective, Operation};

use super::{UNDETECTED, case, reported};

pub fn cases() -> Vec<Case> {
    let of = Collective::of;
    let odd_one = |call| Fault::on_rank(1).at(call);
    vec![
        case(
            "allreduce_mismatched_count",
            "Rank 1 reduces 50 ints, and rank 0 reduces 100.",
            of(Operation::Allreduce),
        )
        .inject(odd_one(Call::MpiAllreduce).count_to(50))
        .expect(reported()),
        case(
            "allreduce_mismatched_type",
            "Rank 1 sums as floats what rank 0 sums as ints.",
            of(Operation::Allreduce),
        )
        .inject(odd_one(Call::MpiAllreduce).datatype(Datatype::Float))
        .expect(reported())
        .known(any_stack(), Outcome::Unnoticed, UNDETECTED),
        case("bcast_longer_receiver", "Rank 1 expects 200 ints of a broadcast of 100.", of(Operation::Bcast))
            .inject(odd_one(Call::MpiBcast).count_to(200))
            .expect(reported())
            .known(openmpi(".."), Outcome::Unnoticed, UNDETECTED),
        case(
            "bcast_mismatched_root",
            "Both ranks take themselves for the root of a broadcast.",
            of(Operation::Bcast),
        )
        .inject(odd_one(Call::MpiBcast).root(1))
        .expect(reported())
        .known(any_stack(), Outcome::Unnoticed, UNDETECTED),
        case(
            "reduce_mismatched_root",
            "Both ranks take themselves for the root of a reduction.",
            of(Operation::Reduce),
        )
        .inject(odd_one(Call::MpiReduce).root(1))
        .expect(reported())
        .known(
            any_stack(),
            Expect::from(Outcome::Hang)
                .found_on(0, Found::waiting_in(Call::MpiReduce).with("root", 0))
                .found_on(1, Found::waiting_in(Call::MpiReduce).with("root", 1)),
            UNDETECTED,
        ),
        case("invalid_root", "All ranks broadcast from a rank that does not exist.", of(Operation::Bcast))
            .inject(Fault::on_all_ranks().at(Call::MpiBcast).root(2).invalid_use())
            .expect(reported().error("MPI_ERR_ROOT")),
        case(
            "gather_short_block",
            "Rank 1 gives a gather 50 ints where the root expects 100.",
            of(Operation::Gather),
        )
        .inject(odd_one(Call::MpiGather).count_to(50))
        .expect(reported())
        .known(
            any_stack(),
            Expect::from(Outcome::Corruption).finding("on rank 0, .* 50 of 200 elements"),
            UNDETECTED,
        ),
        case(
            "alltoall_mismatched_count",
            "Rank 1 exchanges blocks of 200 ints, and rank 0 blocks of 100.",
            of(Operation::Alltoall),
        )
        .inject(odd_one(Call::MpiAlltoall).count_to(200))
        .expect(reported()),
        case(
            "skipped_collective",
            "Rank 1 leaves an allreduce out, and goes on to finalize.",
            of(Operation::Allreduce),
        )
        .inject(odd_one(Call::MpiAllreduce).skip())
        .expect(reported())
        .known(
            any_stack(),
            Expect::from(Outcome::Hang).found_on(0, Found::waiting_in(Call::MpiAllreduce)),
            UNDETECTED,
        ),
    ]
}
