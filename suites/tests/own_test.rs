//! A user's own test, as `docs/guides/writing-a-case.md` shows it.

use rankle::prelude::*;
use rankle::workload::Program;
use rstest::rstest;
use serial_test::file_serial;

const PROGRAM: &str = r"
#include <mpi.h>
int main(int argc, char **argv) {
    int data[100] = {0};
    MPI_Init(&argc, &argv);
    MPI_Bcast(data, 100, MPI_INT, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}";

#[rstest]
#[case::shorter(-10)]
#[case::much_shorter(-99)]
// nextest runs each test in a process of its own, where only a file can be the lock.
#[file_serial(device)]
#[ignore = "needs `rankle toolchain install mpich-5.0.2`"]
fn a_short_broadcast_is_reported(#[case] change: i64) -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("broadcast.c");
    std::fs::write(&source, PROGRAM)?;

    let case = Case::new("mine::short_broadcast", Program::new(source))
        .inject(Fault::on_rank(1).at(Call::MpiBcast).count_by(change))
        .expect(Expect::from(Outcome::Reported).log_on(1, "(?i)truncated"));
    Runner::from_env()?.run(&case, "mpich-5.0.2")?.assert_ok();
    Ok(())
}
