//! Workloads on UCP. Its calls are not in the call table, since every MPI on UCX makes them too.

use std::ffi::{c_uint, c_void};
use std::ptr::{null, null_mut};

use rankle_protocol::guard;
use rankle_protocol::workload::{UCP_LIBRARY, UcpLoopback, Workload};
use rankle_workload::{Gpu, Job, Library, Step, Stop, pattern};

type Handle = *mut c_void;
/// `ucs_status_t` is a packed enum.
type Status = i8;

rankle_workload::functions! {
    struct Ucp {
        fn ucp_init_version(c_uint, c_uint, *const Parameters, *const c_void, *mut Handle) -> Status;
        fn ucp_cleanup(Handle);
        fn ucp_worker_create(Handle, *const Parameters, *mut Handle) -> Status;
        fn ucp_worker_destroy(Handle);
        fn ucp_worker_progress(Handle) -> c_uint;
        fn ucp_worker_get_address(Handle, *mut Handle, *mut usize) -> Status;
        fn ucp_worker_release_address(Handle, Handle);
        fn ucp_ep_create(Handle, *const Parameters, *mut Handle) -> Status;
        fn ucp_ep_close_nbx(Handle, *const Parameters) -> Handle;
        fn ucp_tag_send_nbx(Handle, *const c_void, usize, u64, *const Parameters) -> Handle;
        fn ucp_tag_recv_nbx(Handle, *mut c_void, usize, u64, u64, *const Parameters) -> Handle;
        fn ucp_request_check_status(Handle) -> Status;
        fn ucp_request_free(Handle);
    }
}

/// The oldest interface that has all the calls above. A library warns only of one newer than its own.
const INTERFACE: (c_uint, c_uint) = (1, 10);
const FEATURE_TAG: u64 = 1;
const IN_PROGRESS: Status = 1;
/// A request whose address is in this range is an error code.
const ERRORS: std::ops::Range<isize> = -100..0;
const GUARD: usize = 4096;

/// Any of UCP's parameter structs. Each starts with a mask of the fields that are set, and grows only
/// at its end, so this one layout serves every version.
#[repr(C)]
struct Parameters {
    mask: u64,
    first: u64,
    unset: [u64; 62],
}

impl Parameters {
    const NONE: Self = Self { mask: 0, first: 0, unset: [0; 62] };

    fn with_first(first: u64) -> Self {
        Self { mask: 1, first, ..Self::NONE }
    }
}

/// A context with two workers, and an endpoint from the first to the second.
struct Link<'a> {
    job: &'a Job,
    ucp: &'a Ucp,
    context: Handle,
    workers: [Handle; 2],
    endpoint: Handle,
}

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::UcpLoopback(workload) => Some(loopback(job, workload)),
        _ => None,
    }
}

fn loopback(job: &Job, workload: &UcpLoopback) -> Step {
    if !(1..=1 << 30).contains(&workload.size.0) {
        return Err(Stop::Unable("a message has 1 byte to 1 GiB".into()));
    }
    // UCX looks for a CUDA context as it starts.
    let gpu = Gpu::of_rank(job)?;
    let ucp = Ucp::load(&Library::open(job, UCP_LIBRARY)?)?;
    let (mut links, mut tags) = (Vec::new(), 0..);
    for _ in 0..workload.rounds {
        let link = Link::open(job, &ucp)?;
        for tag in tags.by_ref().take(workload.messages as usize) {
            link.transfer(&gpu, workload.size.0 as usize, tag)?;
        }
        links.push(link);
        job.end_round(workload.size.0);
    }
    links.into_iter().try_for_each(Link::close)
}

impl<'a> Link<'a> {
    fn open(job: &'a Job, ucp: &'a Ucp) -> Step<Self> {
        let (mut context, mut workers, mut endpoint) = (null_mut(), [null_mut(); 2], null_mut());
        let (mut address, mut length, (major, minor)) = (null_mut(), 0, INTERFACE);
        // SAFETY: each call gets parameters with the field that their mask names, and places for its results.
        unsafe {
            let features = Parameters::with_first(FEATURE_TAG);
            job.check("ucp_init", (ucp.ucp_init_version)(major, minor, &features, null(), &mut context))?;
            for worker in &mut workers {
                job.check("ucp_worker_create", (ucp.ucp_worker_create)(context, &Parameters::NONE, worker))?;
            }
            let status = (ucp.ucp_worker_get_address)(workers[1], &mut address, &mut length);
            job.check("ucp_worker_get_address", status)?;
            let peer = Parameters::with_first(address as u64);
            job.check("ucp_ep_create", (ucp.ucp_ep_create)(workers[0], &peer, &mut endpoint))?;
            (ucp.ucp_worker_release_address)(workers[1], address);
        }
        Ok(Self { job, ucp, context, workers, endpoint })
    }

    fn transfer(&self, gpu: &Gpu, length: usize, tag: u64) -> Step {
        let sent = pattern::message(tag as usize);
        let mut zone = [0; GUARD];
        guard::fill(&mut zone);
        let (source, target) = (gpu.allocate(length)?, gpu.allocate_managed(length + GUARD)?);
        gpu.fill(&source, &sent)?;
        gpu.fill(&target, |index| index.checked_sub(length).map_or(0, |past| zone[past]))?;

        let (ucp, plain) = (self.ucp, &Parameters::NONE);
        // SAFETY: both buffers hold `length` bytes, and outlast the requests.
        let (send, receive) = unsafe {
            (
                (ucp.ucp_tag_send_nbx)(self.endpoint, source.pointer(), length, tag, plain),
                (ucp.ucp_tag_recv_nbx)(self.workers[1], target.pointer(), length, tag, u64::MAX, plain),
            )
        };
        self.complete([("ucp_tag_send_nbx", send), ("ucp_tag_recv_nbx", receive)])?;

        let arrived = gpu.read(&target)?;
        self.job.verify(&format!("message {}", tag + 1), &arrived[..length], sent);
        self.job.verify_guard("past the managed buffer", &arrived[length..]);
        gpu.free(source).and_then(|()| gpu.free(target))
    }

    /// Waits for all of `requests`, or for the first failure, after which the others may never end.
    fn complete<const N: usize>(&self, mut requests: [(&str, Handle); N]) -> Step {
        while requests.iter().any(|(_, request)| !request.is_null()) {
            for (call, request) in requests.iter_mut().filter(|(_, request)| !request.is_null()) {
                if ERRORS.contains(&(*request as isize)) {
                    return Err(self.job.error(call, *request as i64));
                }
                // SAFETY: the workers are live, and so is the request until it is freed here.
                unsafe {
                    self.workers.iter().for_each(|worker| _ = (self.ucp.ucp_worker_progress)(*worker));
                    let status = (self.ucp.ucp_request_check_status)(*request);
                    if status != IN_PROGRESS {
                        self.job.check(call, status)?;
                        (self.ucp.ucp_request_free)(std::mem::replace(request, null_mut()));
                    }
                }
            }
        }
        Ok(())
    }

    fn close(self) -> Step {
        // SAFETY: each handle is live, and goes before the one that it belongs to.
        unsafe {
            let request = (self.ucp.ucp_ep_close_nbx)(self.endpoint, &Parameters::NONE);
            self.complete([("ucp_ep_close_nbx", request)])?;
            self.workers.iter().for_each(|worker| (self.ucp.ucp_worker_destroy)(*worker));
            (self.ucp.ucp_cleanup)(self.context);
        }
        Ok(())
    }
}
