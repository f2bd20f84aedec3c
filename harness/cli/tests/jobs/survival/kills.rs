//! What a killed run leaves is gone by the next one. `lifetime` has the ranks themselves.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use rankle::{Outcome, Verdict};
use rstest::rstest;

use super::*;
use crate::lifetime::{eventually, send};

#[test]
fn the_next_run_removes_the_folders_of_a_killed_one_and_no_others() {
    let (sandbox, temporary) = (Sandbox::new(), short_folder());
    let command = |rank: &str| {
        let mut command =
            sandbox.command(&format!("exec -n 1 --toolchain {MPICH} --launcher direct -- sh -c '{rank}'"));
        command.env("TMPDIR", temporary.path()).stdout(Stdio::null());
        command
    };
    let start = |name: &str| {
        let rank = format!("echo $TMPDIR >.{name}; mv .{name} {name}; exec sleep 1000");
        let harness = command(&rank).spawn().unwrap();
        eventually("the rank runs", || sandbox.path(name).exists());
        (harness, PathBuf::from(fs::read_to_string(sandbox.path(name)).unwrap().trim()))
    };
    let ((mut living, in_use), (mut killed, abandoned)) = (start("living"), start("killed"));
    let foreign = temporary.path().join("rankle-AbC123");
    fs::create_dir(&foreign).unwrap();
    killed.kill().and_then(|()| killed.wait()).unwrap();

    assert!(command("true").status().unwrap().success());
    let exist = [&abandoned, &in_use, &foreign].map(|folder| folder.exists());
    send("TERM", &living);
    living.wait().unwrap();
    assert_eq!(exist, [false, true, true]);
    assert_eq!(entries(temporary.path()), [foreign]);
}

#[rstest]
#[case::with_the_harness("$harness")]
#[case::by_the_launcher("$(cat up1)")]
fn ranks_that_are_killed_leave_no_segments_in_the_machines_shared_memory(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[case] victim: &str,
) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(toolchain);
    let script = format!(
        r#"ip link set lo up; touch /dev/shm/mpich_shm_of_another_job
        "$RANKLE" exec -n 2 --toolchain {toolchain} --namespaces off -- "$FIXTURES/lingers.c" >&2 & harness=$!
        until [ -s up0 ] && [ -s up1 ]; do kill -0 $harness || exit 98; sleep 0.05; done
        ls /dev/shm | wc -l; kill -KILL {victim}; wait
        for try in $(seq 600); do [ $(ls /dev/shm | wc -l) -le 1 ] || sleep 0.05; done; ls /dev/shm"#
    );
    let ran = Ran::of(sandbox.shell_apart(&script).env("TMPDIR", short_folder().path()));
    let printed = ran.stdout();
    let (before, after) = printed.split_once('\n').unwrap_or_else(|| panic!("{}", ran.stderr()));
    assert!(before.parse::<u32>().unwrap() > 1);
    assert_eq!(after, "mpich_shm_of_another_job\n");
}

#[test]
fn one_signal_that_is_sent_twice_still_lets_the_run_clean_up() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    // Stopped, it takes both at once.
    let script = r#""$RANKLE" exec -n 1 --toolchain $MPICH -- sh -c 'touch up; exec sleep 1000' &
        until [ -e up ]; do kill -0 $! || exit 98; sleep 0.02; done
        for signal in STOP HUP TERM CONT; do kill -$signal $!; done; wait $!"#;
    let ran = Ran::of(&mut sandbox.shell(script));
    assert_eq!((ran.status(), ran.stderr().as_str()), (1, "interrupted\n"));
}

