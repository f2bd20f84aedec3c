//! Each expectation, checked against captured output: it must match its own scenario, and no other.

use rankle::Verdict::{self, Known, Pass};
use rankle::{Outcome, Record};

use crate::replay;
use crate::support::{case, recorded};

/// Each case, the scenarios on which it passes, and those that show a known defect.
#[rustfmt::skip]
const ACLSHMEM: &[(&str, &[&str], &[&str])] = &[
    ("bootstrap/unique_id", &["ok-uid", "ok-debug", "ok-cann", "v1.0.0-ok-uid", "v1.3.0-ok-uid", "v1.5.1-ok-uid"], &[]),
    ("bootstrap/address", &["ok-default", "v1.0.0-ok-default", "v1.3.0-ok-default", "v1.5.1-ok-default"], &[]),
    ("bootstrap/mpi", &["ok-mpi"], &[]),
    ("tls_without_certificates", &[], &["tls-on-no-certs", "v1.3.0-tls-on-no-certs"]),
    ("asymmetric_malloc",
        &["asym-malloc-debug", "v1.0.0-asym-malloc-debug", "v1.3.0-asym-malloc-debug", "v1.5.1-asym-malloc-debug"],
        &["asym-malloc-release", "v1.0.0-asym-malloc-release", "v1.3.0-asym-malloc-release", "v1.5.1-asym-malloc-release"]),
    ("asymmetric_malloc/calloc", &[], &["asym-calloc-debug"]),
    ("asymmetric_malloc/align", &[], &["asym-align-debug"]),
    ("asymmetric_malloc/extended", &[], &["asym-xmalloc-debug"]),
    ("malloc_after_refusal", &[], &["asym-malloc-debug", "v1.0.0-asym-malloc-debug", "v1.5.1-asym-malloc-debug", "asym-malloc-release"]),
    ("free_of_null", &[], &["asym-malloc-zero-free-release"]),
    ("unequal_local_mem_size",
        &["size-diff", "size-diff-v3driver", "v1.0.0-size-diff", "v1.3.0-size-diff", "v1.3.0-size-diff-v3driver", "v1.5.1-size-diff", "v1.5.1-size-diff-v3driver"],
        &["size-diff-cann"]),
    ("unaligned_local_mem_size",
        &["size-unaligned-all", "size-unaligned-all-cann", "size-unaligned-all-v3driver", "v1.0.0-size-unaligned-all", "v1.3.0-size-unaligned-all", "v1.5.1-size-unaligned-all"], &[]),
    ("unaligned_local_mem_size/peer", &["size-unaligned-rank1", "v1.0.0-size-unaligned-rank1-default-5s", "v1.5.1-size-unaligned-rank1-default-5s"], &[]),
    ("occupied_port",
        &["port-busy-default-bound-only", "v1.0.0-port-busy-default-bound-only", "v1.3.0-port-busy-default-bound-only", "v1.5.1-port-busy-default-bound-only"], &[]),
    ("occupied_port/unique_id", &["port-busy-uid", "v1.0.0-port-busy-uid", "v1.3.0-port-busy-uid", "v1.5.1-port-busy-uid"], &[]),
    ("silent_listener", &[], &["port-busy-listener-long", "v1.5.1-port-busy-uid"]),
    ("unavailable_address", UNAVAILABLE, &[]),
    ("unavailable_address/peer", UNAVAILABLE, &[]),
    ("unavailable_address/unique_id",
        &["ip-unavailable-uid", "env-both-bad-uidaddr", "v1.0.0-ip-unavailable-uid", "v1.3.0-ip-unavailable-uid", "v1.5.1-ip-unavailable-uid"], &[]),
    ("peer_dies", &["peer-killed-rank0-default-5s"], &[]),
    ("no_address_variables", &["env-none-no-nic", "v1.0.0-env-none-no-nic", "v1.3.0-env-none-no-nic", "v1.5.1-env-none-no-nic"], &[]),
    ("missing_interface", &["env-ifname-missing"], &[]),
    ("named_interface/ipv4", &["env-ifname-inet4"], &[]),
    ("named_interface/ipv6", &["ipv6-ifname-inet6"], &[]),
    ("ipv6_address_as_interface", &["ipv6-doc-example-as-ifname", "v1.3.0-ipv6-doc-example-as-ifname"], &[]),
    ("both_address_variables", &["env-both-bad-ifname", "env-both"], &[]),
    ("session_without_port", &["ip-uidaddr-no-port"], &[]),
    ("ipv6", &["ipv6-uidaddr", "v1.5.1-ipv6-uidaddr"], &["v1.0.0-ipv6-uidaddr", "v1.3.0-ipv6-uidaddr"]),
    ("ipv6/address", &["ipv6-default"], &[]),
    ("ipv6/wrong_scheme", &["ipv6-default-wrong-scheme"], &[]),
    ("small_sdma_buffer", &[], &["ub-config", "v1.0.0-ub-config", "v1.3.0-ub-config", "v1.5.1-ub-config"]),
    ("small_rdma_buffer", &["ub-config"], &["v1.3.0-ub-config", "v1.5.1-ub-config"]),
    ("devices_in_different_groups", &[], &["topo-910b-cross-group"]),
    ("devices_in_different_groups", &["topo-910c-dev0-dev8"], &[]),
    ("failing_host_reservation", &[], &["inject-host-reserve-fails-cann"]),
    ("retry_after_failed_start", &[], &["size-diff-then-retry"]),
    ("configure_after_failed_start", &[], &["ub-config-before-init"]),
];
const UNAVAILABLE: &[&str] = &[
    "ip-unavailable-default",
    "v1.0.0-ip-unavailable-default",
    "v1.3.0-ip-unavailable-default",
    "v1.5.1-ip-unavailable-default",
];

