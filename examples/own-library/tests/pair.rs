//! Tests of libpair. Each launches two ranks of `sums.c`, and a healthy control beside them.

use rankle::prelude::*;
use rankle::workload::Program;
use rstest::rstest;

/// A test starts in its package's folder, which the paths here are relative to.
fn sums(name: &str) -> rankle::Result<Case> {
    let program = Program::new("tests/sums.c").cflags(["-Ipair", "-L", env!("OUT_DIR"), "-lpair"]);
    Ok(Case::new(format!("pair::{name}"), program).with_stack(Stack::load("stack.toml")?).without_mpi())
}

/// Panics with a report of the job unless the case's expectation holds.
fn run(case: &Case) -> rankle::Result<()> {
    Runner::from_env()?.run(case, "system")?.assert_ok();
    Ok(())
}

#[rstest]
fn the_healthy_library_is_clean() -> rankle::Result<()> {
    run(&sums("healthy")?.watch([Resource::Heap, Resource::Fds]).expect(Outcome::Clean))
}

#[rstest]
fn a_short_count_is_reported(#[values(0, 1)] rank: u32) -> rankle::Result<()> {
    let fault = Fault::on_rank(rank).at("pair_allreduce").nth(3).count_by(-10);
    let report = Expect::from(Outcome::Reported).error_on(rank, "PAIR_ERR_COUNT").log("has 246 numbers");
    run(&sums(&format!("short_count_on_{rank}"))?.inject(fault).expect(report))
}

/// Your own tests would expect `Outcome::Clean`. These show what rankle finds in a library that has a defect.
#[rstest]
#[case::leak("leak", Outcome::Leak, Found::growth_of(Resource::Heap).per_round(1.kib(), 2.kib()))]
#[case::hang("deadlock", Outcome::Hang, Found::waiting_in("pair_allreduce"))]
#[case::wrong_data("wrong_sum", Outcome::Corruption, FindingKind::WrongData.into())]
fn a_planted_defect_is_found(
    #[case] defect: &str,
    #[case] outcome: Outcome,
    #[case] found: Found,
) -> rankle::Result<()> {
    let case = sums(defect)?
        .env("PAIR_DEFECT", defect)
        .control(Twin::default().env("PAIR_DEFECT", "none"))
        .patience(Duration::from_secs(2))
        .expect(Expect::from(outcome).found_on(0, found));
    run(&case)
}
