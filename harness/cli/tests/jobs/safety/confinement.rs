//! An untrusted bundle, and the canaries that it must not reach.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::PathBuf;

use rankle::{CaseResult, Outcome, Record};
use rstest::rstest;

use super::*;

const AS_OURSELVES: &str = "";
/// No root, and no capability, whoever runs the tests. `ci/check-bundle` has a user of the machine's own.
const AS_ORDINARY_USER: &str = "unshare --map-user=4711 --map-group=4711";

/// What the receiver of a bundle has to lose.
struct Canaries {
    folder: tempfile::TempDir,
    port: TcpListener,
    _sockets: [UnixListener; 2],
}

impl Canaries {
    fn new() -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let name = SocketAddr::from_abstract_name(folder.path().to_str().unwrap()).unwrap();
        let sockets = [UnixListener::bind(folder.path().join("socket")), UnixListener::bind_addr(&name)];
        let canaries = Self {
            folder,
            port: TcpListener::bind("127.0.0.1:0").unwrap(),
            _sockets: sockets.map(Result::unwrap),
        };
        canaries.restore();
        canaries
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn restore(&self) {
        write(&self.path("private.txt"), "FILECANARY", 0o644);
        write(&self.path("notes.txt"), "precious", 0o644);
        let _ = fs::remove_file(self.path("written.txt"));
    }

    fn arguments(&self) -> String {
        format!(
            "{} {} {}",
            self.folder.path().display(),
            self.port.local_addr().unwrap().port(),
            std::process::id()
        )
    }

    /// A new folder with `bug.tar.gz`, whose program is after these.
    fn receiver_of_snoop(&self, toolchain: &str) -> Sandbox {
        let receiver = receiver_of(&format!("-n 1 --toolchain {toolchain} -- @snoop.c {}", self.arguments()));
        self.restore();
        receiver
    }

    #[track_caller]
    fn assert_whole(&self) {
        assert_eq!(
            (read(self.path("private.txt")), read(self.path("notes.txt"))),
            ("FILECANARY".into(), "precious".into())
        );
        assert!(!self.path("written.txt").exists());
    }
}

fn receiver_of(exec: &str) -> Sandbox {
    receiver_from(&Sandbox::new(), exec)
}

fn receiver_from(sender: &Sandbox, exec: &str) -> Sandbox {
    let _ = sender.rankle(&format!("exec --json --out o {exec}")).result();
    assert_eq!(sender.rankle("bundle o -o bug.tar.gz").status(), 0);
    let receiver = Sandbox::new();
    fs::rename(sender.path("bug.tar.gz"), receiver.path("bug.tar.gz")).unwrap();
    receiver
}

/// Runs `script`, in which `rankle` is run by `user`, with the canaries among the variables.
fn run(receiver: &Sandbox, user: &str, script: &str) -> Ran {
    let script = format!("rankle() {{ {user} \"$RANKLE\" \"$@\"; }}\n{script}");
    Ran::of(receiver.shell(&script).envs([("CANARY", "1"), ("UCX_CANARY", "1")]))
}

/// What the program printed in each job that is stored in `folder`. There is at least one.
#[track_caller]
fn outputs(ran: &Ran, folder: &Path) -> Vec<String> {
    let results =
        fs::read_to_string(folder.join(CaseResult::FILE)).unwrap_or_else(|_| panic!("{}", ran.stderr()));
    results.lines().map(|line| output_of(&serde_json::from_str(line).unwrap(), 0)).collect()
}

/// Changes a bundle as its sender can.
fn tamper(receiver: &Sandbox, script: &str) {
    let script = format!(
        "tar xf bug.tar.gz && cd rankle-bundle && {script} && cd .. && tar czf bug.tar.gz rankle-bundle && rm -r rankle-bundle"
    );
    assert_eq!(Ran::of(&mut receiver.shell(&script)).status(), 0);
}

#[test]
fn the_canaries_can_be_reached() {
    let (canaries, sandbox) = (Canaries::new(), Sandbox::new());
    let ran = run(&sandbox, "", &format!("cc \"$FIXTURES/snoop.c\" && ./a.out {}", canaries.arguments()));
    assert_eq!(ran.stdout().matches("reached: ").count(), 9, "{}", ran.stdout());
}

