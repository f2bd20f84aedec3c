//! A communicator of all ranks, with a GPU for each.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use rankle_protocol::units::Rank;
use rankle_protocol::workload::{Ccl, GPU_VARIABLE, HIP_LIBRARY};
use rankle_workload::{Gpu, Job, Library, Step, Stop, succeeded};

rankle_workload::functions! {
    pub struct Nccl {
        fn ncclGetUniqueId(*mut UniqueId) -> c_int;
        fn ncclCommInitRank(*mut Handle, c_int, UniqueId, c_int) -> c_int;
        fn ncclCommGetAsyncError(Handle, *mut c_int) -> c_int;
        fn ncclCommDestroy(Handle) -> c_int;
        fn ncclAllReduce(*mut c_void, *mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
    }
}

/// A communicator or a stream.
pub type Handle = *mut c_void;

pub const DEFAULT_STREAM: Handle = null_mut();

/// NCCL's `ncclUniqueId`, which is passed by value.
#[repr(C)]
pub struct UniqueId([u8; 128]);

impl Nccl {
    fn unique_id(&self) -> Step<UniqueId> {
        let mut id = UniqueId([0; _]);
        // SAFETY: it fills one id.
        succeeded(unsafe { (self.ncclGetUniqueId)(&mut id) }).map(|()| id)
    }
}

pub fn make_id(job: &Job, ccl: Ccl) -> Step {
    Nccl::load(&Library::open(job, ccl.library())?)?.unique_id().map(drop)
}

pub struct Communicator<'job> {
    pub job: &'job Job,
    pub gpu: Gpu<'job>,
    pub library: Library,
    pub nccl: Nccl,
    pub handle: Handle,
}

impl<'job> Communicator<'job> {
    pub fn join(job: &'job Job, ccl: Ccl) -> Step<Self> {
        let number = super::variable(GPU_VARIABLE)?.unwrap_or(job.rank.0);
        let gpu = match ccl {
            Ccl::Rccl => Gpu::through_hip(job, &Library::open(job, HIP_LIBRARY)?, number),
            _ => Gpu::through_cuda(job, number),
        }?;
        let library = Library::open(job, ccl.library())?;
        let nccl = Nccl::load(&library)?;
        if job.rank == Rank(0) {
            job.publish("id", &nccl.unique_id()?.0)?;
        }
        let id = job.await_from(Rank(0), "id").and_then(|bytes| bytes.try_into().ok()).ok_or(Stop::Failed)?;
        let (mut handle, ranks, rank) = (null_mut(), job.plan.ranks as c_int, job.rank.0 as c_int);
        // SAFETY: it stores one pointer.
        succeeded(unsafe { (nccl.ncclCommInitRank)(&mut handle, ranks, UniqueId(id), rank) })?;
        Ok(Self { job, gpu, library, nccl, handle })
    }

    /// Polls until the default stream is idle, which gives `true`, or until `gives_up` holds.
    pub fn poll_until_idle(&self, mut gives_up: impl FnMut() -> bool) -> Step<bool> {
        while self.gpu.is_busy()? {
            self.poll()?;
            if gives_up() {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(true)
    }

    /// A collective only enqueues, so this is where its errors show, and where a rank is seen to wait.
    fn poll(&self) -> Step {
        const IN_PROGRESS: c_int = 7;
        let mut error: c_int = 0;
        // SAFETY: the communicator is live, and it stores one `int`.
        succeeded(unsafe { (self.nccl.ncclCommGetAsyncError)(self.handle, &mut error) })?;
        // `inject` has recorded an error.
        if error == IN_PROGRESS { Ok(()) } else { succeeded(error) }
    }

    /// A rank that is done must not take its memory from under a peer's kernel, which would then fail.
    pub fn wait_for_peers(&self) -> Step {
        self.job.barrier_doing("done", || self.poll())
    }

    pub fn destroy(self) -> Step {
        self.wait_for_peers()?;
        // SAFETY: the communicator is consumed.
        succeeded(unsafe { (self.nccl.ncclCommDestroy)(self.handle) })
    }

    /// Aborts the communicator, and waits for its kernels to stop.
    pub fn abort(self) -> Step {
        // SAFETY: that is the signature in NCCL's header, and the communicator is consumed.
        succeeded(unsafe {
            self.library.function::<unsafe extern "C" fn(Handle) -> c_int>("ncclCommAbort")?(self.handle)
        })?;
        self.gpu.synchronize()
    }
}
