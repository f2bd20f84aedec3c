//! An installer in a process of its own, so that a test can choose its environment or kill it.

use std::process::{Command, Stdio};
use std::{env, process};

use rankle_toolchain::Config;

use crate::site::Site;

const TOOLCHAIN: &str = "RANKLE_TEST_TOOLCHAIN";

/// Installs `name` from `site`, whose folder is its home and its working folder.
pub fn command(site: &Site, name: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "installer::main", "--ignored", "--nocapture"]).env_clear();
    // These find the Python and the pip that the other tests use.
    command.envs(["PATH", "PYENV_ROOT"].into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.env(TOOLCHAIN, name).env("HOME", site.path("")).env("RANKLE_CACHE", site.config.cache.root());
    command.env("RANKLE_CONDA_MIRROR", &site.address);
    command.env("RANKLE_PYPI_MIRROR", format!("{}/simple", site.address));
    command.current_dir(site.path("")).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn assert_installs(command: &mut Command) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("Installing "), "{said}");
}

/// Checks that the installer fails with `says`, and prints no "secret".
#[track_caller]
pub fn assert_refuses(command: &mut Command, says: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains(says) && !said.contains("secret"), "{said}");
}

#[test]
#[ignore = "it is the child process of other tests"]
fn main() {
    let Ok(name) = env::var(TOOLCHAIN) else { return };
    if let Err(error) = rankle_provision::install(&name, &Config::load().unwrap()) {
        eprintln!("{error}");
        process::exit(2);
    }
}
