//! Workloads on NCCL and RCCL.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use rankle_protocol::guard;
use rankle_protocol::units::Rank;
use rankle_protocol::workload::{Ccl, GPU_VARIABLE, HIP_LIBRARY, NcclAllreduce, NcclUniqueId, Workload};
use rankle_workload::{Gpu, Job, Library, Step, Stop, succeeded};

rankle_workload::functions! {
    struct Nccl {
        fn ncclGetUniqueId(*mut UniqueId) -> c_int;
        fn ncclCommInitRank(*mut Handle, c_int, UniqueId, c_int) -> c_int;
        fn ncclCommGetAsyncError(Handle, *mut c_int) -> c_int;
        fn ncclCommDestroy(Handle) -> c_int;
        fn ncclAllReduce(*mut i32, *mut i32, usize, c_int, c_int, Handle, Handle) -> c_int;
    }
}

type Handle = *mut c_void;

/// NCCL's `ncclUniqueId`, which is passed by value.
#[repr(C)]
struct UniqueId([u8; 128]);

const INT32: c_int = 2;
const SUM: c_int = 0;
const IN_PROGRESS: c_int = 7;
/// `int`s on each side of the result.
const GUARD: usize = 1024;
const MOST_INTS: u32 = 1 << 28;

impl Nccl {
    fn unique_id(&self) -> Step<UniqueId> {
        let mut id = UniqueId([0; _]);
        // SAFETY: it fills one id.
        succeeded(unsafe { (self.ncclGetUniqueId)(&mut id) }).map(|()| id)
    }
}

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::NcclUniqueId(workload) => Some(unique_id(job, workload)),
        Workload::NcclAllreduce(workload) => Some(allreduce(job, workload)),
        _ => None,
    }
}

fn unique_id(job: &Job, workload: &NcclUniqueId) -> Step {
    Nccl::load(&Library::open(job, workload.ccl.library())?)?.unique_id().map(drop)
}

fn allreduce(job: &Job, workload: &NcclAllreduce) -> Step {
    if !(1..=MOST_INTS).contains(&workload.count) {
        return Err(Stop::Unable(format!("a rank sums 1 to {MOST_INTS} ints")));
    }
    let unable = |text| Stop::Unable(format!("{GPU_VARIABLE} is {text:?}, and must be a device's number"));
    let number =
        std::env::var(GPU_VARIABLE).map_or(Ok(job.rank.0), |text| text.parse().map_err(|_| unable(text)));
    let gpu = match workload.ccl {
        Ccl::Rccl => Gpu::through_hip(job, &Library::open(job, HIP_LIBRARY)?, number?),
        _ => Gpu::through_cuda(job, number?),
    }?;
    let member = Member::join(job, Nccl::load(&Library::open(job, workload.ccl.library())?)?)?;
    for round in 0..workload.rounds {
        member.round(&gpu, workload, round)?;
        job.end_round(0);
    }
    // A rank that is done must not take its memory from under a peer's kernel, which would then fail.
    job.barrier_doing("done", || member.poll())?;
    // SAFETY: the communicator is not used again.
    succeeded(unsafe { (member.nccl.ncclCommDestroy)(member.communicator) })
}

struct Member<'job> {
    job: &'job Job,
    nccl: Nccl,
    communicator: Handle,
}

impl<'job> Member<'job> {
    fn join(job: &'job Job, nccl: Nccl) -> Step<Self> {
        if job.rank == Rank(0) {
            job.publish("id", &nccl.unique_id()?.0)?;
        }
        let id = job.await_from(Rank(0), "id").and_then(|bytes| bytes.try_into().ok()).ok_or(Stop::Failed)?;
        let (mut communicator, ranks, rank) = (null_mut(), job.plan.ranks as c_int, job.rank.0 as c_int);
        // SAFETY: it stores one pointer.
        succeeded(unsafe { (nccl.ncclCommInitRank)(&mut communicator, ranks, UniqueId(id), rank) })?;
        Ok(Self { job, nccl, communicator })
    }

    fn round(&self, gpu: &Gpu, workload: &NcclAllreduce, round: u32) -> Step {
        let (job, count) = (self.job, workload.count as usize);
        let term = |rank: u32, index: usize| (1 + rank * 100 + round % 97) as i32 + (index % 1009) as i32;
        // One buffer holds the terms, a guard, the result and a guard.
        let mut ints = Vec::from_iter((0..count).map(|index| term(job.rank.0, index)));
        ints.resize(2 * (count + GUARD), 0);
        let result = count + GUARD..2 * count + GUARD;
        let zones = [("before", count..result.start), ("past", result.end..ints.len())];
        zones.iter().for_each(|(_, zone)| guard::fill(bytes(&mut ints[zone.clone()])));

        let buffer = gpu.allocate(size_of_val(&ints[..]))?;
        gpu.write(&buffer, bytes(&mut ints))?;
        if !workload.copies_only {
            let terms = buffer.pointer().cast::<i32>();
            let (sums, stream) = (terms.wrapping_add(result.start), null_mut());
            // SAFETY: both parts of the buffer hold `count` ints, and it outlasts the work on the stream.
            succeeded(unsafe {
                (self.nccl.ncclAllReduce)(terms, sums, count, INT32, SUM, self.communicator, stream)
            })?;
        }
        while gpu.is_busy()? {
            self.poll()?;
            std::thread::sleep(Duration::from_micros(200));
        }
        gpu.read_into(&buffer, bytes(&mut ints))?;
        gpu.free(buffer)?;

        if !workload.copies_only {
            let sum = |index| (0..job.plan.ranks).map(|rank| term(rank, index)).sum();
            job.verify(&format!("sum {}", round + 1), &ints[result], sum);
        }
        for (side, zone) in zones {
            job.verify_guard(format_args!("{side} the sum"), bytes(&mut ints[zone]));
        }
        Ok(())
    }

    /// A collective only enqueues, so this is where its errors show, and where a rank is seen to wait.
    fn poll(&self) -> Step {
        let mut error: c_int = 0;
        // SAFETY: the communicator is live, and it stores one `int`.
        succeeded(unsafe { (self.nccl.ncclCommGetAsyncError)(self.communicator, &mut error) })?;
        // `inject` has recorded an error.
        if error == IN_PROGRESS { Ok(()) } else { succeeded(error) }
    }
}

fn bytes(ints: &mut [i32]) -> &mut [u8] {
    // SAFETY: any bytes are valid for both types.
    unsafe { ints.align_to_mut().1 }
}
