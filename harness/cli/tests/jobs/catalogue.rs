//! The catalogue through the command line.

use rankle::{Evidence, Outcome, Verdict};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_asymmetric_malloc_shows_the_addresses_that_differ() {
    let ran = Sandbox::new().rankle("run openshmem::asymmetric_malloc");
    assert_eq!(ran.status(), 0, "{}", ran.stderr());
    let text = ran.stdout();
    assert!(text.contains("known (corruption)") && text.contains("on rank 0 but at 0x"), "{text}");
}

#[test]
fn an_overrun_tells_open_mpi_from_mpich() {
    let results = Sandbox::new().rankle("run mpi::short_receive_overrun --json").results();
    let of = |name: &str| {
        results.iter().find(|it| it.toolchain == name).map(|it| (it.outcome, it.verdict, it.evidence))
    };
    assert_eq!(of(OPENMPI), Some((Some(Outcome::Corruption), Verdict::Known, Evidence::Cpu)));
    assert_eq!(of(MPICH), Some((Some(Outcome::Reported), Verdict::Pass, Evidence::Cpu)));
}

#[test]
fn a_harmless_fault_leaves_its_receipt_and_no_finding() {
    // At a call, from the start, on a link, on /dev/shm, and an invalid use that no stack notices.
    let cases = "mpi::rank_freezes mpi::rank_never_starts mpi::cut_link/default mpi::small_shm mpi::bcast_mismatched_root";
    let results = Sandbox::new()
        .rankle(&format!("run --harmless --json --toolchain {MPICH} --exact {cases}"))
        .results();
    assert_eq!(results.len(), 5);
    for result in results {
        assert_outcome(&result, Outcome::Clean, "no errors");
        assert!(
            result.verdict == Verdict::Pass && result.variant == "harmless" && result.faults[0].fired,
            "{result}"
        );
        assert!(
            result
                .rerun
                .unwrap()
                .ends_with(&format!("{}/default --toolchain {MPICH} --harmless", result.case))
        );
    }
}

#[test]
fn a_result_has_the_documented_fields() {
    let ran = Sandbox::new()
        .rankle(&format!("run --exact mpi::short_receive --toolchain {MPICH} --repeat 2 --json"));
    let mut results: Vec<Value> =
        ran.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    results.sort_by_key(|result| result["repeat"].as_u64());
    let expected = json!({"schema": 1, "case": "mpi::short_receive", "variant": "default", "repeat": 1,
        "toolchain": MPICH, "evidence": "cpu", "outcome": "reported", "verdict": "pass", "leaks": []});
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&results[1][key], value, "{key}"));
    assert_eq!(results[1]["faults"][0]["spec"], "rank=1,call=MPI_Recv,count=50,use=invalid");
    let node = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(
        results[1]["ranks"][1],
        json!({"rank": 1, "node": node.trim(), "exit": 1, "signal": null, "blocked_in": null, "state": null,
            "collectives": 0, "ended_by": "itself"})
    );
    assert_ne!(results[0]["record"], results[1]["record"]);
}

#[test]
fn a_missing_toolchain_is_a_skip_with_its_reason_unless_it_is_required() {
    let sandbox = Sandbox::new();
    let with_empty_cache =
        |line: &str| Ran(sandbox.command(line).env("RANKLE_CACHE", "empty").output().unwrap());
    let listed = with_empty_cache("list --exact mpi::short_receive").stdout();
    assert!(listed.contains(&format!("skip: {MPICH} is not installed")), "{listed}");
    assert!(!sandbox.path("empty").exists());

    for (option, verdict) in
        [("", Verdict::Skip), ("--require toolchain", Verdict::Fail), ("--require mpi", Verdict::Fail)]
    {
        let ran = with_empty_cache(&format!("run --exact mpi::short_receive --offline --json {option}"));
        assert_eq!(Vec::from_iter(ran.results().iter().map(|it| it.verdict)), [verdict; 2]);
        assert_eq!(ran.status(), 1);
    }
}

#[test]
fn a_case_runs_on_a_sites_own_prefix() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    let listed = sandbox.rankle("toolchain list --json").stdout();
    let mut toolchains = listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let prefix = toolchains.find(|it| it["toolchain"] == MPICH).unwrap()["roots"][0].clone();
    std::fs::write(
        sandbox.path("rankle.toml"),
        format!("[toolchain.ours]\nprefix = {prefix}\nenv.MPICH_CC = 'cc'\n"),
    )
    .unwrap();
    let result = sandbox.rankle("run --exact mpi::short_receive --toolchain ours --json").result();
    assert_outcome(&result, Outcome::Reported, "MPI_ERR_TRUNCATE");
    assert!(result.packages.iter().any(|it| it.name == "mpich" && it.version.to_string() == "5.0.2"));
}

#[test]
fn the_doctor_finds_a_broken_site_toolchain() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    assert_eq!(sandbox.rankle("doctor").status(), 0);
    std::fs::write(sandbox.path("rankle.toml"), "[toolchain.ours]\nprefix = 'nowhere'\n").unwrap();
    let ran = sandbox.rankle("doctor --json");
    let checks: Vec<Value> = ran.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let problems: Vec<_> =
        checks.iter().filter(|it| it["status"] == "problem").map(|it| &it["check"]).collect();
    assert_eq!((ran.status(), problems), (1, vec![&json!("toolchain ours")]));
}
