//! Measuring NVIDIA GPUs before and after a job that cannot see who else uses them.
//!
//! From 535.113.01 the driver lists only the processes of the caller's PID namespace. So in a container, a
//! neighbour's growth looks like a buffer that only a peer keeps alive. The job's own memory goes when the job does,
//! and a neighbour's stays.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use rankle_protocol::device::is_in_pid_namespace;

use super::Job;
use crate::{DeviceKind, Evidence, Namespace, Resource};

/// The bytes in use on each GPU when the job was about to start, by PCI address.
pub struct Before(BTreeMap<String, u64>);

impl Before {
    /// Measures, if the job's ranks are on this machine's GPUs and in a PID namespace.
    pub fn measure(job: &Job, is_remote: bool) -> Self {
        let is_measured =
            job.case.watch.contains(&Resource::Device) || job.case.workload.needs().measures_device;
        let is_needed = is_measured
            && job.evidence == Evidence::Hardware
            && job.case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Cuda)
            && !is_remote
            && (job.namespaces.contains(&Namespace::Pid) || is_in_pid_namespace());
        Self(if is_needed { in_use() } else { BTreeMap::new() })
    }

    /// By how many bytes each GPU's use differs now that the job has gone.
    pub fn changes(self) -> BTreeMap<String, u64> {
        let after = if self.0.is_empty() { BTreeMap::new() } else { in_use() };
        let change = |(address, before): (String, u64)| {
            after.get(&address).map(|after| (address, after.abs_diff(before)))
        };
        self.0.into_iter().filter_map(change).collect()
    }
}

/// Reads each GPU's memory use from `nvidia-smi`, since the harness loads no vendor's library.
fn in_use() -> BTreeMap<String, u64> {
    let mut tool = Command::new("nvidia-smi");
    tool.args(["--query-gpu=pci.bus_id,memory.used", "--format=csv,noheader,nounits"]).stdin(Stdio::null());
    let printed = tool.output().map(|output| output.stdout).unwrap_or_default();
    let device = |line: &str| {
        let (address, mib) = line.split_once(',')?;
        // nvidia-smi writes the PCI domain with eight digits, and CUDA with four.
        let (domain, rest) = address.trim().split_once(':')?;
        let address = format!("{:04x}:{}", u32::from_str_radix(domain, 16).ok()?, rest.to_ascii_lowercase());
        Some((address, mib.trim().parse::<u64>().ok()?.checked_mul(1 << 20)?))
    };
    String::from_utf8_lossy(&printed).lines().filter_map(device).collect()
}
