//! What the filter finds.

use serde_json::json;

use super::matrix::{self, FAR};
use super::{NONE, assert_quiet};
use crate::chromium::{Chromium, Screen};

fn found(browser: &mut Chromium) -> Vec<String> {
    let cells = "[...document.querySelectorAll('.cell:not(.dim)')].filter((it) => it.checkVisibility())";
    serde_json::from_value(browser.eval(&format!("{cells}.map((it) => it.hash.slice(1))"))).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn words_find_what_they_name_and_nothing_else() {
    let (mut browser, _folder) = matrix::open(Screen::Desktop, "");
    let (crash, hang) = ("mpi::leaks_and_crashes@mpich-4.2", "mpi::skipped_collective@mpich-4.1");
    let ucx = "ucx::fragments@ucx-1.20.1";
    let searches: [(&str, &[&str]); 11] = [
        ("ucx-1.20.1", &[ucx]),
        ("case_10 mpich-4.1", &["mpi::case_10@mpich-4.1"]),
        ("case_10 ucx-1.20", &["mpi::case_10@openmpi-5.0.10+ucx-1.20.1"]),
        ("MPI_Allreduce", &[crash, hang]),
        ("virtual", &[ucx]),
        ("virt", &[ucx]),
        ("mpi::skipped_collective/default", &[hang]),
        ("mpi::skipped_collective", &[hang, "mpi::skipped_collective/barrier@mpich-4.1"]),
        ("leak", &[crash, "mpi::repeated@mpich-4.3", FAR]),
        ("fragments mpich", &[]),
        (FAR, &[FAR]),
    ];
    for (words, expected) in searches {
        browser.fill("input", words);
        assert_eq!(found(&mut browser), expected, "{words}");
    }
    assert_quiet(&browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_plus_in_an_address_can_be_part_of_a_toolchain() {
    let (mut browser, _folder) = matrix::open(Screen::Desktop, "?words=case_10+openmpi-5.0.10+ucx-1.20.1");
    assert_eq!(found(&mut browser), ["mpi::case_10@openmpi-5.0.10+ucx-1.20.1"]);
}

#[test]
#[ignore = "needs Chromium"]
fn what_is_hidden_is_named_and_one_tap_away() {
    let (mut browser, _folder) = matrix::open(Screen::Phone, "");
    let skips = ["hccl::late_rank@system", "hccl::port_in_use@system"];
    assert_eq!(browser.texts("#count, #show-hidden"), ["526 of 528", "Show 2 skipped"]);
    browser.fill("input", "hccl::");
    assert_eq!(found(&mut browser), skips);
    assert_eq!(browser.texts("#count, #show-hidden"), ["2 of 528, all skipped"]);
    assert_eq!(browser.texts("#skip-reasons li"), ["2 skipped: as made up"]);

    browser.click(".tally a[href*=skip]");
    assert_eq!(found(&mut browser), skips);
    assert_eq!(browser.eval("[filter.words.value, location.search]"), json!(["", "?show=skip"]));
    assert!(browser.is_in_view(&matrix::link_to(skips[0])));

    browser.fill("input", "fragments");
    assert_eq!(found(&mut browser), NONE);
    assert_eq!(browser.texts("#count, #show-hidden"), ["Nothing matches", "Show 1 that the menus hide"]);
    browser.click("#show-hidden");
    assert_eq!(found(&mut browser), ["ucx::fragments@ucx-1.20.1"]);
    assert_quiet(&browser);
}
