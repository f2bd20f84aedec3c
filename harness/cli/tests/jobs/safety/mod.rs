//! What `docs/reference/trust.md` promises. Every file, variable and socket that a test tries to reach is its own.

mod confinement;
mod failures;
mod files;
mod private_data;
mod settings;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// `exec` on one rank, into `o`. The options and the program follow.
fn exec_line(rest: &str) -> String {
    format!("exec -n 1 --json --toolchain {MPICH} --launcher direct --out o {rest}")
}

fn write(path: &Path, text: &str, mode: u32) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

/// The names and the content of all files in a bundle.
fn content_of(bundle: &Path) -> String {
    let unzipped = Command::new("gzip").arg("-dc").arg(bundle).output().unwrap();
    assert!(unzipped.status.success());
    String::from_utf8_lossy(&unzipped.stdout).into_owned()
}

/// The files under `folder` that hold `text`, also in a record's archive.
fn files_with(text: &str, folder: &Path) -> Vec<String> {
    let found = Command::new("grep").args(["-rlF", text]).arg(folder).output().unwrap();
    assert!(found.status.code() < Some(2));
    let archives =
        Ran::of(Command::new("find").arg(folder).args(["-type", "f", "-name", "packed.tar.gz"])).stdout();
    let packed = archives.lines().filter(|archive| content_of(archive.as_ref()).contains(text));
    String::from_utf8_lossy(&found.stdout).lines().chain(packed).map(String::from).collect()
}

/// What `rankle replay --json` printed.
#[track_caller]
fn replayed(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout()).unwrap_or_else(|_| panic!("{}", ran.stderr()))
}
