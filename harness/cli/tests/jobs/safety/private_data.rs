//! Secrets, private files and names, and the places that they must not reach.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use rankle::{Outcome, Verdict};
use rstest::rstest;

use super::*;
use crate::lifetime::{eventually, send};

/// It keeps what it was given, and also prints it.
const TELLS_ALL: &str = r#"#!/bin/sh
echo "$NCCL_X $DB_URL $OPENAI_KEY $GH_TOKEN $AWS_SECRET_ACCESS_KEY $SITE_PASSWORD $*" | tee got "$RANKLE_JOB/rank-0/logs/own.log"
echo "$OPENAI_KEY" >&2; exit 3"#;

#[test]
fn a_secret_reaches_the_job_and_nothing_that_is_stored() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("tells.sh"), TELLS_ALL, 0o755);
    write(&sandbox.path("rankle.toml"), "[run]\nenv = { SITE_PASSWORD = 'CANARY6' }\n", 0o644);
    let script = r#"NCCL_X=https://u:CANARY1@h.invalid AWS_SECRET_ACCESS_KEY=CANARY5 rankle exec -n 1 --toolchain $MPICH \
            --out shared/o --save shared/saved.toml --env DB_URL=postgres://u:CANARY2@h.invalid --env OPENAI_KEY=CANARY3 \
            --fault env=GH_TOKEN=CANARY4 --control -- ./tells.sh --password CANARY7 --steps 100 'dsn=a b password=CANARY8'
        cd shared; rankle report o --html a.html --junit a.xml --markdown a.md; rankle bundle o -o b.tgz; tar xf b.tgz"#;
    let ran = Ran::of(&mut sandbox.shell(script));
    assert_eq!(read(sandbox.path("got")).matches("CANARY").count(), 7, "the control lacks only the fault's");
    assert_eq!(files_with("CANARY", &sandbox.path("shared")), [""; 0]);
    assert!(ran.status() == 0 && !(ran.stdout() + &ran.stderr()).contains("CANARY"), "{}", ran.stdout());
    assert!(ran.stdout().contains("https://u:<hidden>@h.invalid postgres://u:<hidden>@h.invalid <hidden>"));
    assert!(ran.stdout().contains("--password '<hidden>' --steps 100"), "{}", ran.stdout());

    for again in ["shared/b.tgz", "shared/saved.toml"] {
        let ran = sandbox.rankle(&format!("replay {again} --json --env OPENAI_KEY=CANARY9"));
        for said in [ran.stderr(), replayed(&ran)["warnings"].to_string()] {
            let lacking =
                ["variable DB_URL", "variable NCCL_X", "value of --password", "fault env=GH_TOKEN="];
            assert!(
                lacking.iter().all(|it| said.contains(it)) && !said.contains("variable OPENAI_KEY"),
                "{said}"
            );
            assert!(!said.contains("CANARY"), "{said}");
        }
    }
}

#[test]
fn a_password_that_is_a_common_word_changes_no_verdict() {
    let sandbox = Sandbox::new();
    let options = "--env A_PASSWORD=error --env B_PASSWORD=cpu --env C_PASSWORD=receipt --fault rank=1,call=MPI_Allreduce,count=-10";
    let result = sandbox.exec(MPICH, &format!("{options} -- @allreduce.c"));
    assert_eq!((result.outcome, result.verdict), (Some(Outcome::Reported), Verdict::Pass));
    assert!(rankle::Record::load(result.record.unwrap()).unwrap().ranks[1].receipt(0).is_some());
}