/// Each case, a version of CANN, an excerpt, and the code of the call that failed.
const HCCL: &[(&str, &str, &str, i64)] = &[
    ("occupied_host_port", "8.0.0", "errmsg/ej0003-vllm405.txt", 11),
    ("occupied_host_port", "9.0.0", "errmsg/ei0019-hccl-docs.txt", 7),
    ("occupied_npu_port", "8.3", "plog/13-vllm4725-npu-port-busy.log", 7),
    ("mismatched_count", "8.0.0", "errmsg/ei0005-hccl-docs.txt", 4),
    ("mismatched_count", "6.0", "errmsg/ei0005-mindspore-2022.txt", 4),
    ("rank_never_joins", "8.5.0", "plog/17-hccl-rank-missing.log", 9),
    ("skipped_collective", "8.5.0", "plog/18-hccl-link-timeout-glued.log", 9),
    ("skipped_collective", "8.0.0", "errmsg/ei0006-vllm486.txt", 9),
    ("skipped_collective", "9.0.0", "errmsg/ei0006-vllm9447.txt", 9),
    ("skipped_collective/later", "8.5.0", "plog/20-hccl-exec-timeout.log", 507_048),
    ("skipped_collective/later", "8.2", "errmsg/ei0002-vllm3413.txt", 507_048),
    ("bad_variable", "8.5.0", "errmsg/ei0001-hccl-docs.txt", 1),
    ("out_of_memory", "8.2", "errmsg/el0004-vllm3479.txt", 207_001),
    ("out_of_memory", "8.5.0", "plog/11-docs850-oom-errors.log", 207_001),
];
const HEALTHY_PLOG: &str = "plog/22-hccl-env-no-space-after-time.log";
const PLOG_WITH_ONE_COMMUNICATOR: &str = "plog/01-docs800-oom-grep.log";

const PROFILER: &[(&str, &str, Verdict)] = &[
    ("creates_config", "auto", Pass),
    ("bad_path/not_json", "notjson", Pass),
    ("bad_path/missing_folder", "nodir", Pass),
    ("live_switch", "auto", Pass),
    ("edits_within_a_second", "samesecond", Known),
    ("time_limit", "timelimit", Pass),
    ("domains", "domain", Pass),
    ("bad_value/enable_boolean", "en_true", Pass),
    ("bad_value/timelimit_large", "tl_big", Pass),
    ("bad_value/timelimit_text", "tl_str", Pass),
    ("bad_value/host_frequency", "host_51", Pass),
    ("bad_value/npu_frequency", "npu_0", Pass),
    ("bad_value/domain_number", "misc", Pass),
    ("bad_value/folder_in_a_file", "dir_file", Pass),
    ("bad_value/enable_two", "en_2", Known),
    ("bad_value/timelimit_negative", "tl_neg", Known),
    ("bad_value/folder_number", "dir_int", Known),
    ("bad_value/level_number", "lvl_int", Known),
    ("bad_value/folder_number_live", "badlive", Known),
];

/// Gathers all mismatches, so that one run shows them.
#[derive(Default)]
struct Mismatches(Vec<String>);

impl Mismatches {
    fn unless(&mut self, verdicts: &[Verdict], record: &Record, sample: &str) {
        let result = replay::judge(record);
        if !verdicts.contains(&result.verdict) {
            self.0.push(format!(
                "{} on {sample} is {}: {}",
                record.case.label(),
                result.verdict,
                result.reason
            ));
        }
    }

