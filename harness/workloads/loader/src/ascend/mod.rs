//! Workloads on Huawei's stack.

mod acl;
pub mod aclshmem;
pub mod hccl;
pub mod memfabric;
pub mod profiler;

use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering};

use rankle_protocol::workload::{STORE_PORT, STORE_URL_VARIABLE};
use rankle_workload::{Job, Step};

/// One that the stack has no part in.
fn barrier(job: &Job) -> Step {
    static PASSED: AtomicU64 = AtomicU64::new(0);
    job.barrier(&format!("barrier-{}", PASSED.fetch_add(1, Ordering::Relaxed)))
}

/// Shared memory lives until all ranks have let go of it, and none may take more while another is sampled.
fn end_round(job: &Job) -> Step {
    barrier(job)?;
    job.end_round(0);
    barrier(job)
}

/// A case gives a variable an empty value to do without the user's. The libraries would take that for a bad one.
fn unset_if_empty(names: &[&str]) {
    for name in names.iter().filter(|name| std::env::var_os(name).is_some_and(|value| value.is_empty())) {
        // SAFETY: no library has been started, so this is the only thread.
        unsafe { std::env::remove_var(name) };
    }
}

fn store_url() -> CString {
    let url = std::env::var(STORE_URL_VARIABLE).unwrap_or_else(|_| format!("tcp://127.0.0.1:{STORE_PORT}"));
    CString::new(url).expect("no variable holds a NUL")
}
