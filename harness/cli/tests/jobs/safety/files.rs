//! The user's files, which rankle neither replaces nor hides.

use std::os::unix::fs::symlink;

use rankle::Outcome;
use rstest::rstest;

use super::*;

#[rstest]
fn only_a_file_of_its_own_kind_is_replaced(
    #[values("report o --html", "report o --junit", "report o --markdown", "bundle o -o")] line: &str,
) {
    let sandbox = Sandbox::new();
    let record = sandbox.rankle(&exec_line("-- true")).result().record.unwrap().join("record.json");
    write(&sandbox.path("mine"), "# Failed: my notes\n\n`make`: 3 errors.\n", 0o644);
    symlink("mine", sandbox.path("link")).and_then(|()| symlink("absent", sandbox.path("dangling"))).unwrap();
    let other_kind = if line.contains("html") { "--junit" } else { "--html" };
    assert_eq!(sandbox.rankle(&format!("report o {other_kind} other")).status(), 0);
    for file in ["mine", "link", "dangling", "other", record.to_str().unwrap()] {
        let before = fs::read(sandbox.path(file)).ok();
        assert_refused(&sandbox.rankle(&format!("{line} '{file}'")), "already exists");
        assert_eq!(fs::read(sandbox.path(file)).ok(), before);
    }

    write(&sandbox.path("empty"), "", 0o644);
    symlink("ours", sandbox.path("to_ours")).unwrap();
    for file in ["ours", "ours", "to_ours", "empty"] {
        assert_eq!(sandbox.rankle(&format!("{line} {file}")).status(), 0);
        assert_eq!(read(sandbox.path(file)), read(sandbox.path("ours")));
    }
    assert!(sandbox.path("to_ours").is_symlink());
}

#[rstest]
fn a_run_keeps_the_users_files_in_its_folder(#[values(false, true)] through_link: bool) {
    let sandbox = Sandbox::new();
    let names = ["o/report.html", "o/unfinished.txt", "rankle-results/latest", "p/results.jsonl"];
    for (number, name) in names.iter().enumerate() {
        write(&sandbox.path(name), "MINE", 0o644);
        if through_link {
            let target = sandbox.path(&number.to_string());
            fs::rename(sandbox.path(name), &target)
                .and_then(|()| symlink(target, sandbox.path(name)))
                .unwrap();
        }
    }
    let run = |options: &str| {
        sandbox.rankle(&format!("run --exact mpi::short_receive --toolchain {MPICH} {options}"))
    };
    assert!(run("--out o").stdout().contains("o/report_2.html"));
    assert_eq!(run("").status(), 0);
    assert_refused(&run("--out p"), "it holds something else");
    names.iter().for_each(|name| assert_eq!(read(sandbox.path(name)), "MINE"));
    assert!(!read(sandbox.path("o/report_2.html")).contains("MINE"));
}

#[rstest]
#[case::arguments("rankle exec $JOB -- cp /dev/shm/in /dev/shm/out")]
#[case::a_link("ln -s /dev/shm data; rankle exec $JOB -- cp data/in data/out")]
#[case::the_working_folder("cd /dev/shm; rankle exec $JOB -- sh -c 'cp in out'")]
#[case::a_variable("DATA=/dev/shm rankle exec $JOB -- sh -c 'cp $DATA/in $DATA/out'")]
#[case::its_source("echo 'cp /dev/shm/in /dev/shm/out' >copy.sh; rankle exec $JOB -- sh copy.sh")]
#[case::output_alone("rankle exec $JOB -- sh -c 'echo data >/dev/shm/out'")]
#[case::while_it_is_watched("! rankle exec $JOB --watch shm -- cp /dev/shm/in /dev/shm/out")]
#[case::a_bare_name("rankle exec $JOB -- sh -c 'cd /dev/shm && cp in out'")]
#[case::a_link_that_its_source_names("ln -s /dev/shm data; rankle exec $JOB -- sh -c 'cp data/in data/out'")]
#[case::its_temporary_folder("TMPDIR=/dev/shm rankle exec $JOB -- sh -c 'cp $TMPDIR/in $TMPDIR/out'")]
fn a_program_finds_its_files_in_shared_memory_and_keeps_its_output(#[case] script: &str) {
    let sandbox = Sandbox::new();
    let script = format!(
        "echo data >/dev/shm/in; JOB=\"-n 1 --toolchain $MPICH --launcher direct\"; {script} >&2 && cat /dev/shm/out"
    );
    let ran = Ran::of(&mut sandbox.shell_apart(&script));
    assert_eq!(ran.stdout(), "data\n", "{}", ran.stderr());
}

