//! The state that `ncclCommGetAsyncError` stores, in a user's program.

use rankle::prelude::*;
use rankle::workload::Program;
use rstest::rstest;

use crate::support::double::Site;

const SOURCE: &str = "nccl/doubles/watchdog.c";

#[rstest]
#[case::done(0, Outcome::Clean, &[])]
#[case::remote_error(6, Outcome::Reported, &["ncclCommGetAsyncError returned ncclRemoteError on rank 0"])]
#[case::in_progress_for_ever(7, Outcome::Hang, &["rank 0 waits in ncclCommGetAsyncError"])]
#[case::timeout(8, Outcome::Reported, &["ncclCommGetAsyncError returned ncclTimeout on rank 0"])]
fn a_state_is_judged(#[case] state: i32, #[case] outcome: Outcome, #[case] wanted: &[&str]) {
    let site = Site::new("double", "1");
    site.compile(SOURCE, "libnccl.so", &["-DLIBRARY"]);
    let mut program = Program::new(format!("{}/tests/{SOURCE}", env!("CARGO_MANIFEST_DIR")));
    program.cflags = vec!["-lnccl".into()];
    let case = Case::new("watchdog", program).ranks(1).env("STATE", state).patience(Duration::from_secs(2));
    let run = site.run(case);
    run.assert(outcome, wanted);
    let errors = run.result.findings.iter().filter(|it| it.kind == Some(FindingKind::ReturnedError));
    assert_eq!(errors.count(), usize::from(outcome == Outcome::Reported), "{}", run.result);
}
