//! Settings and cases that rankle finds by itself.

use std::os::unix::fs::{lchown, symlink};

use rstest::rstest;

use super::*;

const CASE: &str = "format = 1\nname = 'theirs::case'\n[workload]\nkind = 'program'\npath = 'true'\n";

/// Runs `script` where `path` is another user's. Only root can give a file away. For anybody else it becomes a link
/// to one of root's, who in a user namespace is another user too.
fn with_foreign(sandbox: &Sandbox, path: &Path, script: &str) -> Ran {
    if lchown(path, Some(65534), None).is_ok() {
        return Ran::of(&mut sandbox.shell(script));
    }
    let target = if path.is_dir() { "/usr" } else { "/dev/null" };
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).and_then(|()| symlink(target, path)).unwrap();
    Ran::of(&mut sandbox.shell_apart(script))
}

#[test]
fn another_users_settings_are_read_only_when_named() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("rankle.toml"), "[toolchain.site]\nscript = 'site.sh'\n", 0o644);
    write(&sandbox.path("site.sh"), "touch ran", 0o644);
    let script = "mkdir me; cd me; rankle toolchain list; test $? = 2 -a ! -e ran && RANKLE_CONFIG=../rankle.toml rankle toolchain list";
    let ran = with_foreign(&sandbox, &sandbox.path("rankle.toml"), script);
    assert_eq!(ran.status(), 0, "{}", ran.stderr());
    assert!(ran.stderr().contains("belongs to another user") && ran.stderr().contains("set RANKLE_CONFIG="));
}

#[rstest]
fn so_are_another_users_cases(#[values("rankle-cases", "rankle-cases/a.toml")] foreign: &str) {
    let sandbox = Sandbox::new();
    write(&sandbox.path("rankle-cases/a.toml"), CASE, 0o644);
    let ran =
        with_foreign(&sandbox, &sandbox.path(foreign), "mkdir me; cd me; rankle list mpi::short_receive");
    assert_refused(&ran, "belongs to another user");
    assert!(ran.stderr().contains("pass --cases"));
}

#[rstest]
#[case("rankle.toml", "[run]\n")]
#[case("rankle-cases/a.toml", CASE)]
fn those_in_a_bundle_are_untrusted(#[case] name: &str, #[case] text: &str) {
    let sandbox = Sandbox::new();
    assert_eq!(Ran::of(&mut sandbox.shell("tar xf \"$FIXTURES/../../stored/bundle-1.tar.gz\"")).status(), 0);
    write(&sandbox.path("rankle-bundle/sources").join(name), text, 0o644);
    assert_refused(&Ran::of(&mut sandbox.shell("cd rankle-bundle/sources; rankle list")), "came in a bundle");
}

#[test]
fn a_launcher_is_found_from_the_file_that_names_it() {
    let sandbox = Sandbox::new();
    write(&sandbox.path("rankle.toml"), "[run]\nlauncher = './launch.sh'\n", 0o644);
    write(&sandbox.path("launch.sh"), "#!/bin/sh\necho my launcher ran\n", 0o755);
    write(&sandbox.path("sub/launch.sh"), "#!/bin/sh\necho another ran\n", 0o755);
    let result = Ran::of(
        sandbox
            .command(&format!("exec -n 1 --json --toolchain {MPICH} -- true"))
            .current_dir(sandbox.path("sub")),
    )
    .result();
    assert_outcome(&result, None, "my launcher ran");
}