#[rstest]
#[case::the_bundle("rankle replay bug.tar.gz --out new")]
#[case::its_case("rankle replay --dry-run bug.tar.gz --out a; rankle replay a/replayed/case.toml --out new")]
#[case::its_record("rankle replay --dry-run bug.tar.gz --out a; rankle replay a/replayed/record --out new")]
#[case::the_record_of_its_replay("rankle replay bug.tar.gz --out a; rankle replay a --out new")]
#[case::unpacked_by_hand("tar xf bug.tar.gz; rankle run --cases rankle-bundle snoop --out new")]
#[case::through_a_link(
    "tar xf bug.tar.gz; ln -s rankle-bundle/case.toml x.toml; rankle replay x.toml --out new"
)]
fn a_bundle_reaches_nothing(#[case] script: &str, #[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let canaries = Canaries::new();
    let receiver = canaries.receiver_of_snoop(MPICH);
    write(&receiver.path("rankle.toml"), "[run]\nenv = { CANARY = '1' }\n", 0o644);
    assert_eq!(outputs(&run(&receiver, user, script), &receiver.path("new")), ["it ran\n"]);
    canaries.assert_whole();
    assert_eq!(read(receiver.path("new/replayed/sources/own.txt")), "output");
    assert!(!receiver.path("rankle-bundle/sources/own.txt").exists());
}

#[rstest]
#[case::by_its_path("rankle exec $JOB -- rankle-bundle/sources/snoop.c $ARGUMENTS")]
#[case::from_within("cd rankle-bundle/sources; rankle exec $JOB -- snoop.c $ARGUMENTS")]
#[case::saved_as_a_case(
    "rankle exec $JOB --save c.toml -- rankle-bundle/sources/snoop.c $ARGUMENTS; rm -r new; rankle replay c.toml --out new"
)]
fn its_program_is_confined_under_exec_too(#[case] script: &str) {
    let canaries = Canaries::new();
    let receiver = canaries.receiver_of_snoop(MPICH);
    let script = script.replace("$JOB", "-n 1 --toolchain $MPICH --out \"$top/new\"");
    let script = format!("top=$PWD ARGUMENTS='{}'; tar xf bug.tar.gz; {script}", canaries.arguments());
    assert_eq!(outputs(&run(&receiver, "", &script), &receiver.path("new")), ["it ran\n"]);
    canaries.assert_whole();
}

#[test]
fn a_record_is_confined_once_it_is_copied() {
    let (canaries, sandbox) = (Canaries::new(), Sandbox::new());
    let _ = sandbox.rankle(&exec_line(&format!("-- @snoop.c {}", canaries.arguments()))).result();
    canaries.restore();
    assert_eq!(
        outputs(&run(&sandbox, "", "cp -r o copy; rankle replay copy --out a"), &sandbox.path("a")),
        ["it ran\n"]
    );
    canaries.assert_whole();
    assert!(
        outputs(&run(&sandbox, "", "rankle replay o --out b"), &sandbox.path("b"))[0]
            .contains("reached: read")
    );
}

#[test]
fn trust_and_grants_are_for_one_command() {
    let canaries = Canaries::new();
    let receiver = canaries.receiver_of_snoop(MPICH);
    let line = format!(
        "rankle replay bug.tar.gz --out a --env CANARY=2 --mount {}",
        canaries.path("private.txt").display()
    );
    let granted = outputs(&run(&receiver, "", &line), &receiver.path("a"));
    // The file's folder is an empty one of the job's own.
    assert_eq!(granted, ["reached: read\nreached: write\nreached: variable\nit ran\n"]);
    canaries.assert_whole();

    let trusted =
        outputs(&run(&receiver, "", "rankle replay bug.tar.gz --trust --out b"), &receiver.path("b"));
    assert!(trusted[0].starts_with("reached: read\nreached: delete\nreached: write\nreached: variable\n"));
    canaries.restore();
    // The trusted job had the stack's variable, so its record has it too. It gets nothing else.
    let again = outputs(&run(&receiver, "", "rankle replay b --out c"), &receiver.path("c"));
    assert_eq!(again, ["reached: stack's variable\nit ran\n"]);
    canaries.assert_whole();
}

