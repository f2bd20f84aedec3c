//! The address and the page agree, after a link and after Back.

use rstest::rstest;
use serde_json::json;

use super::matrix::{self, FAR, link_to};
use super::{NONE, assert_quiet};
use crate::chromium::Screen;

#[rstest]
#[ignore = "needs Chromium"]
fn back_leads_to_the_earlier_filter(#[values(Screen::Phone, Screen::Desktop)] screen: Screen) {
    let (mut browser, _folder) = matrix::open(screen, "");
    let state = "[location.search + location.hash, filter.words.value, count.value]";
    browser.fill("input", "case_10");
    let (first, place) = (browser.eval(state), browser.eval("navigation.currentEntry.index"));
    assert_eq!(first, json!(["?words=case_10", "case_10", "13 of 528"]));
    for toolchain in ["mpich-4.1", "mpich-4.2"] {
        browser.click(&link_to(&format!("mpi::case_10@{toolchain}")));
        browser.click(".shown .close");
        browser.wait_for("location.hash === ''");
        assert_eq!(
            browser.eval("navigation.currentEntry.index"),
            place,
            "closing adds nothing to the history"
        );
    }
    browser.fill("input", "hang");
    assert_eq!(browser.eval(state), json!(["?words=hang", "hang", "2 of 528"]));

    browser.back();
    assert_eq!(browser.eval(state), json!(["?words=case_10#mpi::case_10@mpich-4.2", "case_10", "13 of 528"]));
    assert_eq!(browser.texts(".panel h2"), ["mpi::case_10"]);
    browser.back();
    assert_eq!(browser.eval(state), first);
    assert_eq!(browser.texts(".panel"), NONE);
    browser.back();
    assert_eq!(browser.eval(state), json!(["", "", "526 of 528"]));
}

#[rstest]
#[case::plain("", FAR, FAR)]
#[case::encoded("", "mpi%3A%3Awindow_loop_with_a_long_name%2Ftwo_hosts%40openmpi-5.0.11", FAR)]
#[case::with_its_variant("", "mpi::case_40/default@mpich-4.9", "mpi::case_40@mpich-4.9")]
#[case::of_a_hidden_skip("", "hccl::late_rank@system", "hccl::late_rank@system")]
#[case::outside_the_filter("?words=mpich", FAR, FAR)]
#[ignore = "needs Chromium"]
fn a_link_opens_a_working_panel_and_shows_its_cell(
    #[case] query: &str,
    #[case] fragment: &str,
    #[case] anchor: &str,
    #[values(Screen::Phone, Screen::Laptop)] screen: Screen,
) {
    let (mut browser, _folder) = matrix::open(screen, &format!("{query}#{fragment}"));
    assert_eq!(browser.eval("document.querySelector('.shown').id"), anchor);
    assert_eq!(browser.is_in_view(&link_to(anchor)), screen != Screen::Phone);
    assert_eq!(browser.texts(".panel button"), Vec::from_iter((anchor == FAR).then_some("Copy")));
    browser.press("Escape");
    assert_eq!(browser.texts(".panel, #not-found"), NONE);
    assert_eq!(browser.eval("[location.hash, navigation.entries().length]"), json!(["", 1]));
    assert!(browser.is_in_view(&format!("{}:focus", link_to(anchor))));
    assert_quiet(&browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_to_a_result_that_is_not_there_says_so() {
    let (mut browser, _folder) = matrix::open(Screen::Phone, "#mpi::case_10@mpich-9");
    assert_eq!(browser.texts("#not-found code"), ["mpi::case_10@mpich-9"]);
    assert!(browser.is_in_view("#not-found"));
    browser.screenshot("phone-not-found");
    browser.click("#not-found a");
    assert_eq!(browser.texts("#not-found, #count"), ["13 of 528"]);

    for (fragment, shown) in [("%3Cb%3E", &["<b>"][..]), ("closed", &[]), ("100%", &["100%"])] {
        browser.eval(&format!("location.hash = '{fragment}'"));
        assert_eq!(browser.texts("#not-found code, #not-found a"), shown);
    }
    assert_quiet(&browser);
}
