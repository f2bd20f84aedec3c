//! Runs at the same time.

use std::collections::BTreeSet;
use std::process::Stdio;

use rankle::{Record, Verdict};
use rstest::rstest;

use super::*;

#[rstest]
#[case::in_one_folder("--out rankle-results/both", 1)]
#[case::in_one_working_folder("", 2)]
fn two_runs_keep_all_their_results(#[case] out: &str, #[case] folders: usize) {
    let sandbox = Sandbox::new();
    let line = format!("run --exact mpi::short_receive --toolchain {MPICH} {out}");
    let runs = [(); 2].map(|()| sandbox.command(&line).stdout(Stdio::null()).spawn().unwrap());
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));

    // `latest` leads to one of them.
    let found = entries(&sandbox.path("rankle-results")).into_iter().map(|it| it.canonicalize().unwrap());
    let found = BTreeSet::from_iter(found);
    let results = Vec::from_iter(found.iter().flat_map(|it| stored_results(&it.join("results.jsonl"))));
    let records = BTreeSet::from_iter(results.iter().flat_map(|result| &result.record));
    assert_eq!((found.len(), results.len(), records.len()), (folders, 2, 2));
    for record in records.into_iter().map(|folder| Record::load(folder).unwrap()) {
        assert_eq!(rankle::judge(&record, record.load_control().unwrap().as_ref()).verdict, Verdict::Pass);
    }
    for page in found.iter().map(|folder| std::fs::read_to_string(folder.join("report.html")).unwrap()) {
        assert_eq!(page.matches("</html>").count(), 1);
    }
}