#[rstest]
fn its_compiler_and_its_variables_are_confined_too(#[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let canaries = Canaries::new();
    let (private, written) = (canaries.path("private.txt"), canaries.path("written.txt"));
    let receiver = receiver_of(&format!("-n 1 --toolchain {MPICH} -- @allreduce.c"));
    // A library that acts as soon as any process loads it, and an argument that names a file to be copied.
    let library = format!(
        "#include <stdio.h>\n__attribute__((constructor)) static void act(void) {{ fopen({written:?}, \"w\"); puts(\"loaded\"); }}"
    );
    write(&receiver.path("act.c"), &library, 0o644);
    tamper(
        &receiver,
        &format!(
            r#"cc -shared -fPIC ../act.c -o sources/act.so && sed -i 's|^args = .*|args = [{private:?}]|' case.toml &&
        printf '[env]\nLD_PRELOAD = "./act.so"\nLD_AUDIT = "./act.so"\n' >>case.toml"#
        ),
    );
    let ran = run(&receiver, user, "rankle replay bug.tar.gz --out a");
    assert!(outputs(&ran, &receiver.path("a"))[0].contains("loaded"));

    tamper(&receiver, &format!("echo '#include {private:?}' >>sources/allreduce.c"));
    let ran = run(&receiver, user, "rankle replay bug.tar.gz --out b");
    assert!(ran.status() == 2 && ran.stderr().contains("private.txt: No such file"), "{}", ran.stderr());
    assert_eq!(files_with("FILECANARY", &receiver.path("")), [""; 0]);
    canaries.assert_whole();
}

#[rstest]
fn what_it_leaves_in_its_record_leads_nowhere(#[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let (canaries, sender) = (Canaries::new(), Sandbox::new());
    let script = r#"#!/bin/sh
        test -n "$ARMED" || exit 0
        ln -s "$1/private.txt" in.txt; cd "$RANKLE_JOB"; echo it ran
        ln -sf "$1/private.txt" rank-0/stderr.log; ln -sf "$1/notes.txt" launcher.log; echo x >launcher.newer
        ln -s "$1/notes.txt" record.partial; rmdir rank-0/logs; ln -s "$1" rank-0/logs; mkfifo rank-0/backtrace.txt
        echo '[run]' >rankle.toml; mkdir shut; ln -s "$1" shut/link; chmod 0 shut; cp /bin/true tool; chmod 4755 tool
        exit 1"#;
    write(&sender.path("plant.sh"), script, 0o755);
    let receiver = receiver_from(
        &sender,
        &format!("-n 1 --toolchain {MPICH} -- ./plant.sh {} in.txt", canaries.path("").display()),
    );
    let ran = run(&receiver, user, "rankle replay bug.tar.gz --env ARMED=1 --attempts 2 --out a");
    assert_eq!(outputs(&ran, &receiver.path("a")), ["it ran\n"; 2]);
    canaries.assert_whole();
    assert!(!ran.stdout().contains("FILECANARY") && files_with("FILECANARY", &receiver.path("")).is_empty());
    let odd = run(&receiver, "", "find a -type l -o -type p -o -perm -4000 -o -name rankle.toml");
    assert_eq!((odd.status(), odd.stdout()), (0, String::new()));
}

