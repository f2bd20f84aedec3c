//! A job of 4,096 ranks reads like one of two.

use rankle_report::{Report, Runs, html, terminal};
use rstest::rstest;

use crate::page::content_size;
use crate::synthetic::{judge, store, write_large_job};

#[rstest]
#[case("hang", 4096, "ranks 0-4094 were ended by the harness in MPI_Allreduce", "rank 4095 is in MPI_Recv")]
#[case("crash", 64, "ranks 0-63 died of SIGSEGV", "and 63 more like it")]
#[case("reported", 64, "ranks 0-63 exited with 1", "<mark data-why=\"error\">[node0:7000]")]
#[case("leak", 64, "ranks 0-63 exited with 0", "heap of rank")]
fn like_ranks_are_grouped(
    #[case] ending: &str,
    #[case] ranks: u32,
    #[case] row: &str,
    #[case] on_page: &str,
) {
    let folder = tempfile::tempdir().unwrap();
    let result = judge(&write_large_job(folder.path(), ending, ranks), None);
    assert_eq!(result.outcome.map(rankle::Outcome::name), Some(ending), "{result}");
    let runs = Runs::load(&[store(folder.path(), [result])]).unwrap();
    let report = Report::new(&runs, None);

    let text = terminal::render(&report);
    assert!(Vec::from_iter(text.split_whitespace()).join(" ").contains(row), "{text}");
    assert!(
        text.lines().count() < 30 && text.contains(&format!("ranks 0-{} | rank 0 has", ranks - 1)),
        "{text}"
    );

    let page = html::render(&report);
    let alike = format!("{} ranks, alike but for numbers; this is rank 0", ranks - 1);
    let faulted = format!("<b>rank {}</b> <span class=\"tag\">fault fired here", ranks - 1);
    let group = format!("<dt>{}</dt>", Vec::from_iter(row.split(' ').take(2)).join(" "));
    for shown in [on_page, &alike, &faulted, &group, "node1: ranks 8-15"] {
        assert!(page.contains(shown), "{shown} is not in {page}");
    }
    assert!(content_size(&page) < 12_000, "{}", content_size(&page));
}
