//! Nights that are compared with what the earlier ones accepted.

use rstest::rstest;
use serde_json::json;

use crate::site::Site;

pub const PASS: &str = "pass clean";
/// An intermittent defect on record: at its first attempt, and in none of three.
pub const SHOWS: &str = r#"known crash on_record={"outcomes":["crash"],"intermittent":true}"#;
pub const HIDES: &str =
    r#"fixed clean on_record={"outcomes":["crash"],"intermittent":true} earlier_attempts=["a","b"]"#;
const EITHER: [&str; 2] = [
    r#"known crash on_record={"outcomes":["crash","hang"],"intermittent":false}"#,
    r#"known hang on_record={"outcomes":["crash","hang"],"intermittent":false}"#,
];

#[rstest]
#[case::a_regression_stays(&[PASS, "known hang", "known hang", "known hang", PASS], ".XXX.")]
#[case::a_first_result_is_accepted(&["known hang", "known hang"], "..")]
#[case::but_no_failure(&["fail hang", "fail hang", "known hang"], "XX.")]
#[case::an_improvement_is_accepted(&["known hang", PASS, "known hang"], "..X")]
#[case::a_better_outcome_too(&["known hang", "known unnoticed", "known hang"], "..X")]
#[case::a_bad_night_hides_nothing(&[PASS, "inconclusive", "known hang", "skip", "known hang"], ".XXXX")]
#[case::and_invents_nothing(&["known hang", "inconclusive", "known hang", "absent", "known hang"], ".X.X.")]
#[case::a_skip_stays_red(&[PASS, "skip", "skip", PASS], ".XX.")]
#[case::so_does_a_lost_result(&[PASS, "absent", "absent", PASS], ".XX.")]
#[case::and_lost_hardware(&["pass clean evidence=hardware", "pass clean evidence=virtual", "pass clean evidence=virtual"], ".XX")]
#[case::what_never_ran_may_skip(&["skip", "skip", "known hang"], "...")]
#[case::a_leak_cannot_creep(&["known leak heap:1008", "known leak heap:1200", "known leak heap:1456", "known leak heap:1792", "known leak heap:1100"], "..XX.")]
#[case::a_smaller_leak_is_the_one_to_keep(&["known leak heap:2000", "known leak heap:1000", "known leak heap:2000"], "..X")]
#[case::noise_does_not_ratchet(&["known leak heap:1000", "known leak heap:850", "known leak heap:750", "known leak heap:900"], "....")]
#[case::a_further_resource(&["known leak heap:100", "known leak heap:100 fds:1", "known leak heap:100 fds:1"], ".XX")]
#[case::expected_outcomes(&[PASS, "pass crash", PASS, "pass crash"], "....")]
#[case::an_expected_leak_keeps_its_size(&["pass leak heap:100", PASS, "pass leak heap:100", PASS, "pass leak heap:900"], "....X")]
#[case::outcomes_of_one_defect(&[EITHER[0], EITHER[1], EITHER[0], EITHER[1]], "....")]
#[case::intermittent(&[SHOWS, HIDES, SHOWS, HIDES, HIDES, SHOWS], "......")]
#[case::intermittent_and_first_away(&[HIDES, SHOWS, HIDES], "...")]
#[case::intermittent_in_the_first_format(&["known crash", r#"fixed clean earlier_attempts=["a","b"]"#, SHOWS], "...")]
#[case::a_new_intermittent_defect_stays_red(&[PASS, SHOWS, HIDES, HIDES, SHOWS, PASS], ".XXXX.")]
#[case::a_steady_defect_that_goes_needs_attention(&["known crash", "fixed clean", "fixed clean"], ".XX")]
#[case::a_failure_cannot_hide_in_a_skip(&["fail hang", "skip", "absent"], "XXX")]
#[case::a_rare_failure_needs_as_many_quiet_runs(&[PASS, "5*fail hang + 15*pass clean", PASS, "19*pass clean"], ".XX.")]
#[case::an_intermittent_leak_that_grew(&[&format!("{SHOWS} heap:100"), &format!("{SHOWS} heap:9000"), HIDES, &format!("{SHOWS} heap:100")], ".XX.")]
#[case::intermittent_and_then_always(&[&format!("{SHOWS} + 7*{HIDES}"), "20*known crash", "20*known crash"], ".XX")]
#[case::a_rate(&["known hang + 19*pass clean", "20*pass clean", "3*known hang + 17*pass clean", "20*known hang", "20*known hang", "20*pass clean"], "...XX.")]
fn nights_are_red(#[case] states: &[&str], #[case] colours: &str) {
    assert_eq!(Site::new().colours(states), colours);
}

