//! Enters a virtual host, in the role that ssh has on a real cluster.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::mount::{MountFlags, mount, mount_bind};
use rustix::thread::UnshareFlags;

use super::NAMESPACES;
use crate::{process, sandbox};

/// The environment variable that names the folder with the virtual hosts' namespaces.
pub const FOLDER_VARIABLE: &str = "RANKLE_VIRTUAL_HOSTS_FOLDER";

/// Takes ssh's arguments: options without values, a host, and the words of a shell command.
pub fn run_as_ssh(arguments: &[String]) -> Result<ExitCode> {
    let mut words = arguments.iter().map(String::as_str).skip_while(|word| word.starts_with('-'));
    let host = words.next().context("no host is named")?;
    run_on(host, "/bin/sh", &["-c", &Vec::from_iter(words).join(" ")])
}

/// Executes `program` on `host`, without the capability to enter another host from there.
pub fn run_on(host: &str, program: &str, arguments: &[&str]) -> Result<ExitCode> {
    let folder = std::env::var_os(FOLDER_VARIABLE).context("this job has no virtual hosts")?;
    enter(folder.as_ref(), host).with_context(|| format!("cannot enter {host}"))?;
    Err(Command::new(program).args(arguments).exec()).with_context(|| format!("cannot start {program}"))
}

fn enter(folder: &Path, host: &str) -> Result<()> {
    for namespace in NAMESPACES {
        let file = File::open(folder.join(format!("{host}.{namespace}")))?;
        rustix::thread::move_into_link_name_space(file.as_fd(), None)?;
    }
    sandbox::unshare(UnshareFlags::NEWUTS | UnshareFlags::NEWNS, "mount")?;
    process::set_host_name(host)?;
    mount_bind(Path::new("/dev/shm").join(host), "/dev/shm")?;
    // UCX looks for interfaces in sysfs, which shows the network namespace of the process that mounted it.
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount("sysfs", "/sys", "sysfs", flags, None).context("cannot mount /sys")?;
    Ok(rustix::thread::clear_ambient_capability_set()?)
}
