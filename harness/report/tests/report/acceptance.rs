//! Nights under a site's expectations.

use rstest::rstest;

use crate::history::{HIDES, PASS, SHOWS};
use crate::site::Site;

const SEGFAULT: &str = r#"fail crash findings=[{"outcome":"crash","kind":"signal","signal":"SIGSEGV","call":"MPI_Bcast","rank":0,"text":""}]"#;
const ELSEWHERE: &str =
    r#"fail crash findings=[{"outcome":"crash","kind":"signal","call":"MPI_Init","rank":0,"text":""}]"#;
const RARELY: &str = "known hang + 19*pass clean";

/// The nights `before` end in a red one, which is accepted.
#[rstest]
#[case::a_regression(&[PASS, "known hang"], &["known hang", "known corruption"], ".X")]
#[case::a_defect_of_the_site(&[SEGFAULT], &[SEGFAULT, ELSEWHERE, "fail hang", PASS, SEGFAULT], ".XX..")]
#[case::by_its_signal(&[SEGFAULT], &[&*SEGFAULT.replace("SIGSEGV", "SIGABRT")], "X")]
#[case::a_rare_failure_on_a_night_without_it(&[PASS, "fail hang + 19*pass clean", PASS], &[PASS, "fail hang + 19*pass clean"], "..")]
#[case::a_leak_of_its_size(&[PASS, "known leak heap:1000"], &["known leak heap:1200", "known leak heap:1450", "known leak heap:1000 fds:1"], ".XX")]
#[case::a_leak_that_grew(&["known leak heap:1000", "known leak heap:2000"], &["known leak heap:2100", "known leak heap:3000"], ".X")]
#[case::an_expected_leak_that_grew(&["pass leak heap:1000", "pass leak heap:2000"], &["pass leak heap:2100", "pass leak heap:3000"], ".X")]
#[case::a_backport(&["known hang", "fixed clean"], &["fixed clean", "known hang"], ".X")]
#[case::a_rate(&[RARELY, "20*known hang"], &["20*known hang", RARELY, "20*known hang"], "...")]
#[case::a_rare_defect_of_the_site(&["fail hang + 19*pass clean"], &["20*pass clean", "2*fail hang + 18*pass clean", "20*fail hang"], "..X")]
#[case::an_intermittent_defect_on_a_night_without_it(&[PASS, SHOWS, HIDES], &[SHOWS, HIDES], "..")]
#[case::a_skip(&[PASS, "skip"], &["skip"], ".")]
#[case::a_lost_result(&[PASS, "absent"], &["absent"], ".")]
#[case::lost_hardware(&["pass clean evidence=hardware", "pass clean evidence=virtual"], &["pass clean evidence=virtual", "known hang evidence=virtual"], ".X")]
fn accept_turns_a_night_green_and_nothing_worse(
    #[case] before: &[&str],
    #[case] after: &[&str],
    #[case] colours: &str,
) {
    let mut site = Site::new();
    assert!(site.colours(before).ends_with('X'));
    assert_eq!(site.accept(false), [""; 0]);
    let (told, text) = (site.report(), site.expectations.text().to_owned());
    assert!(told.passes() && told.summary["stale"] == serde_json::json!([]), "{told:?}\n{text}");
    site.accept(false);
    assert_eq!(site.expectations.text(), text);
    assert_eq!(site.colours(after), colours, "{text}");
}

#[test]
fn a_deleted_entry_accepts_nothing_any_more() {
    let mut site = Site::new();
    site.colours(&[PASS, "known hang"]);
    site.accept(false);
    assert_eq!(site.colours(&["known hang"]), ".");
    assert_eq!((&site.state()["since"], &site.state()["last_good"]), (&"002".into(), &"001".into()));
    site.write("");
    assert_eq!(site.colours(&["known hang"]), "X");
}

#[test]
fn a_case_in_quarantine_is_shown_and_fails_nothing() {
    let mut site = Site::new();
    site.colours(&[PASS, "inconclusive"]);
    assert!(site.accept(false)[0].contains("is inconclusive") && !site.report().passes());
    site.accept(true);
    assert_eq!(site.colours(&[PASS, "known hang", "inconclusive", "fail crash"]), "....");
    assert_eq!(site.report().summary["summary"], "1 failure in quarantine");
    site.colours(&[PASS; 29]);
    assert_eq!(site.report().summary["summary"], "nothing changed");
    site.colours(&[PASS]);
    assert!(site.report().summary["stale"][0].as_str().unwrap().contains("has passed on the last 30 nights"));
}

