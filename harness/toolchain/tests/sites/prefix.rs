//! Makes the files by which an installed MPI is recognised.

use std::fs;
use std::path::Path;
use std::process::Command;

pub const OPEN_MPI: &str =
    "#define OMPI_MAJOR_VERSION 4\n#define OMPI_MINOR_VERSION 1\n#define OMPI_RELEASE_VERSION 7\n";

/// An MPI under `prefix` with `header` as its `mpi.h`, and both families' launchers.
pub fn mpi(prefix: &Path, header: &str) {
    file(&prefix.join("include/mpi.h"), header);
    file(&prefix.join("lib/libmpi.so.40"), "");
    // Unquoted, as in the real wrappers.
    program(&prefix.join("bin/mpicc"), &format!("echo 'cc -I{0}/include -L{0}/lib -lmpi'", prefix.display()));
    program(&prefix.join("bin/mpirun"), "");
    program(&prefix.join("bin/mpiexec"), "");
}

pub fn file(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Another process writes it, since a fork in another test could keep it open and so unable to run.
pub fn program(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(path).arg(script).status().unwrap().success());
}
