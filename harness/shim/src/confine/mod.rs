//! Confining a stranger's code.
//!
//! It gets a root of its own, which holds only what its [`Confinement`] lists. That root is built in one mount
//! namespace and used in another, which belongs to a further user namespace. The kernel then locks every mount,
//! so that no right which the job has or gains can uncover one or make it writable.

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

/// Moves into the confinement. It returns in the first process of a PID namespace, which still has its rights.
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
    sandbox::raise_loopback().context("cannot bring loopback up")?;
    process::set_host_name(HOST_NAME)?;
    // New credentials have cleared it.
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// Takes every capability but those to `keep` from the programs that this process starts.
pub fn drop_capabilities(keep: CapabilitySet) -> Result<()> {
    let all = (0..u64::BITS).map(|number| CapabilitySet::from_bits_retain(1 << number));
    for capability in all.filter(|capability| !keep.contains(*capability)) {
        match rustix::thread::remove_capability_from_bounding_set(capability) {
            // The kernel knows no more.
            Err(Errno::INVAL) => break,
            removed => removed.context("cannot drop a capability")?,
        }
    }
    Ok(())
}

/// Makes `command` the start of the stranger's code. A container needs this much too.
pub fn restrict(command: &mut Command, confinement: &Confinement) -> Result<()> {
    // Engines pass the machine's proxies on, passwords and all.
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.to_string_lossy().to_lowercase().ends_with("_proxy")) {
        command.env_remove(name);
    }
    command.envs(&confinement.env).current_dir(&confinement.working_folder);
    // The job must not reach into its supervisor, which ends it and holds descriptors from outside.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    system_calls::filter().context("cannot filter the job's system calls")
}
