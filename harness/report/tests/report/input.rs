//! Folders as they are found: moved, nested, cut off, resumed, or from another release.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rankle::Verdict;
use rankle_report::{Error, Report, Runs, html, terminal};
use rstest::rstest;

use crate::synthetic::{self, Doings, result, store};

/// One line of a result, in the order of keys that rankle writes.
fn line(words: &str) -> String {
    let mut result = result(words);
    let schema = result.as_object_mut().unwrap().remove("schema").unwrap();
    format!("{{\"schema\":{schema},{}", &result.to_string()[1..])
}

/// In `text`, `$A` and `$B` are results that pass, and `$C` is the start of one.
fn load(text: &str) -> Result<Runs, Error> {
    let folder = tempfile::tempdir().unwrap();
    let [a, b] = ["a", "b"].map(|case| line(&format!("mpi::{case} site pass clean")));
    let text = text.replace("$A", &a).replace("$B", &b).replace("$C", &b[..25]);
    fs::write(folder.path().join("results.jsonl"), text).unwrap();
    Runs::load(&[folder.path()])
}

fn text(runs: &Runs) -> String {
    terminal::render(&Report::new(runs, None))
}

#[rstest]
#[case::from_windows("\u{feff}$A\r\n\r\n$B", 2, true, "nothing needs attention")]
#[case::cut_off("$A\n$C", 1, false, "line 2 is cut off")]
#[case::cut_off_by_a_crash("$A\n$C\0\0\0", 1, false, "line 2 is cut off")]
#[case::resumed_after_a_cut("$A\n$C$B\n", 2, true, "line 2 was cut off, and the run went on")]
#[case::resumed_where_a_value_was_due("$A\n{\"schema\":1,\"ranks\":[$B\n", 2, true, "line 2 was cut off")]
#[case::resumed_on_a_new_line("$A\n$C\n$B\n", 2, true, "line 2 was cut off, and the run went on")]
#[case::resumed_where_only_the_line_break_was_lost("$A$B\n", 2, true, "nothing needs attention")]
#[case::resumed_after_a_crash("$A\n$C\0\0\0$B\n", 2, true, "line 2 was cut off, and the run went on")]
#[case::cut_again_after_resuming("$A\n$C$C$B\n", 2, true, "line 2 was cut off, and the run went on")]
#[case::cut_after_one_byte("$A\n{", 1, false, "line 2 is cut off")]
#[case::twice("$A\n$B\n$A\n", 2, true, "1 result more than once, and the last counts")]
#[case::empty("", 0, false, "nothing ran")]
fn a_file_is_read(#[case] file: &str, #[case] results: usize, #[case] passes: bool, #[case] word: &str) {
    let runs = load(file).unwrap();
    assert_eq!((runs.results.len(), Report::new(&runs, None).passes()), (results, passes));
    assert!(text(&runs).contains(word), "{}", text(&runs));
}

#[rstest]
#[case("$A\nrubbish\n$B\n", "line 2: it is not JSON")]
#[case("{\n  \"schema\": 1\n}\n", "line 1: it is not JSON at column 1; each line must hold one")]
#[case("[1]\n", "line 1: it is not a result")]
#[case("{\"schema\":1}\n", "line 1: it is not a result: missing field `case`")]
#[case("$A\n{\"schema\":2,\"name\":[]}\n", "line 2: it has schema 2, and this rankle reads 1")]
#[case(&line("mpi::a site pass clean schema=2"), "line 1: it has schema 2")]
#[case(&line("mpi::a site passed clean"), "passed")]
fn a_file_is_refused(#[case] file: &str, #[case] message: &str) {
    let error = load(file).unwrap_err().to_string();
    assert!(error.contains("results.jsonl") && error.contains(message), "{error}");
}

