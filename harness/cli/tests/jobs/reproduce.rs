//! Case files, bundles and replays.

use std::fs;
use std::process::Command;

use rankle::{Outcome, Record, Verdict, judge};
use rstest::rstest;
use serde_json::Value;

use crate::support::*;

/// It crashes only with its header, its input file and a stack's variable.
const PROGRAM: &str = r#"#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include "../inc/answer.h"
int main(int argc, char **argv) {
    int read = 0;
    MPI_Init(&argc, &argv);
    fscanf(fopen(argv[1], "r"), "%d", &read);
    puts("``` <b>\033[2J");
    MPI_Barrier(MPI_COMM_WORLD);
    if (read == ANSWER && getenv("MPICH_TRIGGER")) abort();
    return MPI_Finalize();
}
"#;

fn with_program() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in [("src/my prog.c", PROGRAM), ("inc/answer.h", "#define ANSWER 42"), ("in.txt", "42")]
    {
        fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        fs::write(sandbox.path(name), text).unwrap();
    }
    sandbox
}

fn json(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout()).unwrap_or_else(|_| panic!("{}", ran.stderr()))
}

#[test]
fn a_saved_invocation_runs_from_its_folder_wherever_that_is_moved() {
    let (first, second) = (with_program(), Sandbox::new());
    let line = "--save rankle-cases/boom.toml --env MPICH_TRIGGER=1 --expect crash -- 'src/my prog.c' in.txt";
    let result = first.exec(MPICH, line);
    assert_outcome(&result, Outcome::Crash, "SIGABRT");
    assert!(result.rerun.unwrap().contains(&format!("--toolchain {MPICH} --env ")));
    let again = first.rankle(&format!("exec -n 2 --toolchain {MPICH} {line}"));
    assert!(again.status() == 2 && again.stderr().contains("already exists"));

    fs::rename(first.path(""), second.path("moved")).unwrap();
    let ran = Ran(second.command("run --json boom").current_dir(second.path("moved/inc")).output().unwrap());
    let result = ran.result();
    assert_eq!((&*result.case, &*result.toolchain, result.verdict), ("exec::boom", MPICH, Verdict::Pass));
    assert_eq!(second.rankle("replay --json moved/rankle-cases/boom.toml").result().verdict, Verdict::Pass);

    fs::write(second.path("moved/rankle-cases/bad.toml"), "format = 1\nname = \"a::b\"\nrank = 2\n").unwrap();
    let ran = Ran(second.command("list").env("RANKLE_CASES", "moved/rankle-cases").output().unwrap());
    assert!(
        ran.status() == 2 && ran.stderr().contains("bad.toml\": line 3: unknown key"),
        "{}",
        ran.stderr()
    );
}

#[test]
fn a_bundle_holds_what_the_job_needs_and_no_more() {
    let (first, second) = (with_program(), Sandbox::new());
    let mut exec = first.command(&format!("exec -n 2 --json --toolchain {MPICH} -- 'src/my prog.c' in.txt"));
    exec.envs([("MPICH_TRIGGER", "1"), ("UNRELATED", "hush1"), ("NCCL_API_TOKEN", "hush2")]);
    assert_outcome(&Ran(exec.output().unwrap()).result(), Outcome::Crash, "SIGABRT");
    fs::write(first.path("in.txt"), "0").unwrap();

    assert!(first.rankle("bundle rankle-results/latest -o in.txt").stderr().contains("is not a bundle"));
    let bundled = first.rankle("bundle rankle-results/latest -o bug.tar.gz");
    assert!(bundled.stdout().contains("````text\nranks 0-1 | ``` <b>\\u{1b}[2J"), "{}", bundled.stdout());
    fs::rename(first.path("bug.tar.gz"), second.path("bug.tar.gz")).unwrap();
    fs::remove_dir_all(first.path("")).unwrap();
    let content = Command::new("gzip").arg("-dc").arg(second.path("bug.tar.gz")).output().unwrap().stdout;
    let content = String::from_utf8_lossy(&content);
    assert!(content.contains("MPICH_TRIGGER") && !content.contains("hush"));

    let shown = second.rankle("replay --dry-run bug.tar.gz");
    assert!(shown.stderr().contains("sources/src/my prog.c") && shown.stderr().contains("MPICH_TRIGGER=1"));
    assert_eq!((shown.status(), shown.stdout()), (0, String::new()));

    let replayed = json(&second.rankle("replay --json --out new bug.tar.gz"));
    assert_eq!((&replayed["outcome"], &replayed["replay"]["same"]), (&"crash".into(), &true.into()));
    let record = Record::load(second.path("new/replayed/record")).unwrap();
    assert_eq!(judge(&record, None).outcome, Some(Outcome::Crash));
}

