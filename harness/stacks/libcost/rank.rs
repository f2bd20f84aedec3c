//! What loading a library costs. The ranks only take samples, and the harness compares them.

use std::ffi::{c_int, c_void};

use rankle_protocol::device::DeviceKind;
use rankle_protocol::units::Rank;
use rankle_protocol::workload::{LoadCost, Workload};
use rankle_workload::{Gpu, Job, Library, Step, Stop};

const PROBE: usize = 8;
const ALLOCATORS: [(&str, &str); 2] = [("cudaMalloc", "cudaFree"), ("ncclMemAlloc", "ncclMemFree")];

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::LoadCost(workload) => Some(measure(job, workload)),
        _ => None,
    }
}

fn measure(job: &Job, workload: &LoadCost) -> Step {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
    let settings = workload.clone().overridden(variables).map_err(Stop::Unable)?;
    if job.plan.ranks != LoadCost::RANKS || job.plan.device.is_some_and(|kind| kind != DeviceKind::Cuda) {
        return Err(Stop::Unable(format!("it takes {} ranks, and a CUDA device or none", LoadCost::RANKS)));
    }
    match job.rank.0 {
        0 => job.note(LoadCost::SETTINGS_NOTE, serde_json::json!(settings)),
        // Nothing is ever published, so this waits until that rank is gone, and its context with it.
        rank => drop(job.await_from(Rank(rank - 1), "nothing")),
    }
    if job.rank.0 != 1 {
        probe(job, None)?;
    }
    if job.rank.0 != 0 {
        if Library::already_loaded(&settings.library).is_some() {
            return Err(Stop::Unable(format!(
                "{} is loaded before the measurement starts",
                settings.library
            )));
        }
        probe(job, Some((&Library::open(job, &settings.library)?, &settings)))?;
    }
    Ok(())
}

/// Allocates and frees a few bytes, and takes a sample.
fn probe(job: &Job, loaded: Option<(&Library, &LoadCost)>) -> Step {
    if job.plan.device.is_some() {
        let gpu = Gpu::open(job, 0)?;
        gpu.free(gpu.allocate(PROBE)?)?;
        loaded.map_or(Ok(()), |(library, settings)| start_runtime(job, library, settings))?;
    } else {
        drop(std::hint::black_box(vec![1_u8; PROBE]));
    }
    job.end_round(0);
    Ok(())
}

/// Starts the CUDA runtime that the library registered with, since only then does its code reach the device. That
/// runtime may be the library's own static copy, which an allocation through the driver would not start, giving a
/// cost of zero.
fn start_runtime(job: &Job, library: &Library, settings: &LoadCost) -> Step {
    type Allocate = unsafe extern "C" fn(*mut *mut c_void, usize) -> c_int;
    type Free = unsafe extern "C" fn(*mut c_void) -> c_int;
    let find = |(allocate, free): (&str, &str)| -> Step<(String, Allocate, Free)> {
        // SAFETY: these are the signatures of CUDA's and NCCL's pairs, and what we ask of the user's.
        unsafe { Ok((allocate.into(), library.function(allocate.trim())?, library.function(free.trim())?)) }
    };
    let (name, allocate, free) = match settings.allocator.split_once(',') {
        Some(pair) => find(pair)?,
        None if !settings.allocator.is_empty() => {
            return Err(Stop::Unable("an allocator is two functions, with a comma between".into()));
        }
        None => ALLOCATORS.into_iter().find_map(|pair| find(pair).ok()).ok_or_else(|| {
            Stop::Unable(format!(
                "{} links no shared CUDA runtime; name its own cudaMalloc and cudaFree in LIBCOST_ALLOCATOR",
                settings.library
            ))
        })?,
    };
    let mut buffer = std::ptr::null_mut();
    // SAFETY: the first stores one pointer, which the second takes.
    let status = unsafe {
        match allocate(&mut buffer, PROBE) {
            0 => free(buffer),
            failure => failure,
        }
    };
    job.check(&name, status)
}
