//! The profiler's workload, and `Case::profile`, against a double of each release of the collector.
//!
//! A double is ours, so its verdicts say only that the cases fit the releases' exports and log lines.

use std::path::Path;

use rankle::prelude::*;
use rankle::workload::{AclshmemPut, Program};
use rstest::rstest;

use crate::sites;
use crate::support::case;
use crate::support::double::{Run, Site};

const NEWEST: &str = "9.0";

fn collector(cann: &str) -> Site {
    with_collector(Site::new("cann", cann), cann)
}

fn with_collector(site: Site, cann: &str) -> Site {
    let release = format!("-DCANN={}", cann.replace('.', ""));
    site.compile("ascend/doubles/profiler.c", "libms_service_profiler.so", &["-pthread", &release]);
    site
}

fn run(case: Case, site: Site) -> Run {
    site.run(case.no_control("it is a double"))
}

fn named(name: &str) -> Case {
    case(&format!("profiler::{name}"))
}

#[rstest]
#[case(NEWEST, "creates_config", Verdict::Pass, "")]
#[case(NEWEST, "bad_path/not_json", Verdict::Pass, "")]
#[case(NEWEST, "bad_path/missing_folder", Verdict::Pass, "")]
#[case(NEWEST, "live_switch", Verdict::Pass, "event rankle in Request: {}")]
#[case(NEWEST, "edits_within_a_second", Verdict::Known, "")]
#[case(NEWEST, "time_limit", Verdict::Pass, "limit=2")]
#[case(NEWEST, "domains", Verdict::Pass, "")]
#[case(NEWEST, "bad_value/host_frequency", Verdict::Pass, "")]
#[case(NEWEST, "bad_value/timelimit_negative", Verdict::Known, "limit=-5")]
#[case::throws_into_the_workload(NEWEST, "bad_value/folder_number", Verdict::Known, "type_error")]
#[case::throws_into_the_workload(NEWEST, "bad_value/level_number", Verdict::Known, "type_error")]
#[case::throws_on_its_own_thread(NEWEST, "bad_value/folder_number_live", Verdict::Known, "type_error")]
#[case::has_no_mark_event_ex("8.5", "live_switch", Verdict::Pass, "event: {^name^:^rankle^")]
#[case("8.5", "domains", Verdict::Pass, "")]
#[case::has_a_database_for_each_thread("8.2", "live_switch", Verdict::Pass, "")]
#[case::drafts_in_the_working_folder("8.2", "creates_config", Verdict::Pass, "")]
#[case::starts_as_it_is_loaded("8.2", "bad_value/timelimit_text", Verdict::Pass, "")]
#[case("8.2", "bad_path/missing_folder", Verdict::Known, "")]
#[case::has_no_database("8.1", "live_switch", Verdict::Pass, "")]
#[case("8.1", "bad_value/npu_frequency", Verdict::Pass, "must be between")]
fn a_case_fits_the_release(
    #[case] cann: &str,
    #[case] name: &str,
    #[case] verdict: Verdict,
    #[case] printed: &str,
) {
    let run = run(named(name), collector(cann));
    assert_eq!(run.result.verdict, verdict, "{}\n{}", run.result, run.output(0));
    assert!(run.output(0).contains(printed), "{}", run.output(0));
}

#[rstest]
#[case("creates_config", "no file was created")]
#[case("live_switch", "left no file")]
#[case("time_limit", "on long after its time limit")]
#[case("domains", "\"request\" is accepted")]
fn the_workload_catches_an_idle_collector(#[case] name: &str, #[case] text: &str) {
    run(named(name).env("DOUBLE", "idle"), collector(NEWEST)).assert(Outcome::Corruption, &[text]);
}

#[test]
fn what_a_release_lacks_is_skipped() {
    for name in ["creates_config", "domains", "time_limit", "bad_value/level_number"] {
        let result = collector("8.1").result_of(named(name));
        assert_eq!(result.verdict, Verdict::Skip, "{result}");
    }
}

#[rstest]
#[case("domains", "has no IsValidDomain")]
#[case("creates_config", "before CANN 8.2")]
fn an_old_collector_of_unknown_release_is_not_blamed(#[case] name: &str, #[case] reason: &str) {
    let mut site = collector("8.1");
    site.description.versions.clear();
    let result = run(named(name), site).result;
    assert!(result.verdict == Verdict::Inconclusive && result.reason.contains(reason), "{result}");
}

#[test]
fn the_file_is_created_whatever_the_records_path() {
    // The toolchain's folder holds the record, whose folder is named after the case.
    let run = run(named("creates_config").variant("a+b=c"), collector(NEWEST));
    assert!(run.record.folder.to_string_lossy().contains(['+', '=']), "{:?}", run.record.folder);
    run.assert(Outcome::Clean, &[]);
}

#[test]
fn a_program_that_never_starts_the_profiler_is_pointed_out() {
    let case = Case::new("idle", Program::new("true")).profile(Default::default());
    assert!(run(case, collector(NEWEST)).result.warnings[0].starts_with("rank 0 left no profile"));
}

#[rstest]
#[case("aclrtSetDevice", true)]
#[case("aclrtCreateContext", true)]
#[case("no call", false)]
fn the_collector_hears_of_the_device(#[case] call: &str, #[case] is_heard: bool) {
    let site = collector("8.5");
    site.compile("ascend/doubles/profapi.c", "libprofapi.so", &[]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ascend/doubles/sets_device.c");
    let case = Case::new("timed", Program::new(source.to_str().unwrap()).args([call])).ranks(1);
    let run = run(case.profile(r#"{"enable": 1, "acl_task_time": 1}"#.parse().unwrap()), site);
    run.assert(Outcome::Clean, &["on=1"]);
    assert_eq!(run.record.folder.join("rank-0/profile/0101-0000/PROF_000001").exists(), is_heard);
    let is_warned = run.result.warnings.iter().any(|warning| warning.contains("no operator times"));
    assert_eq!(is_warned, !is_heard, "{}", run.result);
}

#[test]
fn profiling_is_on_around_a_fault_and_throughout_on_other_ranks() {
    let settings = r#"{"enable": 0, "npu_memory_usage_freq": 10}"#.parse().unwrap();
    let late = Fault::on_rank(1).at(Call::AclshmemMalloc).nth(2).delay(Duration::from_millis(1));
    let case = Case::new("profiled", AclshmemPut::default()).device(Device::ascend()).inject(late);
    let case = case.profile(settings);
    assert_eq!(Case::from_toml(&case.to_toml().unwrap()).unwrap(), case);

    let run = run(case, with_collector(sites::shmem("1.5.1"), NEWEST));
    run.assert(Outcome::Clean, &["on=1 memory=10"]);
    assert_eq!(run.result.warnings, [""; 0]);
    for (rank, states) in [(0, "1"), (1, "10")] {
        let output = run.output(rank);
        let seen: String = output.lines().filter_map(|line| line.strip_prefix("on=")?.get(..1)).collect();
        assert_eq!(seen, states);
        assert_eq!(run.record.folder.join(format!("rank-{rank}/profile")).read_dir().unwrap().count(), 1);
    }
}
