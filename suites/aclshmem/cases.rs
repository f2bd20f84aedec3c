//! Ascend SHMEM, from the user's own installation: the faults of its FAQ, and its known defects.
//!
//! The log lines and codes are those of source builds that ran with no NPU. None has been seen on hardware.
//! A defect is on record for the releases that did not run too, where their source has the same code.

use rankle::prelude::*;
use rankle::workload::{
    AclshmemPut, AclshmemPutOverMpi, AfterFailure, Allocator, Bootstrap, Engine, STORE_PORT,
    STORE_URL_VARIABLE, Workload,
};

use crate::ascend::*;
use crate::reported;

const SESSION: &str = "SHMEM_UID_SESSION_ID";
const INTERFACE: &str = "SHMEM_UID_SOCK_IFNAME";
const LOOPBACK: &str = "127.0.0.1:8899";
const NO_ADDRESS: &str = "cant get available ip port";
const ASYMMETRY: &str = "asymmetric alloc detected";
const SEEN: &str = "seen on a source build with no NPU";
/// What the library adds to each `local_mem_size`.
const OVERHEAD: u64 = 6 << 20;
const GIB: u64 = 1 << 30;

fn case(name: &str, about: &str, workload: impl Into<Workload>) -> Case {
    Case::new(format!("aclshmem::{name}"), workload)
        .about(about)
        .device(Device::ascend().at_least(2).hardware_only())
        .uses_port(STORE_PORT)
        .env(SESSION, LOOPBACK)
        .env(INTERFACE, UNSET)
        .env("SHMEM_LOG_TO_STDOUT", 1)
        .error_line(r" error \d+ pid\[\d+\] \[SHM_SHMEM ")
        // With a unique id the library waits for 120 s, whatever it is told.
        .patience(seconds(150))
        .timeout(seconds(600))
}

fn put() -> AclshmemPut {
    AclshmemPut::default()
}

fn by_address() -> AclshmemPut {
    put().bootstrap(Bootstrap::Address)
}

fn release(range: &str) -> When {
    package("aclshmem", range)
}

/// The development branch of July 2026, which is later than 1.5.1.
fn master() -> When {
    release("1.5.2..")
}

fn build(name: &str) -> When {
    any_stack().with_note("build", name)
}

fn backend(name: &str) -> When {
    any_stack().with_note("backend", name)
}

fn heaps_come_apart() -> Expect {
    Expect::from(Outcome::Corruption).found(FindingKind::AsymmetricHeap)
}

fn no_id(line: &str) -> Expect {
    reported().found(Found::error_from("aclshmemx_get_uniqueid").returning(-1)).log_on(0, line)
}

pub fn cases() -> Vec<Case> {
    [
        bootstraps(),
        allocations(),
        heap_sizes(),
        ports_and_addresses(),
        variables(),
        restrictions(),
        failed_starts(),
    ]
    .concat()
}

fn bootstraps() -> Vec<Case> {
    let about = "A put between two PEs, with no fault.";
    let tls = "The store is asked for TLS without certificates, and must not fall back to plain TCP.";
    vec![
        case("bootstrap", about, put()).variant("unique_id"),
        case("bootstrap", about, by_address()).variant("address"),
        case("bootstrap", about, AclshmemPutOverMpi::default()).variant("mpi"),
        case("tls_without_certificates", tls, put().tls(true))
            .env("SHMEM_LOG_LEVEL", "INFO")
            .control(Twin::running(put()))
            .expect(reported().no_log("ssl.disable"))
            .known(
                any_stack(),
                reported().log("ssl.disable"),
                &format!("{SEEN}: TLS is always switched off"),
            ),
        case("restart_loop", "The library is started and shut down 12 times.", put().restarts(12))
            .watch([Resource::Device, Resource::Fds, Resource::Threads])
            .no_control("the loop itself is the trigger")
            .known(backend("cann"), Outcome::Leak, &format!("{SEEN}: imported handles are never released"))
            .slow(),
    ]
}