#[rstest]
#[ignore = "starts and kills 30 runs"]
fn soak_a_signal_at_any_moment_spoils_no_result(
    #[values(MPICH, OPENMPI)] toolchain: &str,
    #[values("auto", "network")] namespaces: &str,
) {
    let (sandbox, temporary) = (Sandbox::new(), short_folder());
    let run =
        format!("run --exact mpi::short_receive --toolchain {toolchain} --namespaces {namespaces} --out out");
    assert_eq!(sandbox.rankle(&run).status(), 0);
    let script = format!(
        r#"for seconds in 0.02 0.05 0.1 0.2 0.3 0.5 0.8 1.1 1.5 2; do for signal in INT TERM KILL; do
            timeout -s $signal $seconds "$RANKLE" {run} --repeat 1000 --json >>printed.jsonl
        done; done
        rankle {run} --json >>printed.jsonl"#
    );
    // Every process of every job inherits the mark.
    let mark = temporary.path().to_str().unwrap();
    let ran = Ran::of(sandbox.shell_apart(&script).env("TMPDIR", mark));
    assert_eq!(ran.status(), 0, "{}", ran.stderr());
    eventually("no process is left", || {
        let mut environments =
            entries("/proc".as_ref()).into_iter().flat_map(|it| fs::read(it.join("environ")));
        !environments.any(|it| String::from_utf8_lossy(&it).contains(mark))
    });

    let stored = stored_results(&sandbox.path("out/results.jsonl"));
    stored.iter().for_each(|result| assert_eq!(result.verdict, Verdict::Pass, "{result}"));
    let printed = stored_results(&sandbox.path("printed.jsonl"));
    assert!(printed.iter().all(|result| stored.iter().any(|it| it.record == result.record)));
    // A kill in the instant between making a folder and claiming it leaves that one, empty.
    let left = entries(temporary.path()).into_iter().flat_map(|folder| entries(&folder));
    assert_eq!(Vec::from_iter(left.filter(|file| !file.ends_with(".claim"))), [] as [PathBuf; 0]);
}

#[test]
fn a_port_and_its_lock_go_together_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    // The job supervisor is held up, as by a busy machine, so that the port is still taken when the harness has gone.
    let script = r#"ip link set lo up; umask 077; lock=/tmp/rankle-port-28931.lock; rm -f $lock
        options="-n 1 --toolchain $MPICH --namespaces off --launcher direct"
        "$RANKLE" exec $options --fault port=28931 -- sh -c 'touch up; exec sleep 1000' &
        until [ -e up ]; do kill -0 $! || exit 98; sleep 0.02; done
        supervisor=$(grep -ls "^PPid:.$!\$" /proc/[0-9]*/status | cut -d/ -f3)
        kill -STOP $supervisor; kill -KILL $!; wait
        flock -n $lock true || echo held
        kill -CONT $supervisor
        flock -w 100 $lock stat -c %a $lock; rm $lock
        rankle exec $options --out next -- "$FIXTURES/binds.c" 28931 >&2; cat next/*/*/rank-0/stdout.log"#;
    let ran = Ran::of(sandbox.shell_apart(script).env("TMPDIR", short_folder().path()));
    assert_eq!(ran.stdout(), "held\n644\nfree\n", "{}", ran.stderr());
}

#[rstest]
fn no_compiler_outlives_the_harness(#[values("TERM", "KILL")] signal: &str) {
    let (sandbox, temporary) = (Sandbox::new(), short_folder());
    assert!(Command::new("mkfifo").arg(sandbox.path("slow.h")).status().unwrap().success());
    fs::write(sandbox.path("slow.c"), "#include \"slow.h\"\n").unwrap();
    let mut command = sandbox.command(&format!("exec -n 1 --toolchain {MPICH} -- slow.c"));
    let mut harness = command.env("TMPDIR", temporary.path()).spawn().unwrap();
    // This returns once the compiler has the other end open.
    let header = File::options().write(true).open(sandbox.path("slow.h")).unwrap();
    send(signal, &harness);
    assert_eq!(harness.wait().unwrap().code(), (signal != "KILL").then_some(1));
    eventually("the compiler is gone", || std::io::Write::write(&mut &header, b" ").is_err());

    let mut next =
        sandbox.command(&format!("exec -n 1 --json --toolchain {MPICH} --launcher direct -- true"));
    assert_outcome(&Ran::of(next.env("TMPDIR", temporary.path())).result(), Outcome::Clean, "");
    assert_eq!(entries(temporary.path()), [] as [PathBuf; 0]);
}
