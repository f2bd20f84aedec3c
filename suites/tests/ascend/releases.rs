//! The expectations of `aclshmem::` and `hccl::`, checked against what each release's source prints and exports.
//!
//! The verdicts here are on doubles. They show that a case fits a release, and say nothing about that release.

use rankle::Verdict::{Fail, Known, Pass};
use rankle::prelude::*;
use rankle_protocol::event::Event;
use rstest::rstest;

use crate::support::double::Site;
use crate::support::{case, recorded};
use crate::{replay, sites};

#[track_caller]
fn assert_verdict(mut case: Case, site: &Site, verdict: Verdict) {
    case.device = Some(Device::ascend());
    let result = site.result_of(case.no_control("it is a double"));
    assert_eq!(result.verdict, verdict, "{result}");
}

#[rstest]
#[case::the_barrier_only_queues("1.0.0", "bootstrap/unique_id", Pass)]
#[case("1.3.0", "bootstrap/address", Pass)]
#[case("1.0.0", "tls_without_certificates", Known)]
#[case("1.5.2", "tls_without_certificates", Known)]
#[case("1.3.4", "ipv6", Known)]
#[case("1.3.5", "ipv6", Pass)]
#[case("1.0.0", "unequal_local_mem_size", Pass)]
#[case("1.3.0", "retry_after_failed_start", Known)]
#[case("1.5.1", "configure_after_failed_start", Known)]
#[case("1.5.1", "free_of_null", Pass)]
#[case("1.0.0", "small_rdma_buffer", Verdict::Skip)]
fn a_case_fits_shmem(#[case] release: &str, #[case] label: &str, #[case] verdict: Verdict) {
    assert_verdict(case(&format!("aclshmem::{label}")), &sites::shmem(release), verdict);
}

#[rstest]
#[case("1.3.0", true)]
#[case("1.3.1", false)]
fn without_the_wait_an_early_release_puts_from_a_freed_buffer(#[case] release: &str, #[case] faults: bool) {
    let no_wait = Fault::on_all_ranks().at(Call::AclrtSynchronizeDevice).skip();
    let case = case("aclshmem::bootstrap/address").device(Device::ascend()).inject(no_wait);
    let result = sites::shmem(release).result_of(case.no_control("it is a double"));
    assert_eq!(result.reason.contains("put_kernel: Assertion"), faults, "{result}");
    assert!(result.outcome.is_some(), "{result}");
}

#[rstest]
#[case("1.5.1", Known)]
#[case("1.5.2", Pass)]
fn an_undeclared_shmem_is_told_by_its_library(#[case] release: &str, #[case] verdict: Verdict) {
    let mut site = sites::shmem(release);
    site.description.versions.clear();
    std::fs::write(site.library("../version.info"), "SHMEM Version :  1.0.0\nbranch : master\n").unwrap();
    assert_verdict(case("aclshmem::small_rdma_buffer"), &site, verdict);
}

const A_910B: &str = "Ascend910B3";
const A_950: &str = "Ascend950PR_958b";

#[rstest]
#[case("8.5.0", A_910B)]
#[case("9.0.0", A_910B)]
#[case("9.0.0", A_950)]
#[case("9.1.0", A_950)]
fn the_cases_fit_hccl(#[case] release: &str, #[case] chip: &str) {
    let site = sites::hccl(release);
    let on_chip = |name: &str| case(&format!("hccl::{name}")).env("DOUBLE_SOC", chip);
    for name in
        ["occupied_host_port", "occupied_npu_port", "mismatched_count", "mismatched_type", "bad_variable"]
    {
        assert_verdict(on_chip(name), &site, Pass);
    }
    assert_verdict(on_chip("rank_never_joins").env("DOUBLE", "time out"), &site, Pass);
}

#[rstest]
#[case("8.5.2", "EJ0003: Failed to bind the IP port.", Pass)]
#[case("9.0.0-beta.1", "EJ0003: Failed to bind the IP port.", Pass)]
#[case("9.0.0-beta.2", "EJ0003: Failed to bind the IP port.", Fail)]
#[case("9.0.0-rc.1", "EI0019: The IP address and port have already been bound.", Pass)]
#[case("8.5.0", "EI0019: The IP address and port have already been bound.", Fail)]
fn an_occupied_host_port_has_its_releases_code(
    #[case] cann: &str,
    #[case] line: &str,
    #[case] verdict: Verdict,
) {
    let mut record = recorded::uneventful(&case("hccl::occupied_host_port"), &[("cann", cann)]);
    recorded::log(&mut record.ranks[0], line);
    record.ranks[0].events.push(recorded::error("HcclGetRootInfo", 7, None));
    assert_eq!(replay::judge(&record).verdict, verdict);
}