fn allocations() -> Vec<Case> {
    let larger = |call| Fault::on_rank(1).at(call).nth(1).grow(2.mib());
    let about = "PE 1 allocates 4 MiB where PE 0 allocates 2, and then both use a second block.";
    let unchecked = |variant, allocator, call| {
        case("asymmetric_malloc", about, put().allocator(allocator))
            .variant(variant)
            .inject(larger(call))
            .expect(reported())
            .known(
                any_stack(),
                heaps_come_apart(),
                &format!("{SEEN}: even debug builds check only aclshmem_malloc"),
            )
    };
    let carry_on = || put().after_failure(AfterFailure::CarryOn);
    vec![
        case("asymmetric_malloc", about, put())
            .inject(larger(Call::AclshmemMalloc))
            .expect(reported().error_on(0, "NULL").error_on(1, "NULL").log(ASYMMETRY))
            .known(build("release"), heaps_come_apart(), "SHMEM's FAQ: only a debug build reports it"),
        unchecked("calloc", Allocator::Calloc, Call::AclshmemCalloc),
        unchecked("align", Allocator::Align, Call::AclshmemAlign),
        unchecked("extended", Allocator::Extended, Call::AclshmemxMalloc),
        case(
            "malloc_after_refusal",
            "The PEs go on after a debug build has refused unequal blocks.",
            carry_on(),
        )
        .inject(larger(Call::AclshmemMalloc))
        .expect(reported().log(ASYMMETRY))
        .known(
            build("debug"),
            Expect::from(Outcome::Corruption).log(ASYMMETRY),
            &format!("{SEEN}: the refused block stays allocated"),
        )
        .known(build("release"), heaps_come_apart(), "SHMEM's FAQ: only a debug build reports it"),
        case(
            "free_of_null",
            "An allocation fails on PE 0 alone, and both PEs free what they got.",
            carry_on().bootstrap(Bootstrap::Address).block(0.mib()).timeout(20),
        )
        .inject(Fault::on_rank(0).at(Call::AclshmemMalloc).size(0.mib()))
        .expect(reported().log_on(0, "cannot allocate with size 0").no_log("Group barrier timeout"))
        .known(
            master().and(build("release")),
            reported().found_on(1, Found::error_from("aclshmem_finalize").returning(-3)),
            &format!("{SEEN}: aclshmem_free(NULL) leaves its barrier out"),
        ),
    ]
}

fn heap_sizes() -> Vec<Case> {
    let attributes = |ranks: rankle::OnRanks| ranks.at(Call::AclshmemxSetAttrUniqueidArgs);
    let (usual, larger, odd) = (GIB + OVERHEAD, GIB + (2 << 20) + OVERHEAD, GIB + (1 << 20) + OVERHEAD);
    let legacy_unequal = format!("local size diffs, pe0={usual}, pe1={larger}");
    let vmm_unequal = format!(r"import info\(1\) size\({larger}\) invalid");
    let legacy_unaligned = format!("allocate memory size: {odd} invalid, page size is: 2097152");
    let vmm_unaligned = format!("Invalid options .*size:{odd}");
    let on_both = |line: &str| reported().log_on(0, line).log_on(1, line);
    let unaligned = format!("{legacy_unaligned}|{vmm_unaligned}");
    vec![
        case("unequal_local_mem_size", "PE 1 has a heap of 1026 MiB, and PE 0 one of 1024.", put())
            .inject(attributes(Fault::on_rank(1)).grow(2.mib()).invalid_use())
            .expect(on_both(&format!("{legacy_unequal}|{vmm_unequal}")))
            .expect_on(backend("legacy"), on_both(&legacy_unequal).error(-4))
            .expect_on(backend("vmm"), on_both(&vmm_unequal).error(-1))
            .known(
                backend("cann"),
                Outcome::Unnoticed,
                &format!("{SEEN}: this backend never compares the sizes"),
            ),
        case("unaligned_local_mem_size", "Every PE has a heap of 1025 MiB.", put())
            .inject(attributes(Fault::on_all_ranks()).grow(1.mib()).invalid_use())
            .expect(on_both(&unaligned).error(-3))
            .expect_on(backend("legacy|cann"), on_both(&legacy_unaligned).error(-3))
            .expect_on(backend("vmm"), on_both(&vmm_unaligned).error(-3)),
        case("unaligned_local_mem_size", "PE 1 alone has a heap of 1025 MiB, and PE 0 must time out.", put())
            .variant("peer")
            .inject(attributes(Fault::on_rank(1)).grow(1.mib()).invalid_use())
            .expect(reported().log_on(1, &unaligned).error_on(0, -3).log_on(0, "Group AllGather timeout"))
            .slow(),
    ]
}

