//! What the reader needs stays on the screen, whatever its size.

use rstest::rstest;
use serde_json::json;

use super::matrix::{self, FAR, link_to};
use super::{NONE, assert_quiet};
use crate::chromium::Screen;

#[test]
#[ignore = "needs Chromium"]
fn a_panel_fits_a_phone() {
    let (mut browser, _folder) = matrix::open(Screen::Phone, "#results");
    browser.screenshot("phone-grid");
    assert_eq!(browser.texts(".heads small"), ["13 toolchains ↔"]);
    browser.click(&link_to(FAR));
    browser.screenshot("phone-panel");
    let widths =
        "[innerWidth, document.documentElement.scrollWidth, document.querySelector('.shown').scrollWidth]";
    assert_eq!(browser.eval(widths), json!([390, 390, 390]));
    browser.eval("document.querySelector('.shown button').scrollIntoView()");
    for part in [".shown button", ".shown .command", ".shown .close"] {
        assert!(browser.is_in_view(part), "{part}");
    }
    browser.click(".shown .close");
    browser.wait_for("location.hash === '#results'");
    assert_eq!(browser.texts(".panel"), NONE);
    assert!(browser.is_in_view(&link_to(FAR)));
    assert_quiet(&browser);
}

#[test]
#[ignore = "needs Chromium"]
fn names_and_heads_stay_when_the_grid_is_swiped() {
    let (mut browser, _folder) = matrix::open(Screen::Phone, "");
    let name = "tr[data-case='mpi::case_35'] th";
    browser.eval(&format!("document.querySelector({}).scrollIntoView({{block: 'center'}})", json!(name)));
    browser.swipe_left((370.0, 360.0), 300);
    browser.wait_for(
        "{ const [heads, rows] = document.querySelector('.suite:not([hidden])').children;
           return rows.scrollLeft > 200 && heads.scrollLeft === rows.scrollLeft }",
    );
    browser.screenshot("phone-swiped");
    assert!(browser.is_in_view(name));
    let at = |y: u32| format!("document.elementFromPoint(260, {y})");
    let toolchain = browser.eval(&format!("{}.closest('td').firstChild.hash.split('@')[1]", at(360)));
    assert_eq!(browser.eval(&format!("{}.closest('.heads > div').textContent", at(10))), toolchain);
}

#[rstest]
#[ignore = "needs Chromium"]
fn an_open_cell_stays_beside_its_panel(#[values(Screen::Laptop, Screen::Desktop)] screen: Screen) {
    let (mut browser, _folder) = matrix::open(screen, "");
    for anchor in [FAR, "mpi::case_30@mpich-4.5"] {
        browser.click(&link_to(anchor));
        assert!(browser.is_in_view(&link_to(anchor)) && browser.is_in_view(".shown .close"), "{anchor}");
    }
    browser.screenshot(&format!("{screen:?}-panel").to_lowercase());
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[rstest]
#[ignore = "needs Chromium"]
fn the_focus_stays_in_view(#[values(Screen::Narrow, Screen::Laptop)] screen: Screen) {
    let (mut browser, _folder) = matrix::open(screen, "?words=mpi::#mpi::case_30@mpich-4.5");
    let mut stops = 0;
    for _ in 0..25 {
        browser.press("Tab");
        // After the last link, the focus is with the browser's own controls.
        if browser.eval("document.querySelector(':focus') !== null") == true {
            assert!(browser.is_in_view(":focus"), "{}", browser.eval("document.activeElement.outerHTML"));
            stops += 1;
        }
    }
    assert!(stops > 0);

    browser.eval("document.querySelector('.shown').focus()");
    browser.press("/");
    assert!(browser.is_in_view("input:focus"));
    browser.press("Escape");
    assert_eq!(browser.texts(".panel"), NONE);
    assert_eq!(browser.eval("[filter.words.value, location.search]"), json!(["mpi::", "?words=mpi::"]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_arrow_keys_never_lead_under_the_names_or_the_heads() {
    let (mut browser, _folder) = matrix::open(Screen::Laptop, "#mpi::case_49@openmpi-5.0.11");
    browser.press("Escape");
    for key in ["ArrowLeft"; 12].into_iter().chain(["ArrowUp"; 39]) {
        browser.press(key);
        assert!(browser.is_in_view(".cell:focus"), "{}", browser.eval("document.activeElement.hash"));
    }
    assert_eq!(browser.eval("document.activeElement.hash"), "#mpi::case_10@mpich-4.1");
}
