//! Who else uses an NVIDIA GPU.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use rankle_protocol::device::DeviceSample;
use rankle_protocol::layout::JOB_VARIABLE;

use super::cuda::{address, call};
use crate::resolve;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Process {
    pid: u32,
    bytes: u64,
    instances: [u32; 2],
}

const NOT_AVAILABLE: u64 = u64::MAX;

pub fn add_processes(device: &mut DeviceSample) {
    let Some(processes) = processes(&device.id) else { return };
    device.processes = Some(processes.len() as u32);
    let (ours, others): (Vec<Process>, Vec<Process>) = processes.iter().partition(|it| is_in_job(it.pid));
    // In a container the driver gives the host's ids, so that none of ours seems to be there.
    if (ours.is_empty() && !others.is_empty()) || processes.iter().any(|it| it.bytes == NOT_AVAILABLE) {
        return;
    }
    device.own = Some(ours.iter().filter(|it| it.pid == std::process::id()).map(|it| it.bytes).sum());
    device.foreign = Some(others.iter().map(|it| it.bytes).sum());
}

fn is_in_job(pid: u32) -> bool {
    let ours = [
        JOB_VARIABLE.as_bytes(),
        b"=",
        std::env::var_os(JOB_VARIABLE).unwrap_or_default().as_encoded_bytes(),
    ]
    .concat();
    let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|variable| variable == ours)
}

fn processes(pci_address: &str) -> Option<Vec<Process>> {
    static LIBRARY: OnceLock<Option<usize>> = OnceLock::new();
    // SAFETY: the library stays open, and each function gets the arguments that NVML documents.
    unsafe {
        let library = (*LIBRARY.get_or_init(|| {
            let library = libc::dlopen(c"libnvidia-ml.so.1".as_ptr(), libc::RTLD_LAZY);
            let library = Some(library).filter(|library| !library.is_null())?;
            call(resolve::in_library(library, c"nvmlInit_v2"), [0; 3]).map(|()| library as usize)
        }))?;
        let function = |name: &CStr| resolve::in_library(library as _, name);
        let (pci_address, mut handle) = (CString::new(pci_address).ok()?, 0_usize);
        call(
            function(c"nvmlDeviceGetHandleByPciBusId_v2"),
            [pci_address.as_ptr() as usize, address(&mut handle), 0],
        )?;
        let running = |name: &CStr| {
            let mut list = vec![Process::default(); 512];
            let mut count = list.len() as u32;
            call(function(name), [handle, address(&mut count), list.as_mut_ptr() as usize])?;
            list.truncate(count as usize);
            Some(list)
        };
        let mut list = running(c"nvmlDeviceGetComputeRunningProcesses_v3")?;
        // A virtual device draws nothing, and would put the question on record as not supported.
        if std::env::var_os(rankle_device_model::DEVICE_VARIABLE).is_none() {
            list.extend(running(c"nvmlDeviceGetGraphicsRunningProcesses_v3").unwrap_or_default());
        }
        list.sort_by_key(|process| process.pid);
        list.dedup_by_key(|process| process.pid);
        Some(list)
    }
}
