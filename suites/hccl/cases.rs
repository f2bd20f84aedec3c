//! HCCL, from the user's own CANN. The log lines and codes come from its source, its manual and published logs.
//!
//! The Ascend 950 has code of its own in HCCL, with other texts and results than that of the 910s.

use rankle::prelude::*;
use rankle::workload::{HCCL_FLOATS_VARIABLE, HcclAllreduce};

use crate::ascend::{UNSET, seconds};
use crate::reported;

const BASE_PORT: u16 = 60_000;
const OLD_BIND_ERROR: &str = "EJ0003.*Failed to bind the IP port";
const BIND_ERROR: &str = "EI0019.*have already been bound";

fn case(name: &str, about: &str, workload: HcclAllreduce) -> Case {
    Case::new(format!("hccl::{name}"), workload)
        .about(about)
        .device(Device::ascend().at_least(2).hardware_only())
        .env("HCCL_CONNECT_TIMEOUT", 120)
        // This variable can switch the check of arguments off, and lengthen the time-outs.
        .env("HCCL_DFS_CONFIG", UNSET)
        // AIV takes more memory, has other time-outs, and does not allow several communicators at once.
        .env("HCCL_OP_EXPANSION_MODE", UNSET)
        // The least that every generation of cards takes.
        .env("HCCL_EXEC_TIMEOUT", 68)
        // The shortest time-out for links runs out after about 170 s.
        .patience(seconds(200))
        .timeout(seconds(900))
}

fn on_950() -> When {
    any_stack().with_note("soc", "Ascend(950|910_95).*")
}

/// `names` are those that HCCL's several checkers have for the argument.
fn inconsistent(names: &str) -> Expect {
    reported().log(&format!(r"EI0005.*inconsistent between ranks.*parameter \[?({names})\b"))
}

pub fn cases() -> Vec<Case> {
    [ports(), disagreements(), resources()].concat()
}

fn ports() -> Vec<Case> {
    let refused = |result: i32, line: &str| reported().error_on(0, result).log_on(0, line);
    // In 9.0 it has no code for this, and logs only the socket layer's number for an address in use.
    let of_950 = format!(r"{BIND_ERROR}|ra socket listen start fail, return\[128205\]");
    let host =
        case("occupied_host_port", "The port on which the root listens is taken.", HcclAllreduce::default())
            .env("HCCL_IF_BASE_PORT", BASE_PORT)
            .env("HCCL_HOST_SOCKET_PORT_RANGE", UNSET)
            .decided_by([0])
            .expect(reported().log_on(0, "EJ0003|EI0019"))
            .expect_on(on_950(), refused(19, &of_950))
            .expect_on(package("cann", "..8.1"), refused(11, OLD_BIND_ERROR))
            .expect_on(package("cann", "8.5..9.0.0-beta.2"), refused(7, OLD_BIND_ERROR))
            .expect_on(package("cann", "9.0.0-beta.2.."), refused(7, BIND_ERROR));
    vec![
        // The root adds its card's physical id to the base.
        (BASE_PORT..BASE_PORT + 16).map(|port| Fault::on_rank(0).occupy_port(port)).fold(host, Case::inject),
        case(
            "occupied_npu_port",
            "A second job starts on the NPUs of the first, and wants the same port on them.",
            HcclAllreduce::default().second_job(true),
        )
        .ranks(4)
        .env("HCCL_HOST_SOCKET_PORT_RANGE", "auto")
        .env("HCCL_NPU_SOCKET_PORT_RANGE", UNSET)
        .control(Twin::default().env("HCCL_NPU_SOCKET_PORT_RANGE", "auto"))
        .decided_by([2, 3])
        .expect(reported().log(r"socket type\[[01]\], listen on .* port\[16666\] fail"))
        .expect_on(on_950(), reported().log(r"listen the port \d+ failed, maybe other process")),
    ]
}

fn disagreements() -> Vec<Case> {
    let sums = |sums| HcclAllreduce::default().sums(sums);
    // Only a communicator's first collective is checked.
    let sum = |nth| Fault::on_rank(1).at(Call::HcclAllReduce).nth(nth);
    vec![
        case("mismatched_count", "Rank 1 sums 512 ints, and rank 0 sums 1024.", sums(1))
            .inject(sum(1).count_to(512))
            .expect(inconsistent(r"count|DataCount|(dataDes\.)?dataCount")),
        case("mismatched_type", "Rank 1 sums as floats what rank 0 sums as ints.", sums(1))
            .inject(Fault::on_rank(1).env(HCCL_FLOATS_VARIABLE, "1").invalid_use())
            .expect(inconsistent(r"HcclDataType|(dataDes\.)?dataType")),
        case("rank_never_joins", "Rank 1 never starts, and the root must time out.", sums(1))
            .inject(Fault::on_rank(1).absent())
            .decided_by([0])
            .expect(reported().log_on(0, "topo exchange server get socket timeout"))
            .expect_on(
                on_950(),
                reported().log_on(0, r"\[RankInfoDetectService::.* server get sockets? timeout"),
            )
            .slow(),
        case("skipped_collective", "Rank 1 leaves the first sum out, so no link comes up.", sums(1))
            .inject(sum(1).skip())
            .decided_by([0])
            .expect(reported().log_on(0, "EI0006|wait socket establish timeout"))
            .slow(),
        case("skipped_collective", "Rank 1 leaves the second sum out, with the links up.", sums(2))
            .variant("later")
            .inject(sum(2).skip())
            .decided_by([0])
            .expect(reported().log_on(0, r"EI0002|\[Timeout\]\[\w+\]Task run failed|fftsplus task timeout"))
            .slow(),
    ]
}

fn resources() -> Vec<Case> {
    let sum = HcclAllreduce::default;
    let set = |name, value| Fault::on_all_ranks().env(name, value);
    vec![
        case("bad_variable", "HCCL_RDMA_SL is 1000, where 0 to 7 is allowed.", sum())
            .inject(set("HCCL_RDMA_SL", "1000").invalid_use())
            .decided_by([0])
            .expect(reported().error_on(0, 1).log_on(0, "EI0001.*HCCL_RDMA_SL")),
        case("out_of_memory", "HCCL_BUFFSIZE asks for two buffers of 256 GiB.", sum())
            .inject(set("HCCL_BUFFSIZE", "262144"))
            .expect(reported().log("EL0004|EL0019|EI0011|ErrCode=207001")),
        case(
            "communicator_loop",
            "24 communicators are created, used and destroyed in turn.",
            sum().rounds(24),
        )
        .watch([Resource::Device, Resource::Fds, Resource::Threads])
        .no_control("the loop itself is the trigger"),
        case(
            "buffer_memory",
            "One communicator must take 2 x 200 MiB, and its links.",
            sum().check_memory(true),
        )
        .env("HCCL_BUFFSIZE", 200),
        case(
            "buffer_memory",
            "Three communicators must take 3 x 2 x 100 MiB, and their links.",
            sum().communicators(3).check_memory(true),
        )
        .variant("three_communicators")
        .env("HCCL_BUFFSIZE", 100),
    ]
}