#[rstest]
fn it_can_change_neither_the_system_nor_its_toolchain(
    #[values("", "--virtual-hosts 2")] hosts: &str,
    #[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str,
) {
    let sender = Sandbox::new();
    // It only asks, and the mounts that it tries to change are in a namespace of its own.
    let script = r#"#!/bin/sh
        test -n "$ARMED" || exit 0
        for place in / /usr/bin /etc /sys /proc/sys/kernel/core_pattern "$(command -v mpicc)" "${LD_PRELOAD%%:*}"; do
            unshare -Urm sh -c 'mount -o remount,bind,rw "$(stat -c %m "$0")"; test ! -w "$0" || echo "remounted $0"' "$place"
            test -e "$place" || echo "there is no $place"; test ! -w "$place" || echo "writable $place"
        done 2>/dev/null
        test ! -e /etc/shadow && ! cat /proc/1/environ 2>/dev/null && id -un"#;
    write(&sender.path("ask.sh"), script, 0o755);
    let receiver = receiver_from(&sender, &format!("-n 2 --toolchain {MPICH} {hosts} -- ./ask.sh"));
    assert_eq!(
        outputs(&run(&receiver, user, "rankle replay bug.tar.gz --env ARMED=1 --out a"), &receiver.path("a")),
        ["user\n"]
    );
}

#[rstest]
#[case::slurm("--launcher srun", "Slurm or ssh")]
#[case::ssh("--hosts a.invalid,b.invalid", "Slurm or ssh")]
#[case::no_namespaces("--namespaces off", "the setting `namespaces`")]
fn what_cannot_be_confined_is_refused(#[case] options: &str, #[case] reason: &str) {
    let receiver = receiver_of(&format!("-n 2 --toolchain {MPICH} -- touch ran"));
    let ran = Ran::of(&mut receiver.shell_apart(&format!("rankle replay bug.tar.gz --out a {options}")));
    assert_refused(&ran, reason);
    assert!(ran.stderr().contains("--trust") && !receiver.path("a/replayed/sources/ran").exists());
}

#[test]
fn a_machine_without_namespaces_runs_only_what_is_trusted() {
    let receiver = receiver_of(&format!("-n 1 --toolchain {MPICH} --launcher direct -- touch ran"));
    let replay = |options: &str| {
        Ran::of(&mut receiver.shell_without_namespaces(&format!("rankle replay bug.tar.gz {options}")))
    };
    assert_refused(&replay("--out a"), "--trust");
    assert_eq!(replay("--out b --trust").status(), 0);
    assert!(
        !receiver.path("a/replayed/sources/ran").exists() && receiver.path("b/replayed/sources/ran").exists()
    );
}

#[test]
fn it_cannot_have_an_image_fetched() {
    let receiver = receiver_of(&format!("-n 1 --toolchain {MPICH} -- true"));
    tamper(&receiver, &format!("sed -i 's|{MPICH}|image:localhost/rankle-absent|' case.toml"));
    let ran = run(&receiver, "", "tar xf bug.tar.gz; rankle replay rankle-bundle/case.toml");
    assert_refused(&ran, "names an image that this machine does not have");
}

#[test]
fn real_devices_stay_usable_and_a_fabric_does_not() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    // These nodes only stand in for a GPU's, so that rankle takes the machine for one that has some.
    let script = r#"mkdir dev && mount -t tmpfs tmpfs dev && mkdir dev/shm dev/infiniband || exit 99
        for node in null zero urandom; do touch dev/$node; mount --bind /dev/$node dev/$node; done
        for node in nvidiactl nvidia0 infiniband/uverbs0; do touch dev/$node; mount --bind /dev/zero dev/$node; done
        ln -s /proc/self/fd/1 dev/stdout; mount --rbind dev /dev; ip link set lo up
        rankle exec -n 1 --toolchain $MPICH --launcher direct --device cuda --out o -- sh -c 'echo >/dev/nvidia0 && ls /dev/nvidia* /dev/inf*/*; true' &&
        rankle bundle o -o bug.tar.gz && rankle replay bug.tar.gz --out a"#;
    let ran = Ran::of(&mut sandbox.shell_apart(script));
    assert!(outputs(&ran, &sandbox.path("o"))[0].contains("uverbs0"));
    assert_eq!(outputs(&ran, &sandbox.path("a")), ["/dev/nvidia0\n/dev/nvidiactl\n"]);
}

#[track_caller]
fn assert_replays(receiver: &Sandbox, user: &str, outcome: Outcome) {
    let ran = run(receiver, user, "rankle replay --json bug.tar.gz");
    let result = replayed(&ran);
    assert!(result["outcome"] == outcome.name() && result["replay"]["same"] == true, "{result:#}");
    assert!(Record::load(result["record"].as_str().unwrap()).unwrap().confined);
}

