//! Each workload against a double of the vendor's C interface, on the virtual NPU.
//!
//! A double is ours, so these tests look at what the workload passed and found, never at a verdict.

use rankle::Config;
use rankle::prelude::*;
use rankle::workload::{HcclAllreduce, Workload};
use rankle_toolchain::{Located, locate};
use rstest::rstest;

use crate::sites;
use crate::support::case;
use crate::support::double::{Run, Site};

/// Those that `case` needs.
fn doubles(case: &Case) -> Site {
    match case.workload {
        Workload::HcclAllreduce(_) => sites::hccl("8.5.0"),
        _ => sites::shmem("1.5.1"),
    }
}

fn run(case: Case) -> Run {
    let site = doubles(&case);
    run_on(case, site)
}

fn run_on(mut case: Case, site: Site) -> Run {
    case.device = case.device.map(|_| Device::ascend());
    site.run(case.no_control("it is a double"))
}

const APART: &[&str] = &["symmetric block 2", "the put from PE"];

#[rstest]
#[case("aclshmem::bootstrap/unique_id", Outcome::Clean, &["tls=0", "flags=8 url= size=1073741824 timeouts=120,120,120"])]
#[case("aclshmem::bootstrap/address", Outcome::Clean, &["flags=1 url=tcp://127.0.0.1:8899 size=1073741824"])]
#[case("aclshmem::ipv6/address", Outcome::Clean, &["url=tcp6://[::1]:8899"])]
#[case("aclshmem::tls_without_certificates", Outcome::Reported, &["tls=1"])]
#[case("aclshmem::asymmetric_malloc", Outcome::Corruption, APART)]
#[case("aclshmem::asymmetric_malloc/calloc", Outcome::Corruption, APART)]
#[case("aclshmem::asymmetric_malloc/align", Outcome::Corruption, APART)]
#[case("aclshmem::asymmetric_malloc/extended", Outcome::Corruption, APART)]
#[case("aclshmem::free_of_null", Outcome::Reported, &["freed NULL", "timeouts=20,20,20"])]
#[case("aclshmem::unequal_local_mem_size", Outcome::Reported, &["size=1075838976", "aclshmemx_init_attr returned -1"])]
#[case("aclshmem::small_sdma_buffer", Outcome::Unnoticed, &["sdma offset=195584 size=63 event=0"])]
#[case("aclshmem::small_rdma_buffer", Outcome::Unnoticed, &["rdma offset=194560 size=127 event=0"])]
#[case("aclshmem::configure_after_failed_start", Outcome::Crash, &["aclshmemx_set_attr_uniqueid_args returned -2", "sdma offset=195584 size=64"])]
#[case("aclshmem::restart_loop", Outcome::Clean, &[])]
#[case("hccl::mismatched_count", Outcome::Reported, &["HcclAllReduce returned 4", "got count=512 type=2", "got count=1024 type=2"])]
#[case("hccl::mismatched_type", Outcome::Reported, &["got count=1024 type=4", "got count=1024 type=2"])]
#[case("hccl::communicator_loop", Outcome::Clean, &["team=23 rank=1"])]
fn a_case_reaches_the_library(#[case] label: &str, #[case] outcome: Outcome, #[case] seen: &[&str]) {
    run(case(label)).assert(outcome, seen);
}

#[rstest]
#[case("aclshmem::restart_loop", "leak", Outcome::Leak, "grew by 1 GiB a round")]
#[case("hccl::communicator_loop", "leak", Outcome::Leak, "grew by 8 MiB a round")]
#[case("hccl::communicator_loop", "miscount", Outcome::Corruption, "the sum: 1 of 1024 elements are wrong")]
#[case("hccl::communicator_loop", "overrun", Outcome::Corruption, "beside the result")]
fn a_workload_catches(
    #[case] label: &str,
    #[case] misdeed: &str,
    #[case] outcome: Outcome,
    #[case] text: &str,
) {
    run(case(label).env("DOUBLE", misdeed)).assert(outcome, &[text]);
}

