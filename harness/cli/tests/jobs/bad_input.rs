//! A wrong call gets one message that names the cause, and exit status 2.

use rstest::rstest;

use crate::support::*;

#[rstest]
#[case("run mpi::short_recieve", r#"did you mean "mpi::short_receive"?"#)]
#[case("run --exact short_receive", r#"did you mean "mpi::short_receive"?"#)]
#[case("list asymetric_malloc", r#"did you mean "asymmetric_malloc"?"#)]
#[case("run --toolchain mpihc-5.0.2", r#"did you mean "mpich-5.0.2"?"#)]
#[case("run --evidence hardwear", r#"did you mean "hardware"?"#)]
#[case("run --require namespace", r#"did you mean "namespaces"?"#)]
#[case("run --namespaces net", "namespaces is auto, off, or a list")]
#[case("run --nodes 0", "nodes is a number from 1")]
#[case("run --nodes 3 --hosts a,b", "the list of hosts has only 2")]
#[case("run --hosts a:4", r#""a:4" names no host"#)]
#[case("run --virtual-hosts 2 --nodes 2", "go with neither nodes nor hosts")]
#[case("run --virtual-hosts 1000", "1 to 32 virtual hosts")]
#[case("exec -n 1 --fault cut=1MiB -- true", "at least 2 ranks on 2 virtual hosts")]
#[case(
    "exec -n 2 --toolchain mpich-5.0.2 --nodes 2 -- true",
    "list them with --hosts, or use --launcher srun"
)]
#[case("exec -n 2 --toolchain mpich-5.0.2 --nodes 2 --launcher direct -- true", "on this machine only")]
#[case("run --offline --toolchain mpich-4.0.99 mpi::short_receive", "offline")]
#[case("exec -n 2 --fault call=MPI_Alreduce,skip -- true", r#"did you mean "MPI_Allreduce"?"#)]
#[case("exec -n 2 --fault call=MPI_Send,cuont=1 -- true", r#"did you mean "count"?"#)]
#[case(
    "exec -n 2 --fault rank=2,call=MPI_Send,skip -- true",
    "rank 2 is out of range: the job has ranks 0 to 1"
)]
#[case("exec -n 2 --fault call=MPI_Send,grow=1MiB -- true", "allocates no device memory")]
#[case("exec -n 2 --fault call=cuMemAlloc,move -- true", "needs a device")]
#[case("exec -n 2 --fault call=MPI_Comm_dup,skip -- true", "use what it never got")]
#[case("exec -n 2 --fault port=99999 -- true", "a port is 1 to 65535")]
#[case("exec -n 0 -- true", "there must be 1 to 4096 ranks")]
#[case("exec -n 2 -- ./missing", r#"there is no program "./missing""#)]
#[case("exec -n 2 --toolchain mpich-5.0.2 -- no-such-program", r#"there is no program "no-such-program""#)]
#[case("exec -n 2 --toolchain mpich-5.0.2 -- ./notes.txt", "is not executable")]
#[case("exec -n 2 --toolchain mpich-5.0.2 --launcher mpirn -- true", r#"there is no launcher "mpirn""#)]
#[case("exec -n 2 --toolchain mpich-5.0.2 --out notes.txt -- true", "notes.txt")]
fn is_refused(#[case] line: &str, #[case] message: &str) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    std::fs::write(sandbox.path("notes.txt"), "").unwrap();
    let ran = sandbox.rankle(line);
    assert!(ran.stderr().contains(message), "{}", ran.stderr());
    assert_eq!((ran.status(), ran.stderr().lines().count(), ran.stdout().as_str()), (2, 1, ""));
}

#[test]
fn a_program_that_does_not_compile_shows_the_compilers_words() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("broken.c"), "int main() { return missing; }").unwrap();
    let ran = sandbox.rankle(&format!("exec -n 1 --toolchain {MPICH} -- broken.c"));
    assert_eq!(ran.status(), 2);
    assert!(
        ran.stderr().contains("does not compile") && ran.stderr().contains("missing"),
        "{}",
        ran.stderr()
    );
}