#[test]
fn a_run_that_is_killed_or_fails_to_start_leaves_no_secret() {
    let sandbox = Sandbox::new();
    let line = exec_line("--env HF_TOKEN=CANARY1 -- sh -c 'echo $HF_TOKEN; sleep 1000'");
    let mut harness = sandbox.command(&line).stdout(Stdio::null()).spawn().unwrap();
    let log = sandbox.path(&format!("o/exec.sh/{MPICH}/rank-0/stdout.log"));
    eventually("the rank has printed", || log.metadata().is_ok_and(|it| it.len() > 0));
    assert_eq!(log.ancestors().nth(2).unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    send("KILL", &harness);
    harness.wait().unwrap();
    eventually("the log has gone", || !log.ancestors().nth(2).unwrap().read_dir().unwrap().any(|_| true));

    assert_eq!(sandbox.rankle(&exec_line("--fault env=GH_TOKEN=CANARY2,rnak=1 -- true")).status(), 2);
    assert_eq!(files_with("CANARY", &sandbox.path("o")), [""; 0]);
}

#[test]
fn what_an_earlier_release_stored_is_masked_when_it_is_passed_on() {
    let sandbox = Sandbox::new();
    let script = r#"cp -r "$FIXTURES/../../stored/run-1" o; record=o/exec.stuck.c/mpich-5.0.2
        sed -i 's|"args":\[\]|"args":["--password","CANARY1"]|' $record/record.json; echo CANARY1 >$record/rank-0/stdout.log
        sed -i '/exec::stuck/s|"rerun":"[^"]*|& --password CANARY1|' o/results.jsonl
        mkdir shared; rankle report o --html shared/a.html --junit shared/a.xml --markdown shared/a.md
        rankle bundle $record -o b.tgz && tar xf b.tgz -C shared"#;
    let ran = Ran::of(&mut sandbox.shell(script));
    assert_eq!((ran.status(), files_with("CANARY", &sandbox.path("o")).len()), (0, 3));
    assert!(files_with("CANARY", &sandbox.path("shared")).is_empty() && !ran.stdout().contains("CANARY"));
    assert!(!content_of(&sandbox.path("b.tgz")).contains("/home/user"));
}

#[rstest]
#[case::private("id_key", 0o600, "is more private than the program")]
#[case::for_the_group("id_key", 0o640, "is more private than the program")]
#[case::in_a_private_folder("shut/id_key", 0o644, "is more private than the program")]
#[case::hidden(".env", 0o644, "is hidden")]
#[case::in_a_hidden_folder(".ssh/id_key", 0o644, "is hidden")]
#[case::elsewhere("../id_key", 0o644, "is outside the working folder and the program's")]
#[case::through_a_link("link/id_key", 0o644, "is outside the working folder and the program's")]
fn a_private_file_goes_in_only_when_it_is_added(#[case] name: &str, #[case] mode: u32, #[case] why: &str) {
    let sandbox = Sandbox::new();
    let work = sandbox.path("work");
    write(&work.join("cat.sh"), "#!/bin/sh\ncat \"$2\" \"$3\" >/dev/null\n", 0o755);
    write(&work.join("in.txt"), "INPUT", 0o644);
    symlink("..", work.join("link")).unwrap();
    write(&work.join(name), "FILECANARY", mode);
    let _ = fs::set_permissions(work.join("shut"), fs::Permissions::from_mode(0o700));
    let rankle = |line: &str| Ran::of(sandbox.command(line).current_dir(&work));
    assert_outcome(
        &rankle(&exec_line(&format!("-- ./cat.sh --key {name} in.txt"))).result(),
        Outcome::Clean,
        "",
    );
    assert_eq!(files_with("FILECANARY", &work.join("o")), [""; 0]);

    let bundled = rankle("bundle o -o b.tgz");
    let content = content_of(&work.join("b.tgz"));
    assert!(content.contains("INPUT") && !content.contains("FILECANARY"));
    assert!(bundled.stderr().contains(&format!(", which {why}; --add")), "{}", bundled.stderr());
    assert_eq!(replayed(&rankle("replay --json o"))["replay"]["same"], true, "its owner lacks nothing");

    assert!(!rankle(&format!("bundle o -o b.tgz --add {name}")).stderr().contains("without"));
    assert_eq!(replayed(&rankle("replay --json b.tgz"))["replay"]["same"], true);
}

#[test]
fn a_private_module_is_never_quoted() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("app.py"), "import settings, database\nraise SystemExit(3)\n", 0o644);
    write(&sandbox.path("settings.py"), "PLAIN = 'PYMODCANARY'\n", 0o600);
    write(&sandbox.path("database.py"), "URL = 'db://u:URLCANARY@h.invalid'\n", 0o644);
    let _ = sandbox.rankle(&exec_line("-- python3 app.py")).result();
    let bundled = sandbox.rankle("bundle o -o b.tgz");
    assert!(
        bundled.stderr().contains("database.py, which holds a secret")
            && !content_of(&sandbox.path("b.tgz")).contains("CANARY")
    );
    for summary in [bundled.stdout(), sandbox.rankle("bundle o -o b.tgz --add settings.py").stdout()] {
        assert!(summary.contains("import settings") && !summary.contains("CANARY"), "{summary}");
    }
}

