//! Point-to-point messages.

use rankle::prelude::*;
use rankle::workload::PointToPoint;

use super::{UNDETECTED, case, reported};

pub fn cases() -> Vec<Case> {
    let message = PointToPoint::default;
    let send = || Fault::on_rank(0).at(Call::MpiSend);
    let receive = || Fault::on_rank(1).at(Call::MpiRecv);
    vec![
        case("short_receive", "Rank 1 receives 50 of the 100 ints that rank 0 sends.", message())
            .inject(receive().count_to(50).invalid_use())
            .expect(reported().error_on(1, "MPI_ERR_TRUNCATE")),
        case(
            "short_receive_overrun",
            "Rank 1 receives 1 of 50,000 ints; nothing may be written past that one.",
            message().count(50_000),
        )
        .inject(receive().count_to(1).invalid_use())
        .expect(reported().error_on(1, "MPI_ERR_TRUNCATE"))
.known(openmpi("4.1..=5.0.11"), Expect::from(Outcome::Corruption).finding("MPI_Recv wrote 199996 bytes past"), "seen on 4.1.6 and 5.0.11: over shared memory the whole message is copied before truncation is reported"),
        case(
            "short_nonblocking_receive",
            "A short MPI_Irecv, whose error only MPI_Wait can return.",
            message().nonblocking(true),
        )
        .inject(Fault::on_rank(1).at(Call::MpiIrecv).count_to(50).invalid_use())
        .expect(reported().error_on(1, "MPI_ERR_TRUNCATE").found(Found::error_from(Call::MpiWait))),
        case(
            "fatal_error_handler",
            "A short receive under the default handler, which must end the job.",
            message().fatal_errors(true),
        )
        .inject(receive().count_to(50).invalid_use())
        .expect(reported()),
        case("mismatched_message_type", "Rank 1 receives as floats what rank 0 sends as ints.", message())
            .inject(receive().datatype(Datatype::Float))
            .expect(reported())
.known(any_stack(), Outcome::Unnoticed, UNDETECTED),
        case("invalid_destination", "Rank 0 sends to a rank that the communicator does not have.", message())
            .inject(send().peer(2).invalid_use())
            .expect(reported().error_on(0, "MPI_ERR_RANK")),
        case("negative_count", "Rank 0 sends -1 ints.", message())
            .inject(send().count_to(-1).invalid_use())
            .expect(reported().error_on(0, "MPI_ERR_COUNT")),
        case("null_datatype", "Rank 0 sends with MPI_DATATYPE_NULL.", message())
            .inject(send().datatype(Datatype::Null))
            .expect(reported().error_on(0, "MPI_ERR_TYPE")),
        case(
            "unmatched_tag",
            "Rank 1 waits for another tag than is sent; it must not be given the message.",
            message(),
        )
        .inject(receive().tag(8))
        .expect(Expect::from(Outcome::Hang).found_on(1, Found::waiting_in(Call::MpiRecv).with("tag", 8))),
        case(
            "late_receiver",
            "Rank 1 is late for 200 messages, which must queue up and arrive in order.",
            message().rounds(200),
        )
        .inject(receive().nth(1).delay(Duration::from_millis(500))),
    ]
}
