//! MemFabric, the symmetric memory from which Ascend SHMEM's store and heap derive.

use rankle::prelude::*;
use rankle::workload::{MemfabricPut, STORE_PORT};

use crate::ascend::*;
use crate::reported;

/// The releases of MemFabric that cases run on unless another toolchain is named.
const MEMFABRIC: [&str; 3] = ["memfabric-1.1.6", "memfabric-1.2.1", "memfabric-1.3.0"];

fn case(name: &str, about: &str, workload: MemfabricPut) -> Case {
    let case = Case::new(format!("memfabric::{name}"), workload).about(about).toolchains(MEMFABRIC);
    // The library waits in whole seconds as it starts and ends.
    case.device(Device::ascend()).uses_port(STORE_PORT).patience(seconds(30)).sleeps()
}

/// For the peers of rank 0, which try the store for a minute whatever their time-outs.
fn waiting_case(name: &str, about: &str) -> Case {
    let case = case(name, about, MemfabricPut::default()).variant("peer").decided_by([1]);
    case.patience(seconds(130)).timeout(seconds(600)).slow()
}

fn tested() -> When {
    package("memfabric", "1.1.6..=1.3.0")
}

pub fn cases() -> Vec<Case> {
    [bootstrap(), sizes(), deaths(), loops()].concat()
}

fn bootstrap() -> Vec<Case> {
    let put = MemfabricPut::default;
    let port_in_use = || reported().error_on(0, -1).log_on(0, ADDRESS_IN_USE);
    vec![
        case("occupied_port", "The store's port is taken.", put())
            .inject(Fault::on_rank(0).occupy_port(STORE_PORT))
            .decided_by([0])
            .expect(port_in_use()),
        case("unavailable_address", "The store is to listen on an address that the host lacks.", put())
            .inject(store_at_missing_address())
            .decided_by([0])
            .expect(reported().error_on(0, -1).log_on(0, ADDRESS_UNAVAILABLE)),
        waiting_case("unavailable_address", "Rank 1 cannot reach the store's address, and must give up.")
            .inject(store_at_missing_address())
            .expect(reported().error_on(1, -1).log_on(1, STORE_UNREACHABLE))
            .expect_on(
                package("memfabric", "1.3.."),
                reported().error_on(1, -1).log_on(1, r"connect to server failed, ip: 192\.0\.2\.1 port: 8899"),
            ),
        case("silent_listener", "Another program listens on the store's port.", put())
            .inject(Fault::on_rank(0).silent_listener(STORE_PORT))
            .decided_by([0])
            .expect(port_in_use()),
        waiting_case("silent_listener", "Rank 1 connects to a program that never answers, and must give up.")
            .inject(Fault::on_rank(1).silent_listener(STORE_PORT))
            .expect(reported())
            .known(
                tested(),
                Expect::from(Outcome::Hang).found_on(1, Found::waiting_in("smem_shm_init").alone()),
                "seen on the virtual NPU: the handshake outlasts every time-out of the configuration",
            ),
        case("devices_in_different_groups", "The ranks are on NPUs 0 and 8, which only PCIe joins.", put())
            .device(Device::ascend().count(16).virtual_only())
            .inject(across_groups())
            .expect(reported().found(Found::error_from("smem_shm_init").in_call("smem_shm_create")))
            .known(
                tested(),
                reported().found(Found::error_from("aclrtMemcpy").returning(507899)),
                "seen on the virtual NPU: the heap is created with the peer unmapped, and only the driver refuses the put",
            ),
    ]
}

