//! The part of `ucp.h` that the workloads use.
//!
//! Each of UCP's parameter structs starts with a mask of the fields that are set, and grows only at its end. So one
//! layout serves every release.

use std::ffi::{c_uint, c_void};
use std::ptr::{null, null_mut};

use rankle_protocol::workload::UCP_LIBRARY;
use rankle_workload::{Job, Library, Step, Stop};

pub type Handle = *mut c_void;
/// `ucs_status_t` is a packed enum.
pub type Status = i8;

rankle_workload::functions! {
    pub struct Ucp {
        fn ucp_init_version(c_uint, c_uint, *const Parameters, *const c_void, *mut Handle) -> Status;
        fn ucp_cleanup(Handle);
        fn ucp_worker_create(Handle, *const Parameters, *mut Handle) -> Status;
        fn ucp_worker_destroy(Handle);
        fn ucp_worker_progress(Handle) -> c_uint;
        fn ucp_worker_get_address(Handle, *mut Handle, *mut usize) -> Status;
        fn ucp_worker_release_address(Handle, Handle);
        fn ucp_listener_create(Handle, *const ListenerParameters, *mut Handle) -> Status;
        fn ucp_listener_destroy(Handle);
        fn ucp_ep_create(Handle, *const EndpointParameters, *mut Handle) -> Status;
        fn ucp_ep_close_nbx(Handle, *const RequestParameters) -> Handle;
        fn ucp_tag_send_nbx(Handle, *const c_void, usize, u64, *const RequestParameters) -> Handle;
        fn ucp_tag_send_sync_nbx(Handle, *const c_void, usize, u64, *const RequestParameters) -> Handle;
        fn ucp_tag_recv_nbx(Handle, *mut c_void, usize, u64, u64, *const RequestParameters) -> Handle;
        fn ucp_request_check_status(Handle) -> Status;
        fn ucp_request_free(Handle);
    }
}

/// The oldest interface that has all the calls above. A library warns only of one newer than its own.
const INTERFACE: (c_uint, c_uint) = (1, 10);
const IN_PROGRESS: Status = 1;
/// A request whose address is in this range is an error code.
const ERRORS: std::ops::Range<isize> = -100..0;
/// The mask with which a receive takes only its own tag.
pub const WHOLE_TAG: u64 = u64::MAX;

impl Ucp {
    pub fn open(job: &Job) -> Step<Self> {
        Self::load(&Library::open(job, UCP_LIBRARY)?)
    }

    /// A new context for tagged messages, and its workers.
    pub fn create_context<const WORKERS: usize>(&self) -> Step<(Handle, [Handle; WORKERS])> {
        let (mut context, mut workers, (major, minor)) = (null_mut(), [null_mut(); WORKERS], INTERFACE);
        // SAFETY: each call gets parameters with the fields that their mask names, and a place for its result.
        unsafe {
            succeeded((self.ucp_init_version)(major, minor, &Parameters::TAG_FEATURE, null(), &mut context))?;
            for worker in &mut workers {
                succeeded((self.ucp_worker_create)(context, &Parameters::NONE, worker))?;
            }
        }
        Ok((context, workers))
    }

