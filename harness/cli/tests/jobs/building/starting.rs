//! Jobs that the sandbox, the toolchain's name or a lack of memory must not spoil, and jobs that are repeated.

use rstest::rstest;

use super::*;

#[rstest]
fn a_rank_can_spawn_with_only_loopback(#[values(OPENMPI, "openmpi-4.1.6", MPICH)] toolchain: &str) {
    assert_eq!(printed(&Sandbox::new().exec(toolchain, "-- @building/spawns.c"), 0), "met\nmet");
}

#[rstest]
#[case("--env OMPI_MCA_btl=self,tcp")]
#[case("--env OMPI_MCA_btl_tcp_if_exclude=lo")]
fn open_mpi_takes_the_users_settings_of_tcp(#[case] options: &str) {
    let line = format!("--env OMPI_MCA_pml=ob1 {options} -- @allreduce.c");
    assert_outcome(&Sandbox::new().exec(OPENMPI, &line), Outcome::Clean, "");
}

fn prefix_of(toolchain: &str) -> std::path::PathBuf {
    match rankle_toolchain::locate(toolchain, &rankle::Config::load().unwrap()).unwrap() {
        rankle_toolchain::Located::Ready(mut found) => found.roots.remove(0),
        other => panic!("{toolchain} is {other:?}"),
    }
}

#[rstest]
#[case(OPENMPI, "./mine")]
#[case(MPICH, "mine")]
fn a_folder_is_a_toolchain(#[case] toolchain: &str, #[case] name: &str) {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(prefix_of(toolchain), sandbox.path("mine")).unwrap();
    let result = sandbox.exec(name, "--save cases/it.toml -- @building/threads.c");
    assert_eq!(printed(&result, 0), "3 threads");
    assert!(result.packages.iter().any(|it| format!("{}-{}", it.name, it.version) == toolchain), "{result}");
    assert_eq!(printed(&result_of(&sandbox, "cd cases && rankle replay --json it.toml"), 0), "3 threads");
}

#[test]
fn a_folder_in_the_settings_is_found_from_below() {
    let prepare = "mkdir -p deps/env/bin below && printf '[run]\\ntoolchains = [\"deps/env\"]' >rankle.toml";
    let result =
        result_of(&Sandbox::new(), &format!("{prepare} && cd below && rankle exec -n 1 --json -- echo hi"));
    assert!(printed(&result, 0) == "hi" && result.toolchain.ends_with("/deps/env"), "{result}");
}

#[test]
fn a_folder_that_is_not_there_is_refused() {
    assert_refused(&Sandbox::new().rankle("exec -n 1 --toolchain ./nowhere -- true"), "is not a folder");
}

#[test]
fn a_bundle_cannot_choose_a_folder() {
    let sandbox = Sandbox::new();
    // A bundle hides the sender's own folders, and one with a hidden name could not be found anyway.
    let record = sandbox.exec("/usr", "-- true").record.unwrap();
    let script = format!("rankle bundle {record:?} -o it.tgz >/dev/null && rankle replay it.tgz");
    assert_refused(&Ran::of(&mut sandbox.shell(&script)), "it ran on the folder");
}

#[test]
fn repeating_gives_a_rate() {
    let sandbox = Sandbox::new();
    // Only the second run crashes.
    let program = "sh -c 'echo >>runs; [ $(wc -l <runs) != 2 ] || kill -SEGV $$'";
    let ran =
        sandbox.rankle(&format!("exec -n 1 --toolchain {MPICH} --launcher direct --repeat 3 -- {program}"));
    let text = ran.stdout();
    assert_eq!((ran.status(), text.lines().last()), (1, Some("crash in 1 of 3 runs, clean in 2")), "{text}");
    assert!(text.contains("SIGSEGV"), "{text}");

    let ran = sandbox
        .rankle(&format!("exec -n 1 --toolchain {MPICH} --launcher direct --repeat 2 --json -- {program}"));
    assert_eq!((ran.status(), Vec::from_iter(ran.results().iter().map(|it| it.repeat))), (0, vec![0, 1]));
}

#[test]
fn a_workload_that_cannot_allocate_proves_nothing() {
    let sandbox = Sandbox::new();
    let small = "format = 1\nname = 'mine::large'\nworkload = { kind = 'point_to_point', count = 1 }";
    std::fs::write(sandbox.path("small.toml"), small).unwrap();
    std::fs::write(sandbox.path("large.toml"), small.replace("count = 1", "count = 2000000000")).unwrap();
    // The first run builds the workload, which the limit would hinder.
    let replay = "rankle replay --json --toolchain mpich-4.2.1";
    let script = format!("{replay} small.toml >/dev/null && ulimit -v 4000000 && {replay} large.toml");
    assert_outcome(&result_of(&sandbox, &script), None, "rankle's own workload cannot allocate");
}
