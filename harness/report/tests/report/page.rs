//! What the page says, as far as that needs no browser.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use rankle::prelude::*;
use rankle_report::{Report, Runs, html};
use rstest::rstest;

use crate::synthetic::{self, Doings, result, store};

/// The size of `page` without its style and script.
pub fn content_size(page: &str) -> usize {
    page.rfind("<script").unwrap() - page.find("<body>").unwrap()
}

fn page_of(folder: &Path) -> String {
    html::render(&Report::new(&Runs::load(&[folder]).unwrap(), None))
}

fn page_of_job(case: Case, doings: impl Fn(u32) -> Doings) -> String {
    let folder = tempfile::tempdir().unwrap();
    let case = case.no_control("it is made up");
    let record = synthetic::write_record(&folder.path().join("a/b"), &case, "site", doings);
    page_of(&store(folder.path(), [synthetic::judge(&record, None)]))
}

#[rstest]
#[case::a_night("2026-12-29T011700Z/ucx", "2026-12-29T011700Z", "2026-12-29 01:17 UTC")]
#[case::a_part_of_a_night("2026-12-29T011700Z/ucx", "2026-12-29T011700Z/ucx", "2026-12-29 01:17 UTC")]
#[case::a_run("20261229T205957Z-2751", "20261229T205957Z-2751", "2026-12-29 20:59 UTC")]
#[case::behind_a_link("20261229T205957Z-2751", "latest", "2026-12-29 20:59 UTC")]
#[case::another_name("out", "out", "2001-09-09 01:46 UTC")]
#[case::a_folder_of_runs("out/ucx", "out", "2001-09-09 01:46 UTC")]
#[case::no_real_date("20261399T205957Z-1", "20261399T205957Z-1", "2001-09-09 01:46 UTC")]
fn the_header_has_the_date_of_the_run(#[case] run: &str, #[case] named: &str, #[case] date: &str) {
    let folder = tempfile::tempdir().unwrap();
    let run = store(&folder.path().join(run), [result("mpi::a site pass clean")]);
    let modified = UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    File::open(run.join("results.jsonl")).unwrap().set_modified(modified).unwrap();
    std::os::unix::fs::symlink(&run, folder.path().join("latest")).unwrap();
    assert!(page_of(&folder.path().join(named)).contains(&format!(">{date}</time>")));
}

#[test]
fn without_a_baseline_the_header_says_that_nothing_was_compared() {
    let folder = tempfile::tempdir().unwrap();
    let runs = Runs::load(&[store(folder.path(), [result("mpi::a site pass clean")])]).unwrap();
    let signs = |baseline| {
        let page = html::render(&Report::new(&runs, baseline));
        (page.contains("Nothing was compared"), page.contains("<header class=\"passed\">"))
    };
    assert_eq!([signs(None), signs(Some(&runs))], [(true, false), (false, true)]);
}

#[rstest]
#[case(5000, false)]
#[case(65536, true)]
fn the_plot_is_of_the_rank_that_the_reason_names(#[case] other_leak: u64, #[case] is_pointed_out: bool) {
    let case = synthetic::case("mpi::a", 2).watch([Resource::Heap]);
    let page = page_of_job(case, |rank| Doings::leaking(if rank == 0 { 4096 } else { other_leak }));
    assert!(
        page.contains(": heap of rank 0 grew by 4 KiB") && page.contains("<figcaption><b>heap of rank 0<")
    );
    assert_eq!(page.contains("The largest leak is on rank 1"), is_pointed_out);
}

#[test]
fn a_pattern_is_spelled_out_and_kept() {
    let case = synthetic::case("mpi::a", 2).expect(Expect::from(Outcome::Clean).no_log(r"bind\(\).*<b>"));
    let page = page_of_job(case, |_| Doings::clean());
    assert!(page.contains(r#"no log line <code class="pattern">bind()<var>anything</var>&lt;b&gt;</code>"#));
    assert!(page.contains(r"<code>clean, no log line /bind\(\).*&lt;b&gt;/</code>"));
}

#[test]
fn a_control_character_in_a_log_is_shown_by_its_name() {
    let page =
        page_of_job(synthetic::case("mpi::a", 2), |_| Doings { log: "end\0\n".into(), ..Doings::clean() });
    assert!(page.contains(r#"end<abbr title="The unprintable character U+0000">NUL</abbr>"#));
}

#[test]
fn pages_of_this_release_and_of_earlier_ones_are_recognised() {
    let earlier = "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\">\
        <title>Passed: nothing changed · rankle</title><style>:root {";
    assert!(html::is_report(earlier));
    assert!(html::is_report(&page_of_job(synthetic::case("mpi::a", 2), |_| Doings::clean())));
    assert!(!html::is_report(&earlier.replace("rankle", "mine")));
}
