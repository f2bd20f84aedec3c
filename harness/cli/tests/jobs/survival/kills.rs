//! What a killed run leaves is gone by the next one. `lifetime` has the ranks themselves.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use rankle::Outcome;
use rstest::rstest;

use super::*;
use crate::lifetime::{eventually, send};

#[test]
fn the_next_run_removes_the_folders_of_a_killed_one_and_no_others() {
    let (sandbox, temporary) = (Sandbox::new(), short_folder());
    let command = |rank: &str| {
        let mut command = sandbox.command(&format!("exec -n 1 --toolchain {MPICH} -- sh -c '{rank}'"));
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
    let strangers = temporary.path().join("rankle-AbC123");
    fs::create_dir(&strangers).unwrap();
    killed.kill().and_then(|()| killed.wait()).unwrap();

    assert!(command("true").status().unwrap().success());
    let exist = [&abandoned, &in_use, &strangers].map(|folder| folder.exists());
    send("TERM", &living);
    living.wait().unwrap();
    assert_eq!(exist, [false, true, true]);
    assert_eq!(entries(temporary.path()), [strangers]);
}

#[rstest]
#[case::by_its_verdict(
    "rankle exec -n 2 $options --patience 1s --expect hang -- \"$FIXTURES/behaves.c\" deadlock"
)]
#[case::with_the_harness(
    r#""$RANKLE" exec -n 2 $options -- "$FIXTURES/behaves.c" work_forever &
    until find /dev/shm -name '*segment*.1' | grep -q .; do kill -0 $! || exit 98; sleep 0.05; done
    kill -KILL $!; wait; rankle exec -n 1 $options -- true"#
)]
fn ranks_that_are_killed_leave_nothing_in_the_machines_shared_memory(#[case] script: &str) {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(OPENMPI);
    let script = format!(
        "ip link set lo up; options=\"--toolchain $OPENMPI --namespaces off\"\n{{ {script}; }} >&2 && ls -A /dev/shm"
    );
    let ran = Ran::of(&mut sandbox.shell_apart(&script));
    assert_eq!((ran.status(), ran.stdout().as_str()), (0, ""), "{}", ran.stderr());
}

#[test]
fn a_port_and_its_lock_go_together_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    // The warden is held up, as by a busy machine, so that the port is still taken when the harness has gone.
    let script = r#"ip link set lo up; umask 077; lock=/tmp/rankle-port-28931.lock; rm -f $lock
        options="-n 1 --toolchain $MPICH --namespaces off --launcher direct"
        "$RANKLE" exec $options --fault port=28931 -- sh -c 'touch up; exec sleep 1000' &
        until [ -e up ]; do kill -0 $! || exit 98; sleep 0.02; done
        warden=$(grep -ls "^PPid:.$!\$" /proc/[0-9]*/status | cut -d/ -f3)
        kill -STOP $warden; kill -KILL $!; wait
        flock -n $lock true || echo held
        kill -CONT $warden
        flock -w 100 $lock stat -c %a $lock; rm $lock
        rankle exec $options --out next -- "$FIXTURES/binds.c" 28931 >&2; cat next/*/*/rank-0/stdout.log"#;
    let ran = Ran::of(&mut sandbox.shell_apart(script));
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

    let mut next = sandbox.command(&format!("exec -n 1 --json --toolchain {MPICH} -- true"));
    assert_outcome(&Ran::of(next.env("TMPDIR", temporary.path())).result(), Outcome::Clean, "");
    assert_eq!(entries(temporary.path()), [] as [PathBuf; 0]);
}