fn ports_and_addresses() -> Vec<Case> {
    let taken = || Fault::on_rank(0).occupy_port(STORE_PORT);
    let unavailable = "The store is to listen on an address that the host lacks.";
    let dies = |rank| Fault::on_rank(rank).at(Call::AclshmemMalloc).nth(1).kill();
    vec![
        case("occupied_port", "The store's port is taken.", by_address())
            .inject(taken())
            .decided_by([0])
            .expect(reported().error_on(0, -4).log_on(0, ADDRESS_IN_USE)),
        case("occupied_port", "The port of the unique id is taken.", put())
            .variant("unique_id")
            .inject(taken())
            .decided_by([0])
            .expect(no_id(r"bind socket fail:98,127\.0\.0\.1:8899")),
        case("silent_listener", "PE 1 connects to a program that never answers.", by_address().timeout(5))
            .inject(Fault::on_rank(1).silent_listener(STORE_PORT))
            .decided_by([1])
            .expect(reported())
            .known(
                any_stack(),
                Expect::from(Outcome::Hang).found_on(1, Found::waiting_in("aclshmemx_init_attr").alone()),
                &format!("{SEEN}: the handshake ignores the time-outs"),
            )
            .slow(),
        case("unavailable_address", unavailable, by_address())
            .inject(store_at_missing_address())
            .decided_by([0])
            .expect(reported().error_on(0, -4).log_on(0, ADDRESS_UNAVAILABLE)),
        case("unavailable_address", unavailable, put())
            .variant("unique_id")
            .inject(Fault::on_all_ranks().missing_address(&format!("{SESSION}={{}}:8899")))
            .decided_by([0])
            .expect(no_id(r"bind socket fail:99,192\.0\.2\.1:8899")),
        case(
            "unavailable_address",
            "PE 1 cannot reach the store, and must give up.",
            by_address().timeout(5),
        )
        .variant("peer")
        .inject(store_at_missing_address())
        .decided_by([1])
        .expect(reported().error_on(1, -4).log_on(1, STORE_UNREACHABLE))
        .slow(),
        case("peer_dies", "PE 0, which has the store, is killed in an allocation.", by_address().timeout(20))
            .inject(dies(0))
            .expect(reported().log_on(1, "Group barrier timeout or store failure")),
    ]
}

fn variables() -> Vec<Case> {
    let set = |name, value| Fault::on_all_ranks().env(name, value);
    // The control needs an address, and the case must have none.
    let without_session = |name, about| {
        case(name, about, put())
            .env(SESSION, UNSET)
            .control(Twin::default().env(SESSION, LOOPBACK))
            .decided_by([0])
    };
    // Only the user knows which of the machine's interfaces has such an address.
    let named_interface = |variant, family: &str| {
        let mut case =
            case("named_interface", "The unique id is made from the interface that you name.", put());
        case.env.remove(INTERFACE);
        case.variant(variant)
            .env(SESSION, UNSET)
            .only_on(any_stack().with_env(INTERFACE, &format!(".+:{family}")))
    };
    let faq_example = "[6666:6666:6666:6666:6666:6666:6666:6666]:886";
    vec![
        without_session("no_address_variables", "Neither address variable is set, and only loopback is up.")
            .only_loopback()
            .expect(no_id(NO_ADDRESS)),
        without_session("missing_interface", "The interface that is named does not exist.")
            .inject(Fault::on_all_ranks().missing_interface(&format!("{INTERFACE}={{}}:inet4")))
            .expect(no_id(NO_ADDRESS)),
        named_interface("ipv4", "inet4"),
        named_interface("ipv6", "inet6"),
        without_session("ipv6_address_as_interface", "The interface is set to the FAQ's own IPv6 example.")
            .inject(set(INTERFACE, faq_example))
            .expect(no_id(NO_ADDRESS)),
        case(
            "both_address_variables",
            "Both variables are set, and the bad interface must be ignored.",
            put(),
        )
        .inject(Fault::on_all_ranks().missing_interface(&format!("{INTERFACE}={{}}:inet4"))),
        case("session_without_port", "The address has no port.", put())
            .inject(set(SESSION, "127.0.0.1"))
            .decided_by([0])
            .expect(no_id("SHMEM_UID_SESSION_ID is invalid")),
        case("ipv6", "The unique id is made from [::1]:8899.", put())
            .inject(set(SESSION, "[::1]:8899"))
            .known(
                release("..=1.3.4"),
                reported().log("connect to server failed"),
                &format!("{SEEN}: only addresses with all eight groups work"),
            ),
        case("ipv6", "The store is at tcp6://[::1]:8899.", by_address())
            .variant("address")
            .only_on(release("1.5.1.."))
            .inject(set(STORE_URL_VARIABLE, "tcp6://[::1]:8899")),
        case("ipv6", "An IPv6 address is given with the scheme of IPv4.", by_address())
            .variant("wrong_scheme")
            .only_on(master())
            .inject(set(STORE_URL_VARIABLE, "tcp://[::1]:8899"))
            .expect(reported().error(-1).log("invalid ip_port")),
    ]
}

