//! A library of the user's own as a stack, from a `stack.toml`.

use std::fs;

use rankle::{CaseResult, Outcome, Record, Verdict};
use rstest::rstest;

use crate::support::*;

const SETTINGS: &str = "[run]\nstacks = ['stack.toml']";

/// A project whose library is in `out/lib`, and has its version in `out/RELEASE`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = r#"set -e
        cp "$FIXTURES"/user_stack/* .
        mkdir -p out/lib rankle-cases
        cc -shared -fPIC -Wl,-soname,libmylib.so.1 mylib.c -o out/lib/libmylib.so.1
        ln -s libmylib.so.1 out/lib/libmylib.so
        echo 1.2.3 >out/RELEASE
        cc app.c -o plain -Lout/lib -lmylib
        cc app.c -o with-run-path -Lout/lib -lmylib '-Wl,-rpath,$ORIGIN/out/lib'"#;
    assert_eq!(Ran::of(&mut sandbox.shell(script)).status(), 0);
    sandbox
}

/// Adds the case `mylib::connect`, with these further `keys`.
fn add_case(sandbox: &Sandbox, keys: &str) {
    let workload = "{ kind = 'program', path = '../app.c', cflags = '-L../out/lib -lmylib' }";
    let text =
        format!("format = 1\nname = 'mylib::connect'\nworkload = {workload}\nwithout_mpi = true\n{keys}");
    fs::write(sandbox.path("rankle-cases/connect.toml"), text).unwrap();
}

fn version(result: &CaseResult) -> Option<String> {
    result.packages.iter().find(|package| package.name == "mylib").map(|it| it.version.to_string())
}

#[rstest]
#[case::by_flags("--cflags '-Lout/lib -lmylib' -- app.c")]
#[case::by_a_variable("--env LD_LIBRARY_PATH=out/lib -- ./plain")]
#[case::by_a_run_path("-- ./with-run-path")]
fn its_version_and_its_errors_are_known_and_travel_in_a_bundle(#[case] program: &str) {
    let (sender, receiver) = (project(), Sandbox::new());
    let line = format!(
        "exec -n 2 --json --toolchain {MPICH} --launcher direct --stack stack.toml --expect reported {program}"
    );
    let result = Ran::of(sender.command(&line).env("MYLIB_PEER", "nobody")).result();
    assert_outcome(&result, Outcome::Reported, "mylib cannot reach nobody");
    assert_eq!(version(&result).as_deref(), Some("1.2.3"));
    let record = result.record.unwrap();
    assert_eq!(Record::load(&record).unwrap().env["MYLIB_PEER"], "nobody");

    let packed = Ran::of(sender.command("bundle").arg(record).arg("-o").arg(receiver.path("bundle.tar.gz")));
    assert_eq!(packed.status(), 0, "{}", packed.stderr());
    fs::remove_dir_all(sender.path("")).unwrap();
    let again = receiver.rankle("replay --json bundle.tar.gz").result();
    assert_outcome(&again, Outcome::Reported, "mylib cannot reach nobody");
    assert_eq!(version(&again).as_deref(), Some("1.2.3"));
}

#[rstest]
#[case::in_the_case_file("stacks = ['../stack.toml']", "", "")]
#[case::inline("stacks = [{ name = 'mylib', version = '1.2', error_lines = ['cannot reach'] }]", "", "")]
#[case::in_the_settings("", SETTINGS, "")]
#[case::as_an_option("", "", "--stack stack.toml")]
fn a_defect_is_known_by_its_version(#[case] key: &str, #[case] settings: &str, #[case] option: &str) {
    let sandbox = project();
    let keys = "env.MYLIB_PEER = 'nobody'
        only_on = [{ packages.mylib = '1..' }]
        expect.outcomes = ['clean']
        known = [{ source = 'seen', when.packages.mylib = '1.2', expect.outcomes = ['reported'] }]";
    add_case(&sandbox, &format!("{key}\n{keys}"));
    fs::write(sandbox.path("rankle.toml"), settings).unwrap();
    let result = sandbox.rankle(&format!("run --json --toolchain system {option} mylib::")).result();
    assert_eq!(result.verdict, Verdict::Known, "{result}");
}

#[test]
fn another_version_is_skipped_and_a_missing_library_can_be_required() {
    let sandbox = project();
    fs::write(sandbox.path("rankle.toml"), SETTINGS).unwrap();
    add_case(&sandbox, "only_on = [{ packages.mylib = '2..' }]");
    let run = |options: &str| {
        let result = sandbox.rankle(&format!("run --json --toolchain system {options} mylib::")).result();
        format!("{}: {}", result.verdict, result.reason)
    };
    assert_eq!(run("--require mylib"), "skip: it is only for mylib 2..");
    fs::remove_dir_all(sandbox.path("out/lib")).unwrap();
    assert_eq!(run(""), "skip: MyLib (libmylib.so) was not found: run make");
    assert_eq!(
        run("--require mylib"),
        "fail: it is required, but MyLib (libmylib.so) was not found: run make"
    );
    assert_refused(&sandbox.rankle("run --require mylb mylib::"), "did you mean \"mylib\"?");
}

#[test]
fn a_stack_of_a_case_can_be_required_too() {
    let sandbox = project();
    add_case(
        &sandbox,
        "stacks = [{ name = 'mylib', libraries = ['libgone'] }]\nonly_on = [{ packages.mylib = '..' }]",
    );
    let result = sandbox.rankle("run --json --toolchain system --require mylib mylib::").result();
    assert_eq!(result.verdict, Verdict::Fail);
    let start = "it is required, but it is only for mylib, and no version of mylib was found";
    assert!(result.reason.starts_with(start), "{result}");
}

#[test]
fn a_version_that_is_not_found_gets_a_warning() {
    let sandbox = project();
    fs::remove_file(sandbox.path("out/RELEASE")).unwrap();
    let result = sandbox.exec(MPICH, "--launcher direct --stack . -- ./with-run-path");
    assert_eq!(version(&result), None);
    assert!(
        result.warnings.iter().any(|it| it.contains("version_from of mylib gives no version")),
        "{result}"
    );
}

#[test]
fn a_file_with_only_calls_serves_a_case_that_does_not_name_it() {
    let sandbox = project();
    fs::write(sandbox.path("stack.toml"), "calls = ['my_connect() -> status']").unwrap();
    fs::write(sandbox.path("rankle.toml"), SETTINGS).unwrap();
    add_case(&sandbox, "faults = ['rank=1,call=my_connect,fail=5']\nexpect.outcomes = ['clean']");
    let result = sandbox.rankle("run --json --toolchain system mylib::").result();
    assert_outcome(&result, Outcome::Clean, "rank 1 exited with 1 because of the fault");
    // The catalogue's workloads never load the library, which is no mistake.
    let result =
        sandbox.rankle(&format!("run --json --toolchain {MPICH} --exact mpi::invalid_root")).result();
    assert!(result.verdict.is_ok(), "{result}");
}

#[test]
fn the_doctor_and_the_matrix_know_it() {
    let sandbox = project();
    add_case(&sandbox, "");
    let mut doctor = sandbox.command("doctor --json --stack stack.toml");
    let checks =
        Ran::of(doctor.env("LD_LIBRARY_PATH", sandbox.path("out/lib")).env("MYLIB_PEERS", "1")).stdout();
    assert!(
        checks.contains("mylib 1.2.3 (user)") && checks.contains("the nearest is MYLIB_PEER"),
        "{checks}"
    );

    fs::write(sandbox.path("rankle.toml"), SETTINGS).unwrap();
    let lines = sandbox.rankle("nightly --dry-run mylib::").stdout();
    assert_eq!(Vec::from_iter(lines.split_whitespace()).join(" "), "mpich-5.0.2 1 case system 1 case");
}