#[test]
fn a_saved_case_has_the_shells_settings_and_no_bundle_its_secrets() {
    let sandbox = Sandbox::new();
    let mut exec = sandbox
        .command(&format!("exec -n 1 --toolchain {MPICH} --launcher direct --control --save a.toml -- true"));
    exec.envs([("UCX_TLS", "self"), ("UCX_HOME", "/opt/ucx"), ("NCCL_TOKEN", "hush1")]);
    assert_eq!(Ran(exec.output().unwrap()).status(), 0);
    let mut case = rankle::Case::load(sandbox.path("a.toml")).unwrap();
    assert_eq!(case.env.get("UCX_TLS").map(String::as_str), Some("self"));
    assert!(!case.env.contains_key("UCX_HOME") && !case.env.contains_key("NCCL_TOKEN"));

    case = case.control(rankle::Twin::default().env("A_TOKEN", "hush2"));
    case.env_on(rankle::when::any_stack(), [("B_TOKEN", "hush3")]).save(sandbox.path("b.toml")).unwrap();
    assert_eq!(sandbox.rankle("replay b.toml --out b").status(), 0);
    assert_eq!(sandbox.rankle("bundle b -o b.tar.gz").status(), 0);
    let content = Command::new("gzip").arg("-dc").arg(sandbox.path("b.tar.gz")).output().unwrap().stdout;
    let content = String::from_utf8_lossy(&content);
    assert!(content.contains("the variable B_TOKEN") && !content.contains("hush"));
}

#[test]
fn a_program_that_gives_up_is_not_the_recorded_crash() {
    let sandbox = Sandbox::new();
    let line =
        format!("exec -n 1 --toolchain {MPICH} --out a -- sh -c 'test -z $READY || kill -SEGV $$; exit 1'");
    assert_eq!(Ran(sandbox.command(&line).env("READY", "1").output().unwrap()).status(), 1);
    let said = "It is another crash than the recorded one; the rank's end was signal 11 and is exit status 1";
    let replayed = sandbox.rankle("replay a --out b").stdout();
    assert!(replayed.contains(said), "{replayed}");
}

#[test]
fn a_replay_on_another_toolchain_says_what_differs() {
    let sandbox = Sandbox::new();
    let first = sandbox
        .rankle(&format!("run --json --exact mpi::short_receive_overrun --toolchain {OPENMPI} --out a"));
    assert_eq!(first.result().outcome, Some(Outcome::Corruption));
    let replayed = sandbox.rankle(&format!("replay a --toolchain {MPICH} --out b"));
    let said = "The outcome differs: it was corruption and is reported; mpich was none and is 5.0.2";
    assert!(replayed.stdout().contains(said), "{}{}", replayed.stdout(), replayed.stderr());

    let record = Record::load(sandbox.path("b/replayed/record")).unwrap();
    assert_eq!(judge(&record, record.load_control().unwrap().as_ref()).verdict, Verdict::Known);
}

#[rstest]
#[case("", Some("control = \"second_run\""))]
#[case("--fault env=MODE=odd", None)]
fn a_saved_case_keeps_its_control_and_has_no_empty_table(#[case] fault: &str, #[case] line: Option<&str>) {
    let sandbox = Sandbox::new();
    sandbox
        .exec(MPICH, &format!("--launcher direct --control --save saved.toml {fault} -- true"))
        .assert_ok();
    let text = fs::read_to_string(sandbox.path("saved.toml")).unwrap();
    assert_eq!(text.lines().find(|it| it.contains("control")), line, "{text}");
    let again = sandbox.rankle("run --json --cases saved.toml exec::saved").result();
    assert!(again.control.record.is_some(), "{again}");
}
