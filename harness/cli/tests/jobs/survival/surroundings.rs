//! Awkward paths, and a machine that allows no namespaces.

use std::fs;
use std::os::unix::fs::symlink;

use rankle::{Outcome, Record, Verdict};
use rstest::rstest;

use super::*;

#[rstest]
fn any_folder_will_do(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let name = "a b:c;d,e 'é\" $HOME `x` \\ *#%s&(=)";
    let sandbox = Sandbox::new();
    let record = Record::load(sandbox.exec(toolchain, "--launcher direct -- true").record.unwrap()).unwrap();
    let (folder, source) = (sandbox.path(name), format!("{name}.c"));
    fs::create_dir(&folder).unwrap();
    fs::copy(fixture("allreduce.c"), folder.join(&source)).unwrap();
    symlink(Path::new(&record.command[0]).with_file_name(""), folder.join("payload")).unwrap();

    let line = format!("exec -n 2 --json --toolchain {toolchain} --device cuda --evidence virtual");
    let mut command = sandbox.command(&format!("{line} --fault call=MPI_Allreduce,delay=1ms -- "));
    command
        .arg(source)
        .current_dir(&folder)
        .env("TMPDIR", &folder)
        .env("RANKLE_PAYLOAD", folder.join("payload"));
    let result = Ran::of(&mut command).result();
    assert_outcome(&result, Outcome::Clean, "");
    assert!(result.faults[0].fired && result.record.unwrap().starts_with(folder));
}

#[test]
fn an_ordinary_user_needs_no_user_namespace() {
    let sandbox = Sandbox::new();
    sandbox.ensure_installed(MPICH);
    // The limit is that of our own user namespace. With no capabilities, its root is an ordinary user.
    let run = |line: &str| {
        let script = format!(
            "ip link set lo up; echo 0 >/proc/sys/user/max_user_namespaces || exit 99
            setpriv --bounding-set=-all --inh-caps=-all \"$RANKLE\" {line}"
        );
        Ran::of(sandbox.shell_apart(&script).env("RANKLE_TOOLCHAINS", MPICH))
    };
    let result = run("run --json --exact mpi::short_receive").result();
    assert_eq!(result.verdict, Verdict::Pass);
    assert!(Record::load(result.record.unwrap()).unwrap().namespaces.is_empty());

    let skipped = run("exec --json -n 1 --fault shm=1MiB true").result();
    assert!(skipped.verdict == Verdict::Skip && skipped.reason.contains("namespace"), "{skipped}");
    let refused = run("run --exact mpi::short_receive --namespaces network");
    assert_refused(&refused, "cannot make a user namespace: a limit in /proc/sys/user forbids it");
}