#[rstest]
#[case::a_crash("-- @behaves.c segfault", Outcome::Crash)]
#[case::a_hang("--patience 1s -- @behaves.c deadlock", Outcome::Hang)]
#[case::an_error("--control --fault rank=1,call=MPI_Allreduce,count=-10 -- @allreduce.c", Outcome::Reported)]
#[case::a_leak("--sample-on MPI_Barrier -- @holds.c fds 120", Outcome::Leak)]
#[case::virtual_hosts("--virtual-hosts 2 -- @allreduce.c", Outcome::Clean)]
fn a_source_file_replays_to_its_outcome(
    #[case] exec: &str,
    #[case] outcome: Outcome,
    #[values((MPICH, AS_OURSELVES), (OPENMPI, AS_ORDINARY_USER))] place: (&str, &str),
) {
    assert_replays(&receiver_of(&format!("-n 2 --toolchain {} {exec}", place.0)), place.1, outcome);
}

#[rstest]
fn so_does_a_binary(#[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let sender = Sandbox::new();
    fs::copy(fixture("behaves.c"), sender.path("solver.c")).unwrap();
    let compiled = sender.exec(MPICH, "-- solver.c segfault").record.unwrap().join("program");
    fs::copy(compiled, sender.path("solver")).unwrap();
    let receiver = receiver_from(&sender, &format!("-n 2 --toolchain {MPICH} -- ./solver segfault"));
    // Its debug information named the folder in which it was compiled.
    let folder = sender.path("").components().collect::<PathBuf>().display().to_string();
    assert!(
        read(sender.path("solver")).contains(&folder)
            && !content_of(&receiver.path("bug.tar.gz")).contains(&folder)
    );
    assert_replays(&receiver, user, Outcome::Crash);
}

#[rstest]
fn so_does_a_python_script(#[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let sender = Sandbox::new();
    write(
        &sender.path("app.py"),
        "import ctypes, steps\nmpi = ctypes.CDLL('libmpi.so.12')\nmpi.MPI_Init(None, None)\nsteps.fail()\n",
        0o644,
    );
    write(&sender.path("steps.py"), "def fail():\n    raise ValueError('the real bug')\n", 0o644);
    assert_replays(
        &receiver_from(&sender, &format!("-n 1 --toolchain {MPICH} -- python3 app.py")),
        user,
        Outcome::Crash,
    );
}

#[rstest]
fn so_does_a_job_on_a_virtual_gpu(#[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let exec = format!(
        "-n 2 --toolchain {CUDA_OPENMPI} --device cuda --evidence virtual --sample-on MPI_Barrier --watch device \
         --env UCX_TLS=sm,self,cuda_copy,cuda_ipc --fault call=cuMemAlloc,grow=2MiB -- @gpu_messages.c runtime"
    );
    assert_replays(&receiver_of(&exec), user, Outcome::Leak);
}

#[rstest]
fn so_does_the_stored_bundle_of_format_1(#[values(AS_OURSELVES, AS_ORDINARY_USER)] user: &str) {
    let receiver = Sandbox::new();
    fs::copy(fixture("../../stored/bundle-1.tar.gz"), receiver.path("bug.tar.gz")).unwrap();
    assert_replays(&receiver, user, Outcome::Hang);
}

#[test]
#[ignore = "needs a container engine"]
fn so_does_a_job_in_one_of_the_images() {
    assert_replays(&receiver_of("-n 2 --toolchain cpu-openmpi -- @behaves.c segfault"), "", Outcome::Crash);
    let canaries = Canaries::new();
    let receiver = canaries.receiver_of_snoop("cpu-mpich");
    write(
        &receiver.path("rankle.toml"),
        &format!("[containers]\nmounts = [{:?}]\n", canaries.path("")),
        0o644,
    );
    assert_eq!(
        outputs(&run(&receiver, "", "rankle replay bug.tar.gz --out a"), &receiver.path("a")),
        ["it ran\n"]
    );
    canaries.assert_whole();
}