#[test]
fn the_state_names_the_layer() {
    let mut site = Site::new();
    site.colours(&[r#"pass clean evidence=virtual device={"kind":"rocm","layer":"kernel_driver","ipc_attaches":0,"held":[],"held_bytes":0,"unsupported":[]}"#]);
    assert_eq!(site.state()["layer"], "kernel_driver");
}

#[test]
fn an_intermittent_regression_ends_after_a_long_absence() {
    let colours = Site::new().colours(&[&[PASS, SHOWS][..], &[HIDES; 14]].concat());
    assert_eq!(colours, format!(".{}..", "X".repeat(13)));
}

#[test]
fn an_open_regression_has_its_age_its_versions_and_a_command() {
    let mut site = Site::new();
    for (release, state) in
        [("1.20.1", PASS), ("1.20.1", PASS), ("1.21.0", "known hang"), ("1.21.0", "inconclusive")]
    {
        site.night(&[format!("mpi::a openmpi-5.0.10+ucx-{release} {state}")]);
    }
    let told = site.night(&["mpi::a openmpi-5.0.10+ucx-1.21.1 known hang"]);
    let bisect =
        "rankle bisect mpi::a --package ucx --from 1.20.1 --to 1.21.0 --toolchain openmpi-5.0.10+ucx-1.21.0";
    let past = |it: &serde_json::Value| json!([it["since"], it["last_good"], it["bisect"]]);
    assert_eq!(
        [past(&told.changes[0]), past(&site.state())],
        [(); 2].map(|()| json!(["003", "002", bisect]))
    );
    assert_eq!(site.state()["versions"][0]["to"], "openmpi-5.0.10+ucx-1.21.0");
    let texts = site.with_report(|report| {
        let junit = rankle_report::junit::render(report).unwrap();
        [
            rankle_report::terminal::render(report),
            rankle_report::markdown::render(report),
            rankle_report::html::render(report),
            junit,
        ]
    });
    for text in texts.into_iter().chain([rankle_report::history::terminal::render(&site.history())]) {
        let text = text.replace("<span>", "").replace("</span>", "");
        assert!(text.contains("003 (3 nights)") && text.contains(bisect), "{text}");
    }

    let told = site.night(&["mpi::a openmpi-5.0.10+ucx-1.22.0 pass clean"]);
    assert!(told.passes() && told.kinds() == ["fix"], "{told:?}");
    assert_eq!(past(&site.state()), json!(["006", "006", null]));
}

#[rstest]
#[case::known_from_the_start(&["known hang", "inconclusive", "known hang"], "001", None)]
#[case::passing(&[PASS, "pass reported", PASS], "001", Some("003"))]
#[case::failing_from_the_start(&["fail hang", "fail hang"], "001", None)]
#[case::a_leak_that_grew(&["known leak heap:100", "known leak heap:100", "known leak heap:900", "known leak heap:900"], "003", Some("002"))]
#[case::after_a_night_that_proved_nothing(&[PASS, "inconclusive", "known hang"], "003", Some("001"))]
#[case::a_worse_defect_on_top(&[PASS, "known leak", "fail crash", "known leak"], "003", Some("001"))]
#[case::missing(&[PASS, "absent", "absent"], "002", Some("001"))]
#[case::intermittent(&[SHOWS, HIDES, SHOWS], "001", None)]
fn each_state_has_its_first_night(
    #[case] states: &[&str],
    #[case] since: &str,
    #[case] last_good: Option<&str>,
) {
    let mut site = Site::new();
    site.colours(states);
    assert_eq!((&site.state()["since"], &site.state()["last_good"]), (&json!(since), &json!(last_good)));
}

#[test]
fn releases_that_join_together_are_not_held_against_each_other() {
    let mut site = Site::new();
    site.night(&["mpi::a ucx-1.20.1 pass clean", "mpi::a ucx-1.21.0 absent"]);
    let mut night = vec!["mpi::a ucx-1.20.1 pass clean", "mpi::a ucx-1.21.0 known hang"];
    assert_eq!(site.night(&night).kinds(), ["new"]);
    // Each later one is compared with the nearest older.
    night.extend(["mpi::a ucx-1.20.2 known hang", "mpi::a ucx-1.21.1 known hang"]);
    let told = site.night(&night);
    assert!(told.kinds() == ["regression"] && told.changes[0]["toolchain"] == "ucx-1.20.2", "{told:?}");
}

#[rstest]
#[case("skip", "now_skipped")]
#[case("absent", "missing")]
fn an_upgrade_loses_no_case_unnoticed(#[case] state: &str, #[case] kind: &str) {
    let mut site = Site::new();
    site.night(&["mpi::a mpich-4.3.2 pass clean", "mpi::b mpich-4.3.2 pass clean"]);
    for _ in 0..2 {
        let told = site.night(&[&format!("mpi::a mpich-5.0.2 {state}"), "mpi::b mpich-5.0.2 pass clean"]);
        assert_eq!(told.kinds(), [kind]);
        assert_eq!([&told.changes[0]["toolchain"], &told.changes[0]["since"]], ["mpich-5.0.2", "002"]);
    }
    site.accept(false);
    assert!(site.report().passes());
}

/// Each night is a list of releases and their states, and `?` is a release of the matrix that was not chosen.
#[rstest]
#[case::the_release_was_tried_on_other_cases(&["1:- 2:-", "1:pass", "2:known"], false)]
#[case::one_release_and_then_the_other(&["1:pass 2:?", "1:? 2:known"], false)]
#[case::one_release_and_then_the_whole_matrix(&["1:pass 2:?", "1:pass 2:known"], true)]
#[case::a_replaced_release_is_no_forerunner(&["1:known", "3:pass", "2:known"], false)]
#[case::a_release_that_returns_has_its_own_state(&["2:known", "3:pass", "2:known"], true)]
fn the_last_night_passes(#[case] nights: &[&str], #[case] passes: bool) {
    let mut site = Site::new();
    for night in nights {
        let (mut results, mut others) = (Vec::new(), Vec::new());
        for (release, state) in night.split(' ').filter_map(|it| it.split_once(':')) {
            match state {
                "?" => others.push(format!("ucx-{release}")),
                "-" => results.push(format!("mpi::b ucx-{release} pass clean")),
                "pass" => results.push(format!("mpi::a ucx-{release} pass clean")),
                _ => results.push(format!("mpi::a ucx-{release} known hang")),
            }
        }
        site.matrix = others;
        site.night(&results);
    }
    assert_eq!(site.report().passes(), passes);
}

#[test]
fn a_red_release_that_leaves_the_matrix_is_named() {
    let mut site = Site::new();
    site.night(&["mpi::a ucx-1 pass clean", "mpi::a ucx-2 fail hang"]);
    let notes = site.night(&["mpi::a ucx-1 pass clean"]).summary["notes"].to_string();
    assert!(
        notes.contains("mpi::a on ucx-2 has left the matrix or the catalogue, and has failed since 001"),
        "{notes}"
    );
}

#[test]
fn a_part_of_the_matrix_loses_no_baseline_and_names_what_is_open() {
    let mut site = Site::new();
    site.night(&["mpi::a one pass clean", "mpi::b two pass clean"]);
    site.night(&["mpi::a one known hang", "mpi::b two pass clean"]);
    site.matrix = vec!["one".into()];
    let told = site.night(&["mpi::b two pass clean"]);
    assert!(
        told.passes()
            && told.summary["notes"]
                .to_string()
                .contains("mpi::a on one was not chosen, and has failed since 002")
    );
    site.matrix.clear();
    assert!(
        site.night(&["mpi::c one pass clean"]).summary["notes"]
            .to_string()
            .contains("left the matrix or the catalogue: mpi::b on two")
    );
    assert_eq!(site.night(&["mpi::a one known hang", "mpi::b two known hang"]).kinds(), ["regression"; 2]);
}

#[rstest]
#[case("{\"schema\": 0}\n", "it has schema 0")]
#[case("{\"schema\": 1, \"ca", "it is cut off")]
fn a_night_that_cannot_be_read_is_noted_and_stops_no_later_one(#[case] content: &str, #[case] note: &str) {
    let mut site = Site::new();
    site.colours(&[PASS, PASS]);
    let path = |name: &str| site.folder.path().join(name);
    std::fs::write(path("002/site/results.jsonl"), content).unwrap();
    // One that was moved to another disk still counts.
    std::fs::rename(path("001"), path("archived")).unwrap();
    std::os::unix::fs::symlink("archived", path("001")).unwrap();
    let told = site.night(&["mpi::a site known hang"]);
    assert!(told.kinds() == ["regression"] && told.summary["notes"].to_string().contains(note), "{told:?}");
}

#[test]
fn a_night_is_red_and_can_be_accepted_without_those_before_it() {
    let mut site = Site::new();
    for state in [PASS, "known hang"] {
        site.night(&[&format!("mpi::a site {state}"), "mpi::b site known crash"]);
    }
    std::fs::remove_dir_all(site.folder.path().join("001")).unwrap();
    assert_eq!(site.report().kinds(), ["regression"]);
    site.accept(false);
    assert!(site.report().passes() && !site.expectations.text().contains("mpi::b"));
}

#[test]
fn junit_names_outlast_an_upgrade_and_tell_a_known_defect_from_a_pass() {
    let tests = |results: [&str; 3]| {
        let mut site = Site::new();
        site.night(&results);
        let junit = site.with_report(|report| rankle_report::junit::render(report).unwrap());
        let suites = quick_junit::Report::deserialize_from_str(&junit).unwrap().test_suites;
        let test = |it: &quick_junit::TestCase| {
            let is_skipped = matches!(it.status, quick_junit::TestCaseStatus::Skipped { .. });
            format!("{} {} {is_skipped}", it.classname.as_deref().unwrap(), it.name.as_str())
        };
        Vec::from_iter(suites.iter().flat_map(|suite| &suite.test_cases).map(test))
    };
    let before = tests([
        "mpi::a mpich-4.3.2 known hang",
        "mpi::a mpich-5.0.2 pass clean",
        "mpi::a ucx-1.21.0@qemu pass clean",
    ]);
    let after = tests([
        "mpi::a mpich-5.0.2 known hang",
        "3*mpi::a mpich-5.1.0 pass clean",
        "mpi::a ucx-1.22.0@qemu pass clean",
    ]);
    assert_eq!(before, ["mpich (1 older) mpi::a true", "mpich mpi::a false", "ucx-qemu mpi::a false"]);
    assert_eq!(before, after);
}

#[test]
fn a_secret_in_a_result_of_the_first_format_is_masked() {
    let mut site = Site::new();
    site.colours(&[
        r#"fail crash rerun="rankle\u0020run\u0020--env=HF_TOKEN=correct-horse" reason=correct-horse"#,
    ]);
    let page = rankle_report::html::render_history(&site.history());
    assert!(page.contains("HF_TOKEN=") && !page.contains("correct-horse"));
}
