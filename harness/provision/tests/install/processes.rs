//! Installers in processes of their own, which meet or die.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use rankle_toolchain::{Config, Located, locate};

use crate::site::{ARCHIVE, Mishap, NAME, Site};

const IN_CHILD: &str = "RANKLE_TEST_INSTALLER";

/// In a child that [`start`] made, installs and gives `true`.
fn acted_as_installer() -> bool {
    let is_child = env::var_os(IN_CHILD).is_some();
    if is_child {
        rankle_provision::install(NAME, &Config::load().unwrap()).unwrap();
    }
    is_child
}

/// Runs the calling test again, as an installer.
fn start(test: &str, site: &Site) -> Child {
    Command::new(env::current_exe().unwrap())
        .args(["--exact", &format!("processes::{test}"), "--nocapture"])
        .env_clear()
        .envs([(IN_CHILD, "1"), ("RANKLE_CONDA_MIRROR", &site.address), ("RANKLE_CACHE", "cache")])
        .current_dir(site.path(""))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Starts an installer, and returns once it is in mid-download. Dropping the sender lets it go on.
fn start_stalled(test: &str, site: &Site) -> (Child, Sender<()>) {
    let (sender, stalled) = channel();
    site.befall(ARCHIVE, Mishap::Stall(sender), 1);
    (start(test, site), stalled.recv_timeout(Duration::from_secs(120)).expect("the installer downloads"))
}

#[test]
fn a_killed_installer_leaves_nothing_in_the_way() {
    if acted_as_installer() {
        return;
    }
    let site = Site::new();
    let (mut child, _hold) = start_stalled("a_killed_installer_leaves_nothing_in_the_way", &site);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(locate(NAME, &site.config).unwrap(), Located::NotInstalled);

    site.installs();
    assert_eq!(site.downloads(".part").len(), 0);
}

#[test]
fn a_second_installer_waits_for_the_first() {
    if acted_as_installer() {
        return;
    }
    let (site, test) = (Site::new(), "a_second_installer_waits_for_the_first");
    let (mut first, hold) = start_stalled(test, &site);
    let mut second = start(test, &site);
    let mut said = BufReader::new(second.stderr.take().unwrap()).lines().map(Result::unwrap);
    let while_stalled = said.next();
    drop(hold);
    let (afterwards, statuses) = (said.next(), [first.wait().unwrap(), second.wait().unwrap()]);

    assert_eq!(while_stalled, Some(format!("Waiting for another installation of {NAME}")));
    assert_eq!(afterwards, None);
    assert!(statuses.iter().all(|status| status.success()), "{statuses:?}");
    site.installs();
    assert_eq!(site.requests_for(ARCHIVE), 1);
}