#[test]
fn unknown_keys_are_passed_over() {
    assert_eq!(load(&line(r#"mpi::a site pass clean later={"key":1}"#)).unwrap().results.len(), 1);
}

#[test]
fn a_failure_that_was_run_again_is_mentioned() {
    let runs = load(&format!("{}\n$A\n", line("mpi::a site fail hang"))).unwrap();
    assert_eq!(Vec::from_iter(runs.results.iter().map(|it| it.verdict)), [Verdict::Pass]);
    assert!(text(&runs).contains("mpi::a on site had the verdict fail before it was run again"));
}

#[test]
fn a_night_has_a_run_for_each_toolchain_and_a_broken_one_comes_first() {
    let folder = tempfile::tempdir().unwrap();
    let night = folder.path().join("artifact/night");
    for toolchain in ["mpich-5.0.2", "openmpi-5.0.11"] {
        store(&night.join(toolchain), [result(&format!("mpi::a {toolchain} pass clean"))]);
    }
    std::os::unix::fs::symlink("mpich-5.0.2", night.join("latest")).unwrap();
    let runs = Runs::load(&[folder.path(), &night.join("mpich-5.0.2/results.jsonl")]).unwrap();
    assert_eq!((runs.results.len(), Report::new(&runs, None).passes()), (2, true));

    fs::create_dir(night.join("ucx-1.22.0")).unwrap();
    fs::write(night.join("ucx-1.22.0/broken.txt"), "the hash differs\n").unwrap();
    let text = text(&Runs::load(&[night]).unwrap());
    assert!(
        text.starts_with("FAILED: 1 broken toolchain\n\nucx-1.22.0 is broken\n  the hash differs\n"),
        "{text}"
    );
}

#[test]
fn a_folder_without_a_run_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(matches!(Runs::load(&[folder.path()]), Err(Error::NoRun(_))));
    assert!(matches!(Runs::load(&[folder.path().join("absent")]), Err(Error::Read(..))));
}

#[test]
fn a_moved_run_shows_its_own_records_and_not_those_that_took_their_place() {
    let folder = tempfile::tempdir().unwrap();
    let (first, moved) = (folder.path().join("tonight"), folder.path().join("last night"));
    let run = |log: &str| {
        let case = synthetic::case("mpi::a", 2).no_control("it is made up");
        let doings = |_| Doings { log: log.into(), ..Doings::clean() };
        store(
            &first,
            [synthetic::judge(&synthetic::write_record(&first.join("a/b"), &case, "site", doings), None)],
        );
    };
    run("the older log");
    fs::rename(&first, &moved).unwrap();
    run("the newer log");
    let page = |folder: &Path| html::render(&Report::new(&Runs::load(&[folder]).unwrap(), None));
    assert!(page(&moved).contains("the older log"));

    fs::remove_dir_all(moved.join("a")).unwrap();
    let page = page(&moved);
    assert!(
        page.contains("1 record is not in")
            && page.contains("cannot be shown")
            && !page.contains("newer log")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Each run writes some results, and then may be killed while it writes one more.
    #[test]
    fn every_whole_result_outlives_any_series_of_kills(
        runs in prop::collection::vec(
            (prop::collection::vec(r#"(\{"schema":|[ -~]|\PC){0,4}"#, 2..4), prop::option::of(any::<Index>()), 0..3_usize),
            1..4,
        ),
    ) {
        let (mut file, mut whole, mut is_cut) = (Vec::new(), Vec::new(), false);
        for (reasons, kill, zeros) in runs {
            let last = reasons.len() - 1;
            for (number, reason) in reasons.into_iter().enumerate() {
                let case = format!("mpi::case_{}", file.len());
                let text = line(&format!("{case} site pass clean"));
                let text = text.replace("\"as made up\"", &serde_json::to_string(&reason).unwrap()) + "\n";
                // Short of one byte, short of all but one, or anywhere.
                let lengths = [text.len() - 1, 1].repeat(50).into_iter().chain(1..text.len());
                let kill = kill.filter(|_| number == last).map(|kill| *kill.get(&Vec::from_iter(lengths)));
                file.extend(&text.as_bytes()[..kill.unwrap_or(text.len())]);
                file.extend(kill.iter().flat_map(|_| vec![0; zeros]));
                is_cut = kill.is_some_and(|length| length < text.len() - 1);
                whole.extend((!is_cut).then_some((case, reason)));
            }
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("results.jsonl"), file).unwrap();
        let runs = Runs::load(&[folder.path()]).unwrap();
        let mut read = Vec::from_iter(runs.results.iter().map(|it| (it.case.clone(), it.reason.clone())));
        read.sort();
        whole.sort();
        prop_assert_eq!((read, Report::new(&runs, None).passes()), (whole, !is_cut));
    }
}
