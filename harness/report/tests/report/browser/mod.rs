//! The page in a real browser. `ci/check-report` runs these.

mod filter;
mod layout;
mod links;
mod matrix;
mod nights;

use std::path::{Path, PathBuf};

use rankle_report::{Report, Runs, html};
use serde_json::{Value, json};

use crate::chromium::{Chromium, Screen};
use crate::formats::{HOSTILE, hostile_runs};
use crate::synthetic::{many_results, store};

const NONE: [&str; 0] = [];

fn save(folder: &Path, name: &str, page: &str) -> PathBuf {
    std::fs::write(folder.join(name), page).unwrap();
    folder.join(name)
}

fn hostile_page(folder: &Path) -> String {
    let (runs, baseline) = hostile_runs(folder);
    html::render(&Report::new(&runs, Some(&baseline)))
}

#[track_caller]
fn assert_quiet(browser: &Chromium) {
    assert_eq!(browser.events("Network.requestWillBeSent").len(), 1, "only the page itself is loaded");
    for trouble in ["Log.entryAdded", "Runtime.exceptionThrown"] {
        assert_eq!(browser.events(trouble), [] as [&Value; 0]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_text_stays_text() {
    let (folder, mut browser) = (tempfile::tempdir().unwrap(), Chromium::start());
    let page = hostile_page(folder.path());
    browser.open(&save(folder.path(), "page.html", &page), "");
    browser.click("a.entry[href^='#evil']");
    let shown = HOSTILE.replace('\u{202e}', "U+202E");
    assert_eq!(browser.texts(".panel h2"), [format!("evil::{shown}/{shown}")]);
    assert_eq!(browser.texts(".command"), [&*shown]);
    assert_eq!(browser.texts("mark[data-why=forbidden]"), [&*format!("ESC[2JNUL{shown}"); 2]);
    assert_eq!(
        browser.eval("[window.hit, document.images.length, document.scripts.length]"),
        json!([null, 0, 1])
    );
    assert_eq!(browser.eval("[...document.links].filter((it) => it.protocol !== 'file:').length"), 0);
    assert_quiet(&browser);
    browser.screenshot("hostile");

    // If markup ever got through, the policy would still stop it.
    let broken = page.replacen("<main>", "<main><script>window.hit=1</script>", 1);
    browser.open(&save(folder.path(), "broken.html", &broken), "");
    assert_eq!(browser.eval("[window.hit, document.scripts.length]"), json!([null, 2]));
}

#[test]
#[ignore = "needs Chromium"]
fn the_evidence_is_reached_by_key_and_by_link() {
    let (folder, mut browser) = (tempfile::tempdir().unwrap(), Chromium::start());
    let page = hostile_page(folder.path());
    browser.open(&save(folder.path(), "page.html", &page), "");
    assert_eq!(browser.texts("h2"), ["Results are missing", "2 regressions", "All results"]);
    assert_eq!(browser.texts("#count"), ["4 of 5"]);

    let focused = "document.activeElement.hash ?? document.activeElement.id";
    ["/", "m", "p", "i", ":"].iter().for_each(|key| browser.press(key));
    assert_eq!(browser.texts(".cell"), ["✓pass clean", "✓pass reported", "◆known leak ▲ worse"]);
    let (first, leak) = ("#mpi::a@mpich-5.0.2", "#mpi::leaks@mpich-5.0.2");
    let steps = [
        ("Enter", first),
        ("ArrowRight", "#mpi::a@openmpi-5.0.11"),
        ("ArrowDown", leak),
        ("Enter", &leak[1..]),
        ("Escape", leak),
        ("ArrowUp", first),
    ];
    for (key, expected) in steps {
        browser.press(key);
        assert_eq!(browser.eval(focused), expected, "after {key}");
    }
    assert_eq!(browser.texts(".panel"), NONE);
    assert_eq!(browser.eval("location.search"), "?words=mpi%3A");
    assert_quiet(&browser);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.eval(background);
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    browser.open(&save(folder.path(), "sent.html", &page), &format!("?show=known{leak}"));
    assert_ne!(browser.eval(background), light);
    assert_eq!(browser.texts(".cell"), ["◆known leak ▲ worse"]);
    assert_eq!(
        browser.texts(".legend li"),
        ["this run 1.0 MiB → 1.0 MiB (+44 KiB)", "control 1 MiB throughout"]
    );
    let rises = "[...document.querySelectorAll('.shown polyline')].map((it) => it.getBBox().height > 100)";
    assert_eq!(browser.eval(rises), json!([false, true]));
    browser.screenshot("dark");

    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.open(&save(folder.path(), "plain.html", &page), leak);
    browser.call("Emulation.setScriptExecutionDisabled", json!({"value": false}));
    assert_eq!((browser.texts(".panel h2"), browser.texts("#filter")), (vec!["mpi::leaks".into()], vec![]));
    browser.use_screen(Screen::Phone);
    assert_eq!(
        browser.eval("[innerWidth, document.querySelector(':target').scrollWidth]"),
        json!([390, 390])
    );
    browser.screenshot("phone-without-scripts");
}

#[test]
#[ignore = "needs Chromium"]
fn five_thousand_results_can_be_filtered() {
    let (folder, mut browser) = (tempfile::tempdir().unwrap(), Chromium::start());
    let [runs, baseline] = [("now", 900), ("before", 300)].map(|(name, per_round)| {
        Runs::load(&[store(&folder.path().join(name), many_results(5000, per_round))]).unwrap()
    });
    browser.open(&save(folder.path(), "page.html", &html::render(&Report::new(&runs, Some(&baseline)))), "");
    assert_eq!(browser.texts("h1, #count"), ["Failed: 100 leaks that grew", "5000 of 5000"]);
    browser.screenshot("large");
    let timed = |action: &str| {
        format!(
            "{{ const start = performance.now(); {action}; document.body.offsetHeight; return performance.now() - start }}"
        )
    };
    let filter = "filter.words.value = 'leak mpich-4.10'; filter.dispatchEvent(new Event('input'))";
    let load = browser.eval("performance.getEntriesByType('navigation')[0].duration");
    let open = browser.eval(&timed("document.querySelector('a.entry').click()"));
    let filter = browser.eval(&timed(filter));
    println!("milliseconds: {load} to load, {open} to open a cell, {filter} to filter");
    assert_eq!(browser.texts(".cell"), ["◆known leak ▲ grew"; 50]);
    assert_quiet(&browser);
}