#[rstest]
fn or_it_is_refused_with_that_reason(#[values("--fault shm=1MiB", "--virtual-hosts 2")] option: &str) {
    let script =
        format!("echo data >/dev/shm/in; rankle exec -n 2 --toolchain $MPICH {option} -- cat /dev/shm/in");
    assert_refused(&Ran::of(&mut Sandbox::new().shell_apart(&script)), "if it is to reach \"/dev/shm/in\"");
}

#[rstest]
#[case::a_hang("--patience 1s", "deadlock")]
#[case::while_it_is_watched("--watch shm --sample-on MPI_Barrier", "segfault")]
fn a_file_that_is_named_like_a_segment_is_kept(#[case] options: &str, #[case] behaviour: &str) {
    let sandbox = Sandbox::new();
    fs::copy(
        sandbox.exec(MPICH, "-- @behaves.c segfault").record.unwrap().join("program"),
        sandbox.path("app"),
    )
    .unwrap();
    let script = format!(
        "echo rows >/dev/shm/mpich_shm_mine; rankle exec -n 2 --toolchain $MPICH {options} -- \
            sh -c 'exec 7>>$0 8>>/dev/shm/mpich_rows.csv; exec ./app {behaviour}' /dev/shm/mpich_shm_mine >&2; ls /dev/shm"
    );
    let ran = Ran::of(&mut sandbox.shell_apart(&script));
    assert_eq!(ran.stdout(), "mpich_rows.csv\nmpich_shm_mine\n", "{}", ran.stderr());
}

#[test]
fn output_in_the_jobs_temporary_folder_is_kept() {
    let result = Sandbox::new().rankle(&exec_line("-- sh -c 'echo result >$TMPDIR/final.csv'")).result();
    assert!(result.warnings[0].contains("left \"final.csv\" there"), "{result}");
    assert_eq!(read(result.record.unwrap().join("tmp/final.csv")), "result\n");
}

#[test]
fn output_is_kept_when_time_runs_out() {
    let result = Sandbox::new()
        .rankle(&exec_line("--timeout 3s -- sh -c 'cd /dev; echo result >shm/left; sleep 100'"))
        .result();
    assert_eq!(read(result.record.unwrap().join("shm/left")), "result\n");
}

#[rstest]
fn results_are_added_to_nothing_else(
    #[values("\nMINE\n", "{\n  \"a\": 1\n}", "{\"schema\":\"mine\"}\n")] text: &str,
) {
    let sandbox = Sandbox::new();
    write(&sandbox.path("o/results.jsonl"), text, 0o644);
    assert_refused(&sandbox.rankle(&exec_line("-- true")), "it holds something else");
    assert_eq!(read(sandbox.path("o/results.jsonl")), text);
}

#[test]
fn output_under_a_name_that_could_not_be_foreseen_is_kept_in_the_record() {
    let result = Sandbox::new().rankle(&exec_line("-- @shm_file.c fopen")).result();
    assert_outcome(&result, Outcome::Clean, "");
    assert!(result.warnings[0].contains("left /dev/shm/left"), "{result}");
    assert_eq!(read(result.record.unwrap().join("shm/left")), "result");
}
