//! Who else uses an NVIDIA GPU.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use rankle_protocol::device::{DeviceSample, is_in_pid_namespace};

use super::foreign::{address, call};
use super::users::{self, User};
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
    if processes.iter().all(|it| it.bytes != NOT_AVAILABLE) {
        let users: Vec<_> = processes.iter().map(|it| User { pid: it.pid, bytes: it.bytes }).collect();
        users::add_shares(device, &users);
    }
    // From 535.113.01 the driver gives the ids of our own PID namespace, and drops the processes that have none there.
    let has_ids_of_host = !processes.is_empty() && !processes.iter().any(|it| users::is_in_job(it.pid));
    device.hides_neighbours = !is_virtual() && is_in_pid_namespace() && !has_ids_of_host;
}

fn is_virtual() -> bool {
    std::env::var_os(rankle_device_model::DEVICE_VARIABLE).is_some()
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
        // A virtual device has no graphics processes, and would record this query as an unsupported call.
        if !is_virtual() {
            list.extend(running(c"nvmlDeviceGetGraphicsRunningProcesses_v3").unwrap_or_default());
        }
        list.sort_by_key(|process| process.pid);
        list.dedup_by_key(|process| process.pid);
        Some(list)
    }
}
