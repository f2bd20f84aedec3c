//! Confines untrusted code, such as the program in somebody else's bundle.
//!
//! The code gets a root file system that holds only what its [`Confinement`] lists. That root is built in one mount
//! namespace and used in another, which belongs to a nested user namespace. The kernel then locks every mount, so no
//! capability that the job has or gains can unmount one or make it writable.

mod root;
mod system_calls;

use std::process::Command;

use anyhow::{Context, Result};
use rankle_protocol::confinement::{Confinement, HOST_NAME};
use rankle_protocol::units::Bytes;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Signal};
use rustix::thread::{CapabilitySet, UnshareFlags};

use crate::{process, sandbox};

/// Enters the confinement. Returns in the first process of a new PID namespace, with its capabilities intact.
pub fn enter(confinement: &Confinement, shm_size: Option<Bytes>) -> Result<()> {
    if sandbox::unshare(UnshareFlags::NEWNS, "mount").is_err() {
        sandbox::enter_user_namespace()?;
        sandbox::unshare(UnshareFlags::NEWNS, "mount")?;
    }
    sandbox::stop_sharing_mounts()?;
    sandbox::become_first_process()?;
    root::build(confinement, shm_size).context("cannot give the job a root of its own")?;

    sandbox::enter_user_namespace()?;
    let rest = UnshareFlags::NEWNS | UnshareFlags::NEWNET | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
    sandbox::unshare(rest, "network")?;
    sandbox::bring_up_loopback().context("cannot bring loopback up")?;
    process::set_host_name(HOST_NAME)?;
    // The change of credentials has cleared the parent-death signal, so set it again.
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Drops every capability except `keep` from the bounding set, and so from all programs that this process starts.
pub fn drop_capabilities(keep: CapabilitySet) -> Result<()> {
    let all = (0..u64::BITS).map(|number| CapabilitySet::from_bits_retain(1 << number));
    for capability in all.filter(|capability| !keep.contains(*capability)) {
        match rustix::thread::remove_capability_from_bounding_set(capability) {
            // This is past the kernel's last capability.
            Err(Errno::INVAL) => break,
            removed => removed.context("cannot drop a capability")?,
        }
    }
    Ok(())
}

/// Restricts the environment and system calls of `command`, which starts the untrusted code. Containers need this
/// too.
pub fn restrict(command: &mut Command, confinement: &Confinement) -> Result<()> {
    // Container engines pass on the host's proxy variables, which may hold passwords.
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.to_string_lossy().to_lowercase().ends_with("_proxy")) {
        command.env_remove(name);
    }
    command.envs(&confinement.env).current_dir(&confinement.working_folder);
    // The job must not trace its supervisor, which has to end it and holds file descriptors from outside.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    system_calls::filter().context("cannot filter the job's system calls")
}