fn restrictions() -> Vec<Case> {
    let one_less = |call| Fault::on_all_ranks().at(call).count_by(-1).invalid_use();
    let with = |engine| put().unified_buffer(Some(engine));
    vec![
        case(
            "small_sdma_buffer",
            "SDMA is given 63 bytes of Unified Buffer, and needs 64.",
            with(Engine::Sdma),
        )
        .inject(one_less(Call::AclshmemxSetSdmaConfig))
        .expect(reported())
        .known(
            any_stack(),
            Outcome::Unnoticed,
            &format!("{SEEN}: the FAQ's minimum is not enforced"),
        ),
        case(
            "small_rdma_buffer",
            "RDMA is given 127 bytes of Unified Buffer, and needs 128.",
            with(Engine::Rdma),
        )
        .only_on(release("1.3.."))
        .inject(one_less(Call::AclshmemxSetRdmaConfig))
        .expect(reported().error(-2).log("UB size must be at least 128 bytes"))
        .known(release("..=1.5.1"), Outcome::Unnoticed, &format!("{SEEN}: the size is not checked")),
        case(
            "devices_in_different_groups",
            "The PEs are on NPUs 0 and 8, which only PCIe joins on a 910B.",
            put(),
        )
        .device(Device::ascend().at_least(16).hardware_only())
        .inject(across_groups().legal_use())
        .expect(Outcome::Clean)
        .expect_on(
            any_stack().with_note("soc", "Ascend910B.*"),
            reported().found(Found::error_from("aclshmemx_init_attr")),
        )
        .known(
            any_stack().with_note("soc", "Ascend910B.*"),
            Outcome::Corruption,
            &format!("{SEEN}: the start succeeds with the peer unmapped"),
        )
        .known(
            any_stack().with_note("soc", "Ascend910B.*"),
            reported().found(
                Found::error_from("aclrtSynchronizeStream")
                    .in_call("aclrtSynchronizeDevice")
                    .in_call("aclrtMemcpy"),
            ),
            "SHMEM's FAQ: MTE cannot cross groups, which shows only later, as an error of the stream",
        )
        .slow(),
    ]
}

fn failed_starts() -> Vec<Case> {
    let attributes = |ranks: rankle::OnRanks| ranks.at(Call::AclshmemxSetAttrUniqueidArgs).nth(1);
    let then = |reaction| put().after_failure(reaction);
    vec![
        case("failing_host_reservation", "The addresses for the host heap cannot be reserved.", put())
            .only_on(any_stack().with_env("RANKLE_ACLSHMEM_BACKEND", "cann"))
            .inject(Fault::on_all_ranks().at(Call::AclrtReserveMemAddress).nth(4).fail(207_001))
            .expect(reported())
            .known(
                master(),
                Expect::from(Outcome::Hang).found(Found::waiting_in("aclshmemx_init_attr")),
                &format!("{SEEN}: it takes a mutex that it already holds"),
            )
            .slow(),
        case(
            "retry_after_failed_start",
            "A start fails on unequal heaps, and is tried again.",
            then(AfterFailure::Retry),
        )
        .inject(attributes(Fault::on_rank(1)).grow(2.mib()).invalid_use())
        .decided_by([0])
        .expect(reported().no_log("address in use|bind socket fail:98"))
        .known(backend("cann"), Outcome::Unnoticed, &format!("{SEEN}: this backend never compares the sizes"))
        .known(
            any_stack(),
            reported().log_on(0, "address in use|bind socket fail:98"),
            &format!("{SEEN}: a failed start keeps its heap and its port"),
        ),
        case(
            "configure_after_failed_start",
            "A start fails on a heap of over 40 GiB, and SDMA is configured all the same.",
            then(AfterFailure::CarryOn).unified_buffer(Some(Engine::Sdma)),
        )
        .inject(attributes(Fault::on_all_ranks()).size(41.gib()).invalid_use())
        .expect(reported())
        .known(any_stack(), Expect::from(Outcome::Crash).found(Found::signal("SIGSEGV")), SEEN),
    ]
}