#[rstest]
#[case("aclshmem::ipv6_address_as_interface", "SHMEM_UID_SESSION_ID", "session=unset\ninterface=[6666:")]
#[case("aclshmem::bootstrap/unique_id", "SHMEM_UID_SOCK_IFNAME", "session=127.0.0.1:8899\ninterface=unset")]
#[case("hccl::occupied_host_port", "HCCL_HOST_SOCKET_PORT_RANGE", "host ports=unset")]
#[case("hccl::occupied_npu_port", "HCCL_NPU_SOCKET_PORT_RANGE", "host ports=auto\nnpu ports=unset")]
#[case("hccl::buffer_memory/three_communicators", "HCCL_OP_EXPANSION_MODE", "mode=unset")]
fn a_sites_variable_does_not_undo_a_fault(#[case] label: &str, #[case] variable: &str, #[case] seen: &str) {
    let mut site = doubles(&case(label));
    site.description.env.insert(variable.into(), "theirs".into());
    let output = run_on(case(label), site).output(0);
    assert!(output.contains(seen), "{output}");
}

#[test]
#[ignore = "needs Open MPI's toolchain installed"]
fn the_mpi_bootstrap_runs_under_a_launcher() {
    let Ok(Located::Ready(openmpi)) = locate(rankle_suites::OPENMPI, &Config::load().unwrap()) else {
        panic!("{} is not installed", rankle_suites::OPENMPI)
    };
    let mut site = sites::shmem("1.5.1");
    (site.description.compiler, site.description.env) = (openmpi.mpi.map(|mpi| mpi.compiler), openmpi.env);
    run_on(case("aclshmem::bootstrap/mpi"), site).assert(Outcome::Clean, &["flags=2 url= "]);
}

#[test]
fn a_failed_start_is_tried_again() {
    let run = run(case("aclshmem::retry_after_failed_start").env("DOUBLE", "release the port"));
    run.assert(Outcome::Reported, &[]);
    assert_eq!(run.record.ranks[0].position.calls["aclshmemx_init_attr"], 2);
    assert_eq!(run.record.ranks[0].exit.code, Some(0));
}

#[test]
fn a_second_job_has_communicators_of_its_own() {
    let run = run(case("hccl::occupied_npu_port").env("HCCL_NPU_SOCKET_PORT_RANGE", "auto"));
    run.assert(Outcome::Clean, &["team=0 rank=1", "team=2000 rank=0", "team=2000 rank=1"]);
}

#[test]
fn a_misspelt_build_gives_no_verdict() {
    let run = run(case("aclshmem::bootstrap/address").env("RANKLE_ACLSHMEM_BUILD", "dbg"));
    assert_eq!(run.result.verdict, Verdict::Inconclusive);
    assert!(run.result.reason.contains("not one of release, debug"), "{}", run.result);
}

#[test]
fn a_rank_that_waits_for_an_absent_one_hangs() {
    let run = run(case("hccl::rank_never_joins").patience(Duration::from_secs(1)));
    run.assert(Outcome::Hang, &["rank 0 waits in HcclCommInitRootInfo"]);
}

#[test]
fn a_count_is_never_raised_past_the_buffers() {
    let longer = Fault::on_rank(1).at(Call::HcclAllReduce).count_by(1);
    let run = run(Case::new("longer", HcclAllreduce::default()).device(Device::ascend()).inject(longer));
    assert!(run.result.reason.contains("would itself overrun"), "{}", run.result);
}

#[test]
fn memory_that_the_logs_do_not_put_down_to_hccl_is_not_measured() {
    let run = run(case("hccl::buffer_memory"));
    assert_eq!(run.result.verdict, Verdict::Inconclusive, "{}", run.result);
    assert!(run.result.notes["plog peaks"].as_str().unwrap().starts_with("APP 8"), "{}", run.result);
}