#[rstest]
#[case(
    "skipped_collective/later",
    "[TaskExecStage][Timeout][AICPU]Task run failed, base information is",
    Pass
)]
#[case(
    "skipped_collective/later",
    "[TaskExecStage][RunFailed][AICPU]Task run failed, base information is",
    Fail
)]
#[case(
    "mismatched_count",
    "EI0005: inconsistent between ranks, group g, parameter dataDes.dataCount, local",
    Pass
)]
#[case(
    "mismatched_count",
    "EI0005: inconsistent between ranks, group g, parameter HcclDataType, local",
    Fail
)]
#[case("mismatched_type", "EI0005: inconsistent between ranks, group g, parameter DataCount, local", Fail)]
fn only_the_faults_own_text_passes(#[case] label: &str, #[case] line: &str, #[case] verdict: Verdict) {
    let mut record = recorded::uneventful(&case(&format!("hccl::{label}")), &[("cann", "9.1.0")]);
    recorded::log(&mut record.ranks[0], line);
    record.ranks[0].events.push(recorded::error("HcclAllReduce", 1, None));
    assert_eq!(replay::judge(&record).verdict, verdict);
}

#[rstest]
#[case("1.0.0")]
#[case("1.5.0")]
fn a_silent_listener_hangs_every_release(#[case] release: &str) {
    let mut record = recorded::uneventful(&case("aclshmem::silent_listener"), &[("aclshmem", release)]);
    record.ending = recorded::hang(&mut record.ranks[1], "aclshmemx_init_attr");
    assert_eq!(replay::judge(&record).verdict, Known);
}

#[test]
fn a_put_across_groups_may_fail_in_the_wait_for_it() {
    let mut record =
        recorded::uneventful(&case("aclshmem::devices_in_different_groups"), &[("aclshmem", "1.3.0")]);
    record.ranks[0].events.push(Event::Note { name: "soc".into(), value: A_910B.into() });
    record.ranks[0].events.push(recorded::error("aclrtSynchronizeDevice", 507_035, None));
    assert_eq!(replay::judge(&record).verdict, Known);
}

#[rstest]
#[case("AIV", Pass)]
#[case("", Fail)]
fn the_vector_cores_take_more_memory_only_if_they_are_chosen(#[case] mode: &str, #[case] verdict: Verdict) {
    let case = case("hccl::buffer_memory/three_communicators").env("HCCL_OP_EXPANSION_MODE", mode);
    let (mut record, peak) = (recorded::uneventful(&case, &[("cann", "8.5.0")]), 723 << 20);
    let line = format!(
        "[INFO] DRV(1,rank):2026-01-01-00:00:00.000.000 [svm.c:1][ascend][curpid:1,1][drv][devmm][_svm_mem_stats_show]\
         MEM_DEV_HUGE_HBM dev0 Mem stats (Bytes). (module_name=HCCL; module_id=3; current_alloced_size=0; \
         allocated_peak_size={peak}; alloc_cnt=9; free_cnt=9)\n"
    );
    recorded::log(&mut record.ranks[0], &line);
    assert_eq!(replay::judge(&record).verdict, verdict);
}

#[rstest]
#[case("hccl::occupied_npu_port", "ASCEND_GLOBAL_LOG_LEVEL", "4")]
#[case("hccl::occupied_npu_port", "ASCEND_MODULE_LOG_LEVEL", "HCCL=4")]
#[case("aclshmem::unequal_local_mem_size", "SHMEM_LOG_LEVEL", "FATAL")]
fn a_sites_log_level_hides_no_line(#[case] label: &str, #[case] variable: &str, #[case] level: &str) {
    let mut site = if label.starts_with("hccl") { sites::hccl("8.5.0") } else { sites::shmem("1.5.1") };
    site.description.env.insert(variable.into(), level.into());
    assert_verdict(case(label), &site, Pass);
    // The level does hide them, if the case itself asks for it.
    assert_verdict(case(label).env(variable, level), &site, Fail);
}