#[test]
fn a_program_that_is_private_itself_takes_its_like_along() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("main.c"), "#include \"own.h\"\nint main(void) { return 0; }\n", 0o600);
    write(&sandbox.path("own.h"), "/* HEADER */\n", 0o600);
    let _ = sandbox.rankle(&exec_line("-- main.c")).result();
    assert!(sandbox.rankle("bundle o -o b.tgz").stdout().contains("HEADER"));
}

#[test]
fn nothing_is_left_out_silently() {
    let sandbox = Sandbox::new();
    (0..250).for_each(|number| write(&sandbox.path(&format!("h{number}.h")), "", 0o644));
    let includes = String::from_iter((0..250).map(|number| format!("#include \"h{number}.h\"\n")));
    write(&sandbox.path("main.c"), &(includes + "int main(void) { return 0; }\n"), 0o644);
    write(&sandbox.path("data/in.txt"), "INPUT", 0o644);
    let _ = sandbox.rankle(&exec_line("-- main.c data")).result();
    let said = sandbox.rankle("bundle o -o b.tgz").stderr();
    assert!(said.matches("  with ").count() == 251 && said.contains("without the folder ./data"), "{said}");
    assert_eq!(replayed(&sandbox.rankle("replay --json b.tgz"))["replay"]["same"], true);
    assert!(sandbox.rankle("bundle o -o b.tgz --add data").stderr().contains("with data/in.txt"));
}

#[test]
fn what_the_program_read_is_listed_and_can_be_added() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("lib.c"), "int answer(void) { return 3; }", 0o644);
    write(&sandbox.path("app.c"), "int answer(void); int main(void) { return answer(); }", 0o644);
    write(&sandbox.path("run.sh"), "#!/bin/sh\n. ./env.sh; echo 1 >made; cat made; build/app\n", 0o755);
    write(&sandbox.path("env.sh"), "", 0o644);
    let script = r#"mkdir build && cc -shared -fPIC lib.c -o build/libown.so.1.0 -Wl,-soname,libown.so.1 &&
        ln -s libown.so.1.0 build/libown.so.1 && cc app.c build/libown.so.1 "-Wl,-rpath,$PWD/build" -o build/app && touch build/.cache"#;
    assert_eq!(Ran::of(&mut sandbox.shell(script)).status(), 0);
    assert_outcome(&sandbox.rankle(&exec_line("-- ./run.sh")).result(), Outcome::Crash, "exited with 3");
    let said = sandbox.rankle("bundle o -o b.tgz").stderr();
    let is_listed = |name: &str| said.contains(&format!("without the file ./{name}, which the program read"));
    assert!(is_listed("env.sh") && is_listed("build/app") && said.matches("without").count() == 2, "{said}");

    let said = sandbox.rankle("bundle o -o b.tgz --add build --add env.sh").stderr();
    assert!(
        said.contains("without ./build/.cache, which is hidden") && !said.contains("program read"),
        "{said}"
    );
    assert_eq!(replayed(&sandbox.rankle("replay --json b.tgz"))["replay"]["same"], true);
}

#[test]
fn a_library_that_the_program_opens_is_listed() {
    let sandbox = Sandbox::new();
    write(
        &sandbox.path("app.c"),
        "#include <dlfcn.h>\nint main(void) { return !!dlopen(\"./plugin.so\", RTLD_NOW); }",
        0o644,
    );
    assert_eq!(
        Ran::of(&mut sandbox.shell("cc -shared -xc /dev/null -o plugin.so && cp plugin.so other.so"))
            .status(),
        0
    );
    assert_outcome(&sandbox.rankle(&exec_line("-- app.c")).result(), Outcome::Crash, "exited with 1");
    let said = sandbox.rankle("bundle o -o b.tgz").stderr();
    assert!(said.contains("without the file ./plugin.so") && !said.contains("other.so"), "{said}");
}

