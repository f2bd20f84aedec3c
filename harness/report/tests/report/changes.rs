//! What counts as a change, and what fails a report.

use rankle_report::{Report, Runs};
use rstest::rstest;
use serde_json::{Value, json};

use crate::synthetic::{result, store};

/// The JSON lines of a report: its changes, and its summary.
fn compare(before: &[&str], now: &[&str]) -> (Vec<Value>, Value) {
    let folder = tempfile::tempdir().unwrap();
    let [before, now] = [("before", before), ("now", now)].map(|(name, results)| {
        Runs::load(&[store(&folder.path().join(name), results.iter().map(|words| result(words)))]).unwrap()
    });
    let (report, mut out) = (Report::new(&now, Some(&before)), Vec::new());
    rankle_report::json::write(&report, &mut out).unwrap();
    let junit = rankle_report::junit::render(&report).unwrap();
    assert_eq!(junit.contains("<failure") || junit.contains("<error"), !report.passes(), "{junit}");
    let mut lines: Vec<Value> =
        serde_json::Deserializer::from_slice(&out).into_iter().map(Result::unwrap).collect();
    let summary = lines.pop().unwrap();
    (lines, summary)
}

fn texts(changes: &[Value], key: &str) -> Vec<String> {
    changes.iter().map(|change| change.pointer(key).unwrap().as_str().unwrap().to_owned()).collect()
}

#[rstest]
#[case::same("known leak heap:100", "known leak heap:100", &[], true)]
#[case::worse_though_known("pass clean", "known leak heap:100", &["regression"], false)]
#[case::worse_outcome("known unnoticed", "known hang", &["regression"], false)]
#[case::worse_verdict("known hang", "fail crash", &["regression"], false)]
#[case::accepted_but_worse("fail crash", "known hang", &["regression"], false)]
#[case::proves_nothing_now("pass clean", "inconclusive", &["regression"], false)]
#[case::failing_as_before("fail crash", "fail crash", &[], false)]
#[case::no_fix("fail crash", "inconclusive", &["different"], false)]
#[case::perhaps_new("inconclusive", "known leak heap:100", &["different"], true)]
#[case::gone_on_another_device("known leak evidence=virtual", "pass clean evidence=hardware", &["different"], true)]
#[case::fixed_by_a_release("known leak heap:100", "pass clean", &["fix"], true)]
#[case::fixed_and_still_on_record("known hang", "fixed reported", &["fix"], false)]
#[case::now_raises_the_error("fail clean", "pass reported", &["fix"], true)]
#[case::either_is_allowed("pass clean", "pass reported", &["different"], true)]
#[case::both_are_expected("pass clean", "pass crash", &["different"], true)]
#[case::leak_grew("known leak heap:100", "known leak heap:200", &["leak_grew"], false)]
#[case::leak_noise("known leak heap:1000", "known leak heap:1250", &[], true)]
#[case::below_the_grain("known leak heap:10", "known leak heap:20", &[], true)]
#[case::leak_shrank("known leak device:90000", "known leak device:9000", &["fix"], true)]
#[case::a_further_leak("known leak heap:100", "known leak heap:100 fds:1", &["leak_grew"], false)]
#[case::rss_follows("known leak heap:2000", "known leak heap:2000 rss:2000", &[], true)]
#[case::now_skips("pass clean", "skip", &["now_skipped"], false)]
#[case::skips_as_before("skip", "skip", &[], true)]
#[case::now_runs("skip", "known hang", &["new"], true)]
#[case::now_virtual("pass clean evidence=hardware", "pass clean evidence=virtual", &["now_virtual"], false)]
#[case::sizes_differ_on_hardware("known leak device:999 evidence=virtual", "known leak device:99999 evidence=hardware", &[], true)]
fn one_case(#[case] before: &str, #[case] now: &str, #[case] kinds: &[&str], #[case] passes: bool) {
    let other = "mpi::other mpich-5.0.2 pass clean";
    let [before, now] = [before, now].map(|state| format!("mpi::a mpich-5.0.2 {state}"));
    let (changes, summary) = compare(&[other, &before], &[other, &now]);
    assert_eq!(texts(&changes, "/change"), kinds);
    assert_eq!(summary["passed"], passes);
}

#[rstest]
#[case::the_same_toolchain(&["1.20.1", "1.21.0"], "ucx-1.21.0", false)]
#[case::the_only_other(&["1.22.0"], "ucx-1.22.0", false)]
#[case::the_nearest_older(&["1.9.0", "1.20.1", "1.22.0"], "ucx-1.20.1", true)]
#[case::the_nearest_newer(&["1.100.0", "1.22.0"], "ucx-1.22.0", true)]
fn pairs_with(#[case] versions: &[&str], #[case] counterpart: &str, #[case] is_a_choice: bool) {
    let before = Vec::from_iter(versions.iter().map(|version| format!("ucx::a ucx-{version} pass clean")));
    let (changes, summary) =
        compare(&Vec::from_iter(before.iter().map(String::as_str)), &["ucx::a ucx-1.21.0 known hang"]);
    assert_eq!(
        (&changes[0]["change"], &changes[0]["before"]["toolchain"]),
        (&json!("regression"), &json!(counterpart))
    );
    assert_eq!(texts(&changes[1..], "/change"), vec!["missing"; versions.len() - 1]);
    assert_eq!(summary["notes"].to_string().contains(&format!("compared with {counterpart}")), is_a_choice);
}

