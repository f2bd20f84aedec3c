//! Red stays red, and chance stays green.

use std::fs;

use rankle::{Outcome, Verdict};
use rankle_report::history::name_of;

use crate::support::MPICH;
use crate::{Site, assert_says};

const LEAKS_IF_SET: &str = "sample_on = 'MPI_Barrier'\nwatch = ['heap']\n[[known]]\nsource = 'made up'
    when = { env = { LEAK = '[1-9].*' } }\nexpect = { outcomes = ['leak'] }";

#[test]
fn the_leak_of_a_new_ucx_is_red_until_it_is_accepted_and_its_entry_then_goes_stale() {
    let site = Site::new("");
    let night = |release: &str, filters: &str| {
        site.write(
            "matrix.txt",
            &format!("ucx-{release} - ucx::same_process_fragments\n{MPICH} - mpi::invalid_root"),
        );
        site.night(filters)
    };
    assert_says(&night("1.20.1", "ucx::"), 0, "PASSED");
    // Another filter loses no baseline.
    assert_says(&night("1.21.0", "ucx:: mpi::"), 1, "FAILED: 1 regression, 1 new case");
    let [first, second] = [0, 1].map(|number| name_of(&site.nights()[number]));
    let past = format!(
        "    since     {second} (2 nights)\n    last good {first}, then ucx 1.20.1 → 1.21.0\n    bisect    rankle bisect \
         ucx::same_process_fragments --package ucx --from 1.20.1 --to 1.21.0 --toolchain ucx-1.21.0\n"
    );
    assert_says(&night("1.21.0", "ucx::"), 1, &past);
    assert_says(&site.0.rankle("history nights ucx::"), 0, &past);

    assert_says(
        &site.0.rankle("accept nights --reason 'fixed upstream'"),
        0,
        "leaks = { device = \"512MiB\" }",
    );
    assert_says(&site.0.rankle("report nights/latest"), 0, "PASSED");
    assert_says(&night("1.21.0", "ucx::"), 0, "PASSED: nothing changed");
    assert_says(&night("1.22.0", "ucx::"), 0, "PASSED: 1 fix, 1 stale entry");
    assert!(
        site.read("nights/latest/report.md").contains("line 5 of rankle-expectations.toml no longer applies")
    );
}

#[test]
fn a_leak_that_appears_stays_red() {
    assert_eq!(Site::with_cases(&["a"], LEAKS_IF_SET).statuses("LEAK", [0, 1000, 1000, 2200]), [0, 1, 1, 1]);
}

#[test]
fn a_leak_that_doubles_by_small_steps_fails() {
    let site = Site::with_cases(&["a"], LEAKS_IF_SET);
    assert_eq!(site.statuses("LEAK", [1000, 1200, 1450, 1780]), [0, 0, 1, 1]);
    assert!(site.read("nights/latest/report.md").contains("heap: 1008 B → 1.8 KiB a round"));
}

#[test]
fn an_intermittent_defect_does_not_flap() {
    let known = "[[known]]\nsource = 'made up'\nattempts = 3\nwhen = {}\nexpect = { outcomes = ['crash'] }";
    assert_eq!(Site::with_cases(&["a"], known).statuses("CRASH", [1, 0, 1]), [0; 3]);
}

#[test]
fn an_expected_outcome_is_no_regression() {
    let site = Site::with_cases(&["a"], "expect = { outcomes = ['clean', 'crash'] }");
    assert_eq!(site.statuses("CRASH", [0, 1, 0, 1]), [0; 4]);
    assert_eq!(site.results(MPICH)[0].outcome, Some(Outcome::Crash));
}

#[test]
fn a_baseline_that_is_named_takes_the_place_of_the_accepted_state() {
    let site = Site::with_cases(&["a"], LEAKS_IF_SET);
    assert_eq!(site.statuses("LEAK", [0, 1000]), [0, 1]);
    assert_says(&site.night("--baseline nights/latest --repeat 2"), 0, "2 known in");
}

#[test]
fn only_keep_deletes_and_only_old_records() {
    let site = Site::with_cases(&["a"], LEAKS_IF_SET);
    assert_eq!(site.statuses("LEAK", [0, 0]), [0, 0]);
    let records =
        || Vec::from_iter(site.nights().iter().map(|it| it.join(MPICH).join("mine.a").join(MPICH).exists()));
    assert_eq!(records(), [true; 2]);
    // Neither the user's own file, nor a record that a link leads to, is rankle's to delete.
    let oldest = site.nights()[0].join(MPICH);
    fs::write(oldest.join("mine.a/notes.txt"), "mine").unwrap();
    site.write("elsewhere/kept/record.json", "{}");
    std::os::unix::fs::symlink(site.0.path("elsewhere"), oldest.join("link")).unwrap();

    site.set("LEAK = 1000");
    assert_says(&site.night("--keep 2"), 1, "FAILED: 1 regression");
    assert_eq!(records(), [false, true, true]);
    assert!(
        ["results.jsonl", "mine.a/notes.txt", "link/kept/record.json", "../report.html"]
            .iter()
            .all(|it| oldest.join(it).exists())
    );
    assert_says(&site.night("--keep 1"), 1, "(2 nights)");
    assert_eq!(
        (records(), site.results(MPICH)[0].verdict),
        (vec![false, false, false, true], Verdict::Known)
    );
}