    /// A case that expects silence cannot reject the healthy run, so it must reject a failed one.
    fn unless_rejected(
        &mut self,
        replay: impl Fn(&str) -> Record,
        healthy: &str,
        failed: &str,
        own: Option<Outcome>,
    ) {
        let is_silent = matches!(own, Some(Outcome::Clean | Outcome::Unnoticed));
        let other = if is_silent { failed } else { healthy };
        self.unless(&[Verdict::Fail, Verdict::Fixed], &replay(other), other);
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_of_aclshmem() {
    let mut mismatches = Mismatches::default();
    for (label, passing, known) in ACLSHMEM {
        let case = case(&format!("aclshmem::{label}"));
        let replay = |scenario: &str| replay::aclshmem(&case, scenario);
        passing.iter().for_each(|scenario| mismatches.unless(&[Pass], &replay(scenario), scenario));
        known.iter().for_each(|scenario| mismatches.unless(&[Known], &replay(scenario), scenario));
        let own = replay::judge(&replay([*passing, *known].concat()[0])).outcome;
        mismatches.unless_rejected(replay, "ok-uid", "size-diff", own);
    }
    mismatches.assert_none();
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_of_one_backend_or_build_fail_when_another_is_declared() {
    for (label, scenario, note, declared) in [
        ("unequal_local_mem_size", "size-diff", "backend", "legacy"),
        ("unequal_local_mem_size", "size-diff-v3driver", "backend", "vmm"),
        ("unequal_local_mem_size", "size-diff-cann", "backend", "default"),
        ("unaligned_local_mem_size", "size-unaligned-all", "backend", "cann"),
        ("asymmetric_malloc", "asym-malloc-release", "build", "debug"),
    ] {
        let mut record = replay::aclshmem(&case(&format!("aclshmem::{label}")), scenario);
        let note = rankle_protocol::event::Event::Note { name: note.into(), value: declared.into() };
        record.ranks[0].events.push(note);
        assert_eq!(replay::judge(&record).verdict, Verdict::Fail, "{scenario} as {declared}");
    }
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_with_a_failing_stream_are_known_across_groups_on_a_910b_alone() {
    for (scenario, verdict) in [("ok-uid", Known), ("topo-910c-dev0-dev8", Verdict::Fail)] {
        let mut record = replay::aclshmem(&case("aclshmem::devices_in_different_groups"), scenario);
        record.ranks[0].events.push(recorded::error("aclrtSynchronizeStream", 507_035, None));
        assert_eq!(replay::judge(&record).verdict, verdict, "{scenario}");
    }
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_of_hccl() {
    let mut mismatches = Mismatches::default();
    for &(label, cann, own, code) in HCCL {
        let case = case(&format!("hccl::{label}"));
        mismatches.unless(&[Pass], &replay::hccl(&case, cann, &[own], code), own);
        mismatches.unless(&[Verdict::Fail], &replay::hccl(&case, cann, &[HEALTHY_PLOG], 0), HEALTHY_PLOG);
        // With the right code, so that only the text can tell.
        let others =
            HCCL.iter().filter(|other| other.0 != label || label == "occupied_host_port" && other.2 != own);
        for &(_, _, other, _) in others {
            mismatches.unless(&[Verdict::Fail], &replay::hccl(&case, cann, &[other], code), other);
        }
    }
    mismatches.assert_none();
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_of_hccl_memory_against_the_formula() {
    let verdict = |megabytes: u32, file| {
        let case = case("hccl::buffer_memory").env("HCCL_BUFFSIZE", megabytes);
        replay::judge(&replay::hccl(&case, "8.0.0", &[file], 0)).verdict
    };
    assert_eq!(verdict(200, PLOG_WITH_ONE_COMMUNICATOR), Pass);
    assert_eq!(verdict(150, PLOG_WITH_ONE_COMMUNICATOR), Verdict::Fail);
    assert_eq!(verdict(300, PLOG_WITH_ONE_COMMUNICATOR), Verdict::Inconclusive);
    assert_eq!(verdict(200, HEALTHY_PLOG), Verdict::Inconclusive);
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_of_plog_name_the_module_that_grew_since_the_control() {
    let case = case("hccl::out_of_memory");
    let [good, bad] = ["plog/02-docs800-good-run.log", "plog/03-docs800-bad-run.log"]
        .map(|file| replay::hccl(&case, "8.0.0", &[file], 0));
    let grown = &rankle::judge(&bad, Some(&good)).notes["plog grew since the control"];
    assert_eq!(grown, "APP, from 1.9 GiB to 19.4 GiB");
}

#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_of_the_profiler() {
    let mut mismatches = Mismatches::default();
    for &(label, scenario, verdict) in PROFILER {
        let case = case(&format!("profiler::{label}"));
        let replay = |scenario: &str| replay::profiler(&case, scenario);
        mismatches.unless(&[verdict], &replay(scenario), scenario);
        mismatches.unless_rejected(replay, "auto", "dir_int", replay::judge(&replay(scenario)).outcome);
    }
    mismatches.assert_none();
}

#[test]
fn the_manual_lists_exactly_the_cases_that_have_no_sample() {
    let manual = include_str!("../../../docs/stacks/ascend.md");
    let section =
        manual.split("\n## ").find(|section| section.starts_with("Expectations with no sample")).unwrap();
    let held = ACLSHMEM.iter().map(|row| ("aclshmem", row.0)).chain([("hccl", "buffer_memory")]);
    let held = held.chain(HCCL.iter().map(|row| ("hccl", row.0)));
    let held = held.chain(PROFILER.iter().map(|row| ("profiler", row.0)));
    let held = Vec::from_iter(held.map(|(stack, label)| format!("{stack}::{label}")));
    for case in rankle_suites::catalogue() {
        if ["aclshmem", "hccl", "profiler"].contains(&case.stack()) {
            let label = case.label();
            assert_ne!(held.contains(&label), section.contains(&format!("`{label}`")), "{label}");
        }
    }
}