#[test]
fn a_bad_night_hides_no_regression_and_invents_none() {
    let folder = tempfile::tempdir().unwrap();
    let night = |name: &str, results: &[&str]| {
        store(&folder.path().join(name).join("run"), results.iter().map(|words| result(words)));
        folder.path().join(name)
    };
    let (sibling, leak) = ("ucx::a ucx-1.20.1 pass clean", "ucx::a ucx-1.21.0 known leak heap:100");
    let good = night("good", &[sibling, leak, "mpi::a site pass clean", "mpi::dropped site pass clean"]);
    let bad = night("bad", &[sibling, "mpi::a site inconclusive"]);
    std::fs::create_dir(bad.join("ucx-1.21.0")).unwrap();
    std::fs::write(bad.join("ucx-1.21.0/broken.txt"), "no network").unwrap();
    let now = night("now", &[sibling, "ucx::a ucx-1.21.0 known leak heap:900", "mpi::a site known hang"]);

    let changes = |baselines: &[&std::path::Path]| {
        let (now, baseline) = (Runs::load(&[&now]).unwrap(), Runs::load_baseline(baselines).unwrap());
        let mut out = Vec::new();
        rankle_report::json::write(&Report::new(&now, baseline.as_ref()), &mut out).unwrap();
        let summary: Value =
            serde_json::from_str(str::from_utf8(&out).unwrap().lines().last().unwrap()).unwrap();
        summary["summary"].clone()
    };
    assert_eq!(changes(&[&bad]), "1 other change, 1 new case");
    assert_eq!(changes(&[&bad, &good]), "1 regression, 1 leak that grew");
}

#[test]
fn another_stack_or_variant_is_no_partner() {
    let before = ["mpi::a openmpi-5.0.2 pass clean", "mpi::a mpich-5.0.2 pass clean variant=other"];
    let (changes, summary) = compare(&before, &["mpi::a mpich-5.0.2 known hang"]);
    assert_eq!(texts(&changes, "/change"), ["missing", "missing", "new"]);
    assert!(summary["notes"].to_string().contains("no outcome was compared"), "{summary}");
}

#[test]
fn the_worst_repeat_counts() {
    let run = |state: &str, repeat: u32| format!("mpi::a mpich-5.0.2 {state} repeat={repeat}");
    let (clean, hang) = ([0, 1, 2].map(|repeat| run("pass clean", repeat)), run("known hang", 1));
    let (changes, _) = compare(&[&clean[0], &clean[1]], &[&clean[0], &hang, &clean[2]]);
    assert_eq!(texts(&changes, "/text"), ["pass (clean) in 2 of 2 → known (hang) in 1 of 3"]);
    assert_eq!(compare(&[&hang, &clean[2]], &[&clean[0], &hang]).0, [] as [Value; 0]);
}

#[rstest]
#[case(20, &["more_frequent"])]
#[case(4, &[])]
fn a_defect_in_one_run_of_twenty_comes_more_often(#[case] shown: u32, #[case] kinds: &[&str]) {
    let runs = |shown: u32| {
        let state = |repeat| if repeat < shown { "known corruption" } else { "pass clean" };
        Vec::from_iter((0..20).map(|repeat| format!("mine::c t {} repeat={repeat}", state(repeat))))
    };
    let [rarely, now] = [runs(1), runs(shown)];
    let [rarely, now] = [&rarely, &now].map(|runs| Vec::from_iter(runs.iter().map(String::as_str)));
    let (changes, summary) = compare(&rarely, &now);
    assert_eq!(texts(&changes, "/change"), kinds);
    assert_eq!(summary["passed"], kinds.is_empty());
}

#[test]
fn the_worst_comes_first() {
    let before = ["a", "c", "d", "e"].map(|case| format!("mpi::{case} site pass clean"));
    let now = [
        "mpi::a site skip",
        "mpi::b site pass clean",
        "mpi::c site known leak",
        "mpi::d site known corruption",
    ];
    let (changes, summary) = compare(&before.each_ref().map(String::as_str), &now);
    assert_eq!(texts(&changes, "/case"), ["mpi::d", "mpi::c", "mpi::a", "mpi::e", "mpi::b"]);
    assert_eq!(summary["summary"], "2 regressions, 1 case that now skips, 1 missing case, 1 new case");
}

#[test]
fn only_the_versions_that_differ_are_named() {
    let run = |state: &str, ucx: &str, build: &str| {
        let package = |name, version, build| json!({"name": name, "version": version, "build": build, "source": "pypi"});
        let packages = json!([
            package("openmpi", "5.0.10", build),
            package("pmix", "5.0", "a"),
            package("ucx", ucx, "a")
        ]);
        format!("mpi::a system {state} packages={packages}")
    };
    let (changes, _) = compare(&[&run("pass clean", "1.20.1", "a")], &[&run("fail hang", "1.21.0", "b")]);
    let expected = json!([{"name": "openmpi", "from": "5.0.10 (a)", "to": "5.0.10 (b)"},
        {"name": "ucx", "from": "1.20.1", "to": "1.21.0"}]);
    assert_eq!(changes[0]["versions"], expected);
    let (changes, summary) =
        compare(&[&run("pass clean", "1.20.1", "a")], &[&run("pass clean", "1.21.0", "b")]);
    assert_eq!((changes.len(), &summary["versions"]), (0, &expected));
}

#[rstest]
#[case(&[])]
#[case(&["mpi::a site skip"])]
fn an_empty_run_never_passes(#[case] results: &[&str]) {
    let (_, summary) = compare(results, results);
    assert_eq!((&summary["passed"], &summary["summary"]), (&json!(false), &json!("nothing ran")));
}
