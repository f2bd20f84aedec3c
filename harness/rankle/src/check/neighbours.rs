//! Processes on a GPU that its driver does not list, since they are outside the job's PID namespace.

use rankle_protocol::device::DeviceSample;

use crate::{Bytes, Record};

/// Fails if such processes could account for a large part of the `bytes` by which the use of `device` grew.
pub fn rule_out(record: &Record, device: &DeviceSample, bytes: u64) -> Result<(), String> {
    let number = device.number;
    match record.neighbours.get(&device.id.to_ascii_lowercase()) {
        _ if !device.hides_neighbours => Ok(()),
        Some(change) if *change <= bytes / 4 => Ok(()),
        Some(change) => Err(format!(
            "another process uses device {number}, from outside this container: its memory changed by {} during the job",
            Bytes(*change).rounded()
        )),
        None => Err(format!(
            "device {number} filled up, but in a container its driver does not say who else uses it; \
             put nvidia-smi on PATH, or share the host's PID namespace"
        )),
    }
}