fn sizes() -> Vec<Case> {
    let put = MemfabricPut::default;
    let create = |ranks: rankle::OnRanks| ranks.at(Call::SmemShmCreate);
    // The first call is for the library's own block, and the second for the heap.
    let driver_fails = |name, call, about| {
        const OUT_OF_MEMORY: i32 = 6;
        case(name, about, put())
            .inject(Fault::on_all_ranks().at(call).nth(2).fail(OUT_OF_MEMORY))
            .expect(reported().found(Found::error_from("smem_shm_create").returning("NULL")))
    };
    vec![
        case("unaligned_size", "Every rank asks for 65 MiB, which is no multiple of 2.", put())
            .inject(create(Fault::on_all_ranks()).grow(1.mib()).invalid_use())
            .expect(reported().error("NULL").log("Invalid options .*size:68157440 must algin:2097152")),
        case("unequal_sizes", "Rank 1 asks for 66 MiB, and rank 0 for 64.", put())
            .inject(create(Fault::on_rank(1)).grow(2.mib()))
            .expect(reported())
            .known(
                tested(),
                Outcome::Unnoticed,
                "seen on the virtual NPU: the ranks never compare their sizes",
            ),
        case("out_of_memory", "Every rank asks for twice the memory of its NPU.", put())
            .device(Device::ascend().virtual_only())
            .inject(create(Fault::on_all_ranks()).size(32.gib()))
            .expect(reported().error("NULL").log("HalMemCreate failed")),
        driver_fails("failing_allocation", Call::HalMemCreate, "The driver has no memory for the heap."),
        driver_fails("failing_map", Call::HalMemMap, "The driver cannot map the heap."),
    ]
}

fn deaths() -> Vec<Case> {
    let dies = |rank| Fault::on_rank(rank).at(Call::SmemShmControlBarrier).nth(1).kill();
    let barrier_fails = || reported().found(Found::error_from("smem_shm_control_barrier"));
    vec![
        case("peer_dies", "Rank 0, which has the store, is killed in a barrier.", MemfabricPut::default())
            .inject(dies(0))
            .expect(barrier_fails()),
        case("peer_dies", "Rank 1 is killed in a barrier, which must time out.", MemfabricPut::default())
            .variant("client")
            .inject(dies(1))
            .expect(barrier_fails().error_on(0, -601))
            .slow(),
    ]
}

fn loops() -> Vec<Case> {
    let watched = [Resource::Device, Resource::Fds, Resource::Maps, Resource::Threads];
    let rounds = |rounds| MemfabricPut::default().rounds(rounds);
    vec![
        case("create_destroy_loop", "40 heaps are created, used and destroyed in turn.", rounds(40))
            .watch(watched)
            .no_control("the loop itself is the trigger"),
        case("reused_id", "A heap is given the id of one that was destroyed.", rounds(2).same_id(true))
            .control(Twin::running(rounds(2)))
            .known(
                tested(),
                reported().found(Found::error_from("smem_shm_create").returning("NULL")),
                "seen on the virtual NPU: an id stays taken after smem_shm_destroy",
            ),
        case("second_start", "The library is started again after it was shut down.", rounds(2).restart(true))
            .control(Twin::running(rounds(2)))
            .known(
                package("memfabric", "1.1.6"),
                reported().found(Found::error_from("smem_shm_init")).log("hybm init meta gva failed"),
                "seen on the virtual NPU: the fixed addresses of the metadata block are never given back",
            ),
        case("restart_loop", "The library is started, used and shut down 12 times.", rounds(12).restart(true))
            .watch(watched)
            .control(Twin::running(rounds(12)))
            .timeout(seconds(300))
            // Earlier releases cannot start twice.
            .only_on(package("memfabric", "1.2.."))
            .toolchains(MEMFABRIC.into_iter().skip(1))
            .known(
                package("memfabric", "1.2.1..=1.3.0").on(rankle::Evidence::Virtual),
                Expect::from(Outcome::Leak).found(
                    Found::growth_of(Resource::Device).per_round(32.mib(), 33.mib()).in_function("hybm_init"),
                ),
                "seen on the virtual NPU, whose reference counts are modelled: the metadata block is never unmapped",
            )
            .slow(),
    ]
}
