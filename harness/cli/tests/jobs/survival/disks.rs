//! A full disk is an error that names it, and never a verdict.

use rankle::Verdict;
use rstest::rstest;

use super::*;

/// Runs `script` with a disk of `size` at `$DISK`, and returns the words that name that disk as full.
fn with_disk(sandbox: &Sandbox, size: &str, script: &str) -> (Ran, String) {
    sandbox.ensure_installed(MPICH);
    let disk = short_folder();
    let script = format!("mount -t tmpfs -o {size} tmpfs $DISK || exit 99\n{script}");
    let ran = Ran::of(sandbox.shell_apart(&script).env("DISK", disk.path()));
    (ran, format!("the disk at {:?} has no room", disk.path().canonicalize().unwrap()))
}

#[rstest]
#[case::results_from_the_start("size=4m", "cat /dev/zero >$DISK/x; exec_ --out $DISK -- true")]
#[case::results_without_inodes("nr_inodes=12", "exec_ --out $DISK -- true")]
#[case::temporary_from_the_start("size=4m", "cat /dev/zero >$DISK/x; TMPDIR=$DISK exec_ -- true")]
#[case::results_by_output("size=3m", "exec_ --out $DISK -- head -c 4000000 /dev/zero")]
#[case::temporary_for_a_while(
    "size=4m",
    "TMPDIR=$DISK exec_ -- sh -c 'cat /dev/zero >$TMPDIR/x; sleep 1; rm -f $TMPDIR/x; exit 1'"
)]
// The rank makes room at once, and the shell around it hides its status.
#[case::results_for_one_event(
    "size=4m",
    "exec_ --out $DISK -- sh -c 'cd $RANKLE_JOB/rank-$RANKLE_RANK; cat /dev/zero >x 2>&-; \"$0\" 2>&-; rm x' \"$PROGRAM\""
)]
#[case::temporary_by_a_virtual_device(
    "size=4m",
    "TMPDIR=$DISK exec_ --device cuda --evidence virtual -- \"$FIXTURES/gpu_fills.c\""
)]
#[case::cache(
    "size=1m",
    "ln -s \"$DOWNLOADS\" $DISK; RANKLE_CACHE=$DISK rankle toolchain install --offline $MPICH"
)]
fn a_full_disk_is_named(#[case] size: &str, #[case] script: &str) {
    let sandbox = Sandbox::new();
    let program = script.contains("$PROGRAM").then(|| sandbox.compiled(MPICH, "-- @allreduce.c"));
    let downloads = rankle::Config::load().unwrap().cache.root().join("downloads");
    let set_up = format!(
        "DOWNLOADS={downloads:?} PROGRAM={:?}\nexec_() {{ rankle exec -n 1 --toolchain $MPICH \"$@\"; }}",
        program.unwrap_or_default()
    );
    let (ran, words) = with_disk(&sandbox, size, &format!("{set_up}\n{script}"));
    assert_refused(&ran, &words);
    assert_eq!(ran.stdout(), "");
}

#[test]
fn a_job_without_its_own_shared_memory_needs_room_in_the_machines() {
    let script =
        "mount -o remount,size=64k /dev/shm; rankle exec -n 1 --toolchain $MPICH --namespaces off -- true";
    assert_refused(&with_disk(&Sandbox::new(), "size=1m", script).0, "the disk at \"/dev/shm\" has no room");
}

#[rstest]
#[case::by_records("size=1600k", "--exact mpi::short_receive --toolchain $MPICH --repeat 100", Verdict::Pass)]
#[case::by_results_alone("size=16k", "cray:: --evidence virtual --repeat 100", Verdict::Skip)]
fn results_from_before_the_disk_filled_are_kept(
    #[case] size: &str,
    #[case] cases: &str,
    #[case] verdict: Verdict,
) {
    let sandbox = Sandbox::new();
    let script = format!(
        "rankle run {cases} --jobs 2 --json --out $DISK >printed.jsonl; status=$?; cp -r $DISK out; exit $status"
    );
    let (ran, words) = with_disk(&sandbox, size, &script);
    assert_refused(&ran, &words);

    let stored = stored_results(&sandbox.path("out/results.jsonl"));
    stored.iter().for_each(|result| assert_eq!(result.verdict, verdict, "{result}"));
    assert_eq!(stored.len(), stored_results(&sandbox.path("printed.jsonl")).len());
    let report = sandbox.rankle("report out");
    assert!(report.status() != 2 && report.stdout().contains(&stored[0].case), "{}", report.stderr());
    let page = std::fs::read_to_string(sandbox.path("out/report.html"));
    assert!(page.ok().is_none_or(|page| page.trim_end().ends_with("</html>")));
}
