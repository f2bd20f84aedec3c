//! The page of a night, and that of a history.

use rankle_report::html;
use rstest::rstest;
use serde_json::json;

use super::{assert_quiet, save};
use crate::chromium::{Chromium, Screen};
use crate::site::Site;

/// 40 nights on 8 releases, of which the last has a leak that doubles and a defect that comes more often.
fn site() -> Site {
    let mut site = Site::new();
    for night in 0..40 {
        let toolchain = format!("openmpi-5.0.10+ucx-1.{}.0", 14 + night / 5);
        let (leak, shown) = if night < 35 { (1000 + night, 1 + night % 3) } else { (2048, 18) };
        site.night(&[
            format!("mpi::communicator_loop {toolchain} known leak heap:{leak} seconds={}", 2 + night % 3),
            format!("{shown}*mpi::graph_loop {toolchain} known hang"),
            format!("{}*mpi::graph_loop {toolchain} pass clean", 20 - shown),
            format!("mpi::short_receive {toolchain} pass reported"),
        ]);
    }
    site
}

#[rstest]
#[ignore = "needs Chromium"]
fn an_open_regression_leads_to_its_plots(
    #[values("night", "history")] kind: &str,
    #[values(false, true)] is_phone: bool,
) {
    let (site, mut browser) = (site(), Chromium::start());
    let page =
        if kind == "night" { site.with_report(html::render) } else { html::render_history(&site.history()) };
    if is_phone {
        browser.use_screen(Screen::Phone);
    }
    let name = format!("{kind}-{}", if is_phone { "phone" } else { "desktop" });
    browser.open(&save(site.folder.path(), "page.html", &page), "");
    browser.eval("document.querySelectorAll('.releases').forEach((it) => { it.open = true })");
    let age = "Since 036 (5 nights). Last good on 035, then toolchain openmpi-5.0.10+ucx-1.20.0 → openmpi-5.0.10+ucx-1.21.0.";
    assert_eq!(browser.texts(".age"), [age; 2]);
    let releases = if kind == "night" { ".releases thead th" } else { ".grid thead th + th" };
    assert_eq!(browser.eval(&format!("document.querySelectorAll('{releases}').length")), 8);
    let width = "[innerWidth, document.documentElement.scrollWidth]";
    assert!(!is_phone || browser.eval(width) == json!([390, 390]));
    browser.screenshot(&name);

    browser.click("a.entry[href*='communicator_loop']");
    let captions =
        ["Nights 35 known, 5 red", "Leak of heap 1000 B → 2 KiB a round", "Duration 2.0 s → 2.0 s for a job"];
    assert_eq!(browser.texts("figcaption"), captions);
    assert!(
        browser.texts(".command")[0]
            .starts_with("rankle bisect mpi::communicator_loop --package ucx --from 1.20.0")
    );
    assert_eq!(browser.eval("document.querySelector('.shown polyline').getBBox().height"), 36);
    assert!(!is_phone || browser.eval("document.querySelector('.shown').scrollWidth") == 390);
    browser.screenshot(&format!("{name}-panel"));
    browser.press("Escape");
    browser.click("a.entry[href*='graph_loop']");
    assert!(browser.texts("figcaption").contains(&"Rate 8% → 90% of the runs show a defect".into()));
    assert_quiet(&browser);
}