#[test]
fn a_leak_without_a_stated_size_is_held_against_its_first() {
    let mut site = Site::new();
    site.write("[[entry]]\ncases = ['mpi::a']\naccept = 'known'\noutcomes = ['leak']\nreason = 'ours'");
    assert_eq!(
        site.colours(&[PASS, "fail leak heap:1000", "fail leak heap:1200", "fail leak heap:1450"]),
        "...X"
    );
}

#[rstest]
#[case::the_defect_is_gone("mpi::a ucx-1.21.0 pass clean", Some("mpi::a on ucx-1.21.0 is now pass (clean)"))]
#[case::a_release_has_fixed_it("mpi::a ucx-1.22.0 pass clean", Some("mpi::a now runs on ucx-1.22.0"))]
#[case::a_release_has_inherited_it("mpi::a ucx-1.21.1 known hang", None)]
#[case::the_night_proves_nothing("mpi::a ucx-1.21.0 inconclusive", None)]
#[case::another_case_ran("mpi::b ucx-1.22.0 pass clean", None)]
fn an_entry_that_no_longer_applies_is_listed(#[case] result: &str, #[case] why: Option<&str>) {
    let mut site = Site::new();
    site.night(&["mpi::a ucx-1.20.1 pass clean"]);
    site.night(&["mpi::a ucx-1.21.0 known hang"]);
    site.accept(false);
    for _ in 0..2 {
        let stale = site.night(&[result]).summary["stale"].take();
        let start = why.map(|why| format!("line 3 of rankle-expectations.toml no longer applies: {why}"));
        assert!(
            start.map_or(stale[0].is_null(), |start| stale[0].as_str().unwrap().starts_with(&start)),
            "{stale}"
        );
    }
}

#[test]
fn one_for_a_release_that_is_still_in_the_matrix_is_not() {
    let mut site = Site::new();
    site.night(&["mpi::a ucx-1.21.0 fail hang"]);
    site.accept(false);
    site.matrix = vec!["ucx-1.21.0".into()];
    assert_eq!(site.night(&["mpi::a ucx-1.22.0 pass clean"]).summary["summary"], "1 fix");
}

#[test]
fn cases_that_are_accepted_alike_share_an_entry() {
    let mut site = Site::new();
    site.night(&[
        "mpi::a one fail hang",
        "mpi::b one fail hang",
        "mpi::c one fail crash",
        "mpi::a two fail hang",
    ]);
    site.accept(false);
    assert_eq!(Vec::from_iter(site.expectations.entries().iter().map(|entry| entry.cases.len())), [2, 1, 1]);
}

#[test]
fn a_new_release_takes_over_an_accepted_rate() {
    let mut site = Site::new();
    for shown in [1, 1, 20] {
        site.night(&[
            format!("{shown}*mpi::a ucx-1 known hang"),
            format!("{}*mpi::a ucx-1 pass clean", 20 - shown),
        ]);
    }
    site.accept(false);
    assert!((0..3).all(|_| site.night(&["20*mpi::a ucx-2 known hang"]).passes()));
}

#[test]
fn a_stated_rate_holds_from_the_first_night_and_goes_stale() {
    let mut site = Site::new();
    site.write(
        "[[entry]]\ncases = ['mpi::a']\naccept = 'known'\noutcomes = ['hang']\nrate = '5%'\nreason = 'ours'",
    );
    assert_eq!(site.colours(&["20*fail hang", "fail hang + 19*pass clean"]), "X.");
    site.colours(&[PASS; 30]);
    assert_eq!(site.report().summary["summary"], "1 stale entry");
}

#[test]
fn an_entry_neither_erases_nor_fails_a_past_night() {
    let mut site = Site::new();
    site.night(&["mpi::a ucx-1 pass clean", "mpi::b ucx-1 known hang"]);
    site.night(&["mpi::a ucx-1 skip", "mpi::b ucx-1 fixed clean"]);
    site.accept(false);
    assert_eq!(site.night(&["mpi::a ucx-2 known hang", "mpi::b ucx-2 pass clean"]).kinds(), ["regression"]);
    assert!(rankle_report::history::terminal::render(&site.history()).contains(" k.. "));
}
