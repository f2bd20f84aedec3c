//! `--git-bisect`, on a library that is rebuilt in one prefix.

use std::fs;

use rankle::{Record, Verdict};
use rstest::rstest;

use crate::support::*;

/// `build` installs the library as its `commit.h` describes it, and `try` tests that build.
const FUNCTIONS: &str = r#"
    cp "$FIXTURES"/git_bisect/* .
    build() { rm -rf prefix; mkdir -p prefix/lib && cc -shared -fPIC sum.c -o prefix/lib/libsum.so; }
    try() { rankle exec -n 1 --git-bisect --toolchain prefix --call sum --expect-output '^sum 6$' "$@"; }
"#;

#[test]
fn git_finds_the_commit_with_the_defect_past_one_that_does_not_build() {
    let script = r##"
        export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
        git init -q && git config user.name Tester && git config user.email tester@example.org
        for number in 1 2 3 4 5 6 7 8 9; do
            echo "#define SKIPPED $((number >= 7)) /* commit $number */" >commit.h
            [ $number = 5 ] && echo '#error' >>commit.h
            git add commit.h && git commit -qm "Commit $number"
        done
        git bisect start HEAD HEAD~8
        git bisect run sh -c 'rm -rf prefix; mkdir -p prefix/lib; cc -shared -fPIC sum.c -o prefix/lib/libsum.so || rm -r prefix
            "$RANKLE" exec -n 1 --git-bisect --toolchain prefix --cflags -lsum --expect-output "^sum 6$" -- adds.c'
        git bisect log"##;
    let ran = Ran::of(&mut Sandbox::new().shell(&format!("{FUNCTIONS}{script}")));
    let log = ran.stdout();
    let has = |start: &str, end: &str| log.lines().any(|line| line.starts_with(start) && line.ends_with(end));
    assert!(has("# skip: ", "Commit 5") && has("# first bad commit: ", "Commit 7"), "{log}{}", ran.stderr());
}

#[rstest]
#[case::good("try --cflags -lsum -- adds.c", 0, "")]
#[case::bad("sed -i s/0/1/ commit.h; build; try --cflags -lsum -- adds.c", 1, "")]
#[case::no_prefix("rm -r prefix; try -- adds.c", 125, "is not a folder")]
#[case::does_not_link("try -- adds.c", 125, "does not compile")]
#[case::does_not_load("cc adds.c -Lprefix/lib -lsum; rm prefix/lib/*; try -- ./a.out", 125, "did not start")]
#[case::lacks_a_function(
    "cc adds.c -Lprefix/lib -lsum; echo '#define LACKS_SUM' >commit.h; build; try -- ./a.out",
    125,
    "cannot be tested"
)]
#[case::loads_another_copy(
    "cp -r prefix other; cc adds.c -Lother/lib -lsum -Wl,--disable-new-dtags,-rpath,other/lib; try -- ./a.out",
    125,
    "other/lib/libsum.so, which is not from"
)]
#[case::control_not_clean(
    "sed -i s/0/1/ commit.h; build; try --cflags -lsum --control --fault call=sum,delay=1ms -- adds.c",
    125,
    "the control is not clean"
)]
#[case::unknown_option("try --no-such-option -- adds.c", 128, "--no-such-option")]
#[case::wrong_fault("try --fault nonsense -- adds.c", 128, "bisection stops")]
#[case::missing_wrapper("try --wrap no-such-tool -- adds.c", 128, "bisection stops")]
#[case::unknown_case("rankle run --git-bisect no_such_case", 128, "bisection stops")]
#[case::all_skipped("rankle run --git-bisect --toolchain prefix mpi::short_receive", 125, "has no MPI")]
fn the_status(#[case] script: &str, #[case] status: i32, #[case] words: &str) {
    let script = format!("{FUNCTIONS} echo '#define SKIPPED 0' >commit.h; build; {script}");
    let ran = Ran::of(&mut Sandbox::new().shell(&script));
    assert!(ran.status() == status && ran.stderr().contains(words), "{}{}", ran.stdout(), ran.stderr());
}

#[test]
fn known_and_accepted_defects_are_bad() {
    let sandbox = Sandbox::new();
    let case = r#"format = 1
        name = "mine::fails"
        without_mpi = true
        workload = { kind = "program", path = "false" }
        known = [{ source = "seen", when = {}, expect = { outcomes = ["crash"] } }]"#;
    fs::write(sandbox.path("fails.toml"), case).unwrap();
    let line = format!("run --cases fails.toml mine::fails --toolchain {MPICH} --json");
    assert_eq!(sandbox.rankle(&line).result().verdict, Verdict::Known);
    let bisected = || sandbox.rankle(&format!("{line} --git-bisect"));
    assert_eq!(bisected().status(), 1);
    assert_eq!(sandbox.rankle("accept rankle-results/latest --reason ours").status(), 0);
    let ran = bisected();
    assert_eq!((ran.status(), ran.result().amendment), (1, None));
}

#[test]
fn a_folder_replaces_the_ucx_of_a_pinned_mpi() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed("ucx-1.20.1");
    let config = rankle::Config::load().unwrap();
    let older = rankle_provision::install("ucx-1.20.1", &config).unwrap().roots.remove(0);
    // Only the libraries and headers, as a build for a bisection has them.
    fs::create_dir(sandbox.path("ucx")).unwrap();
    for part in ["lib", "include"] {
        std::os::unix::fs::symlink(older.join(part), sandbox.path("ucx").join(part)).unwrap();
    }

    let result = sandbox.exec(&format!("{MPICH}+./ucx"), "--git-bisect -- @allreduce.c");
    let ucx = result.packages.iter().find(|package| package.name == "ucx").unwrap();
    assert_eq!((result.verdict, ucx.version.to_string()), (Verdict::Pass, "1.20.1".into()), "{result}");
    let record = Record::load(result.record.unwrap()).unwrap();
    let of_ucx = record.loaded_libraries().into_iter().filter(|it| it.to_string_lossy().contains("/libuc"));
    let of_ucx = Vec::from_iter(of_ucx);
    assert!(of_ucx.len() >= 4 && of_ucx.iter().all(|library| library.starts_with(&older)), "{of_ucx:?}");
}