#[test]
fn headers_are_taken_whatever_they_are_called_and_wherever_they_are_found() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("main.c"), "#include <ui/home/a.tpp>\nint main(void) { return CODE; }\n", 0o644);
    write(&sandbox.path("include/ui/home/a.tpp"), "#include \"b.h\"\n", 0o644);
    write(&sandbox.path("include/ui/home/b.h"), "#define CODE 3\n", 0o644);
    let _ = sandbox.rankle(&exec_line("--env CPATH=include -- main.c")).result();
    assert!(!sandbox.rankle("bundle o -o b.tgz").stderr().contains("without"));
    assert_eq!(replayed(&sandbox.rankle("replay --json b.tgz"))["replay"]["same"], true);
}

#[test]
fn a_key_stays_out_also_where_every_file_is_private() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("job.sh"), "#!/bin/sh\ntest -n \"$HF_TOKEN\"\n", 0o700);
    write(&sandbox.path("id"), "FILECANARY", 0o600);
    let _ = Ran::of(sandbox.command(&exec_line("-- ./job.sh --key id")).env("HF_TOKEN", "CANARY1")).result();
    let said = sandbox.rankle("bundle o -o b.tgz").stderr();
    assert!(said.contains("named as a key") && said.contains("without the variable HF_TOKEN"), "{said}");
    assert!(!content_of(&sandbox.path("b.tgz")).contains("CANARY"));
}

#[test]
fn a_compilers_error_does_not_carry_a_private_header_into_a_report() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("main.c"), "#include \"own.h\"\n", 0o644);
    write(&sandbox.path("own.h"), "int FILECANARY oops;\n", 0o600);
    assert!(sandbox.rankle(&exec_line("-- main.c")).stderr().contains("FILECANARY"));
    assert_eq!(sandbox.rankle("report o --markdown o/a.md").status(), 1);
    assert_eq!(files_with("FILECANARY", &sandbox.path("o")), [""; 0]);
}

#[test]
fn what_is_for_pasting_names_no_home_user_or_host() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(OPENMPI);
    write(
        &sandbox.path("adalovelace/solver/tells.sh"),
        "#!/bin/sh\necho \"$USER on $(uname -n) in $PWD\" ~/in\nkill -SEGV $$\n",
        0o755,
    );
    write(&sandbox.path("elsewhere/in.txt"), "", 0o644);
    let script = r#"export HOME=$PWD/adalovelace USER=adalovelace; cd ~/solver
        unshare --uts sh -c 'echo engine7 >/proc/sys/kernel/hostname || hostname engine7
            "$RANKLE" exec -n 1 --toolchain $OPENMPI --out o --env "UCX_DIR=$HOME/ucx" -- ./tells.sh ~/out --host engine7'
        export HOME=/nonexistent USER=other
        rankle report o --markdown ../../a.md >/dev/null; rankle bundle o -o ../../b.tgz --add ../../elsewhere/in.txt >../../summary.md"#;
    let cache = rankle::Config::load().unwrap().cache;
    let ran = Ran::of(sandbox.shell_apart(script).env("RANKLE_CACHE", cache.root()));
    assert!(ran.stdout().contains("adalovelace on engine7"), "{}{}", ran.stdout(), ran.stderr());
    assert!(read(sandbox.path("summary.md")).contains("<user> on <host> in . ~/in"));
    for text in
        [read(sandbox.path("a.md")), read(sandbox.path("summary.md")), content_of(&sandbox.path("b.tgz"))]
    {
        for private in ["adalovelace", "engine7", cache.root().to_str().unwrap()] {
            assert!(!text.contains(private), "{private} is in:\n{text}");
        }
    }
    assert_eq!(replayed(&sandbox.rankle("replay --json b.tgz"))["outcome"], "crash");
}
