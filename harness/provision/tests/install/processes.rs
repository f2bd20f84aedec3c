//! Installers in processes of their own, which meet or die.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use rankle_toolchain::{Located, locate};

use crate::installer;
use crate::site::{ARCHIVE, Mishap, NAME, Site};

fn start(site: &Site) -> Child {
    installer::command(site, NAME).spawn().unwrap()
}

/// Starts an installer, and returns once it is in mid-download. Dropping the sender lets it go on.
fn start_stalled(site: &Site) -> (Child, Sender<()>) {
    let (sender, stalled) = channel();
    site.befall(ARCHIVE, Mishap::Stall(sender), 1);
    (start(site), stalled.recv_timeout(Duration::from_secs(120)).expect("the installer downloads"))
}

#[test]
fn a_killed_installer_leaves_nothing_in_the_way() {
    let site = Site::new();
    let (mut child, _hold) = start_stalled(&site);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(locate(NAME, &site.config).unwrap(), Located::NotInstalled);

    site.installs();
    assert_eq!(site.downloads(".part").len(), 0);
}

#[test]
fn a_second_installer_waits_for_the_first() {
    let site = Site::new();
    let (mut first, hold) = start_stalled(&site);
    let mut second = start(&site);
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
