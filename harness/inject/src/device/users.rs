//! Telling the job's use of a GPU from that of other processes.

use rankle_protocol::device::DeviceSample;
use rankle_protocol::layout::JOB_VARIABLE;

/// A process, and the memory that the driver attributes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct User {
    pub pid: u32,
    pub bytes: u64,
}

/// Adds the share of this process and that of processes outside the job, if they can be told apart.
pub fn add_shares(device: &mut DeviceSample, users: &[User]) {
    let (ours, others): (Vec<User>, Vec<User>) = users.iter().partition(|it| is_in_job(it.pid));
    // In a container, AMD's driver and older ones of NVIDIA's give the host's ids, so that none of ours seems to be there.
    if ours.is_empty() && !others.is_empty() {
        return;
    }
    device.own = Some(ours.iter().filter(|it| it.pid == std::process::id()).map(|it| it.bytes).sum());
    device.foreign = Some(others.iter().map(|it| it.bytes).sum());
}

pub fn is_in_job(pid: u32) -> bool {
    let ours = [
        JOB_VARIABLE.as_bytes(),
        b"=",
        std::env::var_os(JOB_VARIABLE).unwrap_or_default().as_encoded_bytes(),
    ]
    .concat();
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|variable| variable == ours)
}