    /// Waits for all of `requests`, or for the first failure, after which the others may never end.
    ///
    /// # Safety
    /// The workers are live, and each request is what one of their calls has returned.
    pub unsafe fn complete<const N: usize>(&self, workers: &[Handle], mut requests: [Handle; N]) -> Step {
        if requests.iter().any(|request| ERRORS.contains(&(*request as isize))) {
            return Err(Stop::Failed);
        }
        while requests.iter().any(|request| !request.is_null()) {
            for request in requests.iter_mut().filter(|request| !request.is_null()) {
                // SAFETY: the workers are live, and so is the request until it is freed here.
                unsafe {
                    workers.iter().for_each(|worker| _ = (self.ucp_worker_progress)(*worker));
                    let status = (self.ucp_request_check_status)(*request);
                    if status != IN_PROGRESS {
                        succeeded(status)?;
                        (self.ucp_request_free)(std::mem::replace(request, null_mut()));
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn succeeded(status: Status) -> Step {
    rankle_workload::succeeded(status.into())
}

/// `ucp_params_t`, and any other such struct with no field set.
#[repr(C)]
pub struct Parameters {
    mask: u64,
    features: u64,
    unset: [u64; 62],
}

impl Parameters {
    const NONE: Self = Self { mask: 0, features: 0, unset: [0; 62] };
    const TAG_FEATURE: Self = Self { mask: 1, features: 1, ..Self::NONE };
}

/// `ucp_request_param_t`.
#[repr(C)]
pub struct RequestParameters {
    mask: u32,
    flags: u32,
    unset: [u64; 31],
}

impl RequestParameters {
    pub const NONE: Self = Self { mask: 0, flags: 0, unset: [0; 31] };
    /// Closes an endpoint without waiting for its peer.
    pub const FORCE_CLOSE: Self = Self { mask: 1 << 4, flags: 1, ..Self::NONE };
}

/// `ucs_sock_addr_t`.
#[repr(C)]
#[derive(Default)]
struct SocketAddress {
    address: *const libc::sockaddr_in,
    length: libc::socklen_t,
}

impl SocketAddress {
    fn of(address: &libc::sockaddr_in) -> Self {
        Self { address, length: size_of_val(address) as libc::socklen_t }
    }
}

/// `ucp_listener_params_t`.
#[repr(C)]
pub struct ListenerParameters {
    mask: u64,
    address: SocketAddress,
    accept_handler: [usize; 2],
    on_request: extern "C" fn(Handle, Handle),
    on_request_argument: Handle,
}

impl ListenerParameters {
    /// The worker hands each connection request to `on_request` as it makes progress.
    pub fn new(address: &libc::sockaddr_in, on_request: extern "C" fn(Handle, Handle)) -> Self {
        const ADDRESS_AND_REQUEST_HANDLER: u64 = 1 | 1 << 2;
        Self {
            mask: ADDRESS_AND_REQUEST_HANDLER,
            address: SocketAddress::of(address),
            accept_handler: [0; 2],
            on_request,
            on_request_argument: null_mut(),
        }
    }
}

/// `ucp_ep_params_t`.
#[repr(C)]
#[derive(Default)]
pub struct EndpointParameters {
    mask: u64,
    worker_address: Handle,
    error_mode: c_uint,
    on_error: Option<extern "C" fn(Handle, Handle, Status)>,
    on_error_argument: Handle,
    user_data: Handle,
    flags: c_uint,
    socket_address: SocketAddress,
    connection_request: Handle,
    unset: [u64; 16],
}

impl EndpointParameters {
    const WORKER_ADDRESS: u64 = 1;
    const ERROR_MODE_AND_HANDLER: u64 = 1 << 1 | 1 << 2;
    const SOCKET_ADDRESS_AND_FLAGS: u64 = 1 << 4 | 1 << 5;
    const CONNECTION_REQUEST: u64 = 1 << 6;

    pub fn to_worker(worker_address: Handle) -> Self {
        Self { mask: Self::WORKER_ADDRESS, worker_address, ..Self::default() }
    }

    pub fn to_server(address: &libc::sockaddr_in) -> Self {
        const CLIENT_SERVER: c_uint = 1;
        let socket_address = SocketAddress::of(address);
        Self {
            flags: CLIENT_SERVER,
            socket_address,
            ..Self::noticing_failures(Self::SOCKET_ADDRESS_AND_FLAGS)
        }
    }

    pub fn to_client(connection_request: Handle) -> Self {
        Self { connection_request, ..Self::noticing_failures(Self::CONNECTION_REQUEST) }
    }

    /// Only in this mode does UCP promise to fail the requests of an endpoint whose peer has gone.
    fn noticing_failures(mask: u64) -> Self {
        const PEER_MODE: c_uint = 1;
        // With no handler, UCX logs an error also for a peer that has finished and closed its end.
        extern "C" fn ignore(_argument: Handle, _endpoint: Handle, _status: Status) {}
        let mask = mask | Self::ERROR_MODE_AND_HANDLER;
        Self { mask, error_mode: PEER_MODE, on_error: Some(ignore), ..Self::default() }
    }
}
