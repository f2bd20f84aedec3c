//! Each format, with text that tries to be more than text.

use std::path::Path;

use rankle::prelude::*;
use rankle_report::{Report, Runs, html, junit, markdown, terminal};
use serde_json::json;

use crate::page::content_size;
use crate::synthetic::{self, Doings, result, store};

pub const HOSTILE: &str = "</pre></script><img src=x onerror=\"window.hit=1\">'`|]]>&amp;\u{202e}\u{ffff}";

/// A night and its baseline. Each name, reason and log of one case is hostile, and one leaks beside its control.
pub fn hostile_runs(folder: &Path) -> (Runs, Runs) {
    let (night, name) = (folder.join("night"), format!("evil::{HOSTILE}"));
    let case = synthetic::case(&name, 2).variant(HOSTILE).about(HOSTILE).no_control(HOSTILE);
    let case = case.expect(Expect::from(Outcome::Clean).log_on(0, "wanted").no_log("onerror"));
    let doings = |_| Doings { log: format!("wanted\nplain\n\x1b[2J\0{HOSTILE}\n"), ..Doings::clean() };
    let record = synthetic::write_record(&night.join("site/evil/a"), &case, HOSTILE, doings);
    let mut evil = synthetic::judge(&record, None);
    evil.reason += &format!("\x1b[2J\n\n# {HOSTILE}");
    evil.source = Some(format!("javascript:window.hit=1 {HOSTILE}"));
    (evil.rerun, evil.diagnosis) = (Some(HOSTILE.into()), Some(HOSTILE.into()));
    evil.ranks[0].backtrace.push(HOSTILE.into());

    let case = synthetic::case("mpi::leaks", 2).watch([Resource::Heap]).control(Twin::default());
    let case = case.known(any_stack(), Outcome::Leak, "as made up");
    let [record, control] = [("site/leaks/a", 4096), ("site/controls/a", 0)].map(|(path, per_round)| {
        synthetic::write_record(&night.join(path), &case, "mpich-5.0.2", |_| Doings::leaking(per_round))
    });
    store(&night.join("site"), [&evil, &synthetic::judge(&record, Some(&control))]);
    let plain =
        ["mpi::a mpich-5.0.2 pass clean", "mpi::a openmpi-5.0.11 pass reported", "mpi::b mpich-5.0.2 skip"];
    store(&night.join("site"), plain.map(result));
    std::fs::create_dir(night.join("<b>")).unwrap();
    std::fs::write(night.join("<b>/broken.txt"), HOSTILE).unwrap();

    let mut before = result("evil::a site pass clean");
    (before["case"], before["variant"], before["toolchain"]) = (json!(name), json!(HOSTILE), json!(HOSTILE));
    let before = [before, result("mpi::leaks mpich-4.3.2 pass clean")].into_iter().chain(plain.map(result));
    let baseline = store(&folder.join("baseline"), before);
    (Runs::load(&[night]).unwrap(), Runs::load(&[baseline]).unwrap())
}

fn rendered(render: impl Fn(&Report) -> String) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (runs, baseline) = hostile_runs(folder.path());
    let text = render(&Report::new(&runs, Some(&baseline)));
    assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{text}");
    text
}

#[test]
fn the_terminal_gets_no_control_characters() {
    let text = rendered(terminal::render);
    assert!(
        text.starts_with("FAILED: 1 broken toolchain, 2 regressions\n") && text.contains(r"\u{1b}[2J"),
        "{text}"
    );
}

#[test]
fn markdown_has_foreign_text_only_in_code_spans() {
    let text = rendered(markdown::render);
    for line in text.lines().filter(|line| line.contains("<img")) {
        // The hostile text has one backtick, so its spans have two.
        assert!(line.split("``").step_by(2).all(|outside| !outside.contains("<img")), "{line}");
    }
    assert!(text.contains("`pass (clean) → known (leak)`, `toolchain mpich-4.3.2 → mpich-5.0.2`"), "{text}");
    let bars =
        Vec::from_iter(text.lines().filter(|it| it.starts_with('|')).map(|it| it.matches('|').count()));
    assert_eq!(bars, [7; 5], "{text}");
}

#[test]
fn junit_has_each_reason() {
    let text = rendered(|report| junit::render(report).unwrap());
    assert!(!text.contains('\u{ffff}'));
    let report = quick_junit::Report::deserialize_from_str(&text).unwrap();
    assert_eq!((report.tests, report.failures, report.errors, report.skipped), (6, 2, 1, 1));
    assert!(text.contains(r#"<skipped message="as made up""#), "{text}");
    assert!(text.contains("mpich-4.3.2 → mpich-5.0.2): heap of rank 0 grew by 4 KiB a round"), "{text}");
}

#[test]
fn the_page_marks_a_line_only_on_the_rank_where_it_counts() {
    let page = rendered(html::render);
    assert_eq!(page.matches(r#"<mark data-why="expected">wanted<"#).count(), 1);
    assert_eq!(page.matches(r#"<mark data-why="forbidden">"#).count(), 2);
    assert!(page.contains(">plain</div>") && !page.contains("<img"));
}

#[test]
fn of_a_long_log_the_ends_and_the_matching_lines_are_shown() {
    let folder = tempfile::tempdir().unwrap();
    let case = synthetic::case("mpi::a", 2)
        .no_control("none")
        .expect(Expect::from(Outcome::Reported).no_log("worst"));
    let line = |number| match number {
        1000..2000 => "UCX ERROR again\n".into(),
        5000 => "the worst\n".into(),
        9999 => "x".repeat(100_000),
        _ => format!("line {number}.\n"),
    };
    let doings = |_| Doings { log: (0..10_000).map(line).collect(), ..Doings::clean() };
    let record = synthetic::write_record(&folder.path().join("a/b"), &case, "site", doings);
    let runs = Runs::load(&[store(folder.path(), [synthetic::judge(&record, None)])]).unwrap();
    let page = html::render(&Report::new(&runs, None));
    for shown in
        ["line 0.", "line 4999.", "forbidden\">the worst", "line 9998.", "1001 lines match", "ranks 0-1"]
    {
        assert!(page.contains(shown), "{shown}");
    }
    assert!(!page.contains("line 3000.") && content_size(&page) < 20_000, "{}", content_size(&page));
}
