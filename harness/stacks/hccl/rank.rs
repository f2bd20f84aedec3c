//! Workloads on HCCL.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

use rankle_protocol::event::Event;
use rankle_protocol::units::Rank;
use rankle_protocol::workload::{HCCL_FLOATS_VARIABLE, HCCL_LIBRARY, HcclAllreduce, Workload};
use rankle_workload::npu::{Address, Npu, Stream, print_recent_error};
use rankle_workload::{Job, Library, Step, Stop, succeeded, unset_if_empty};

rankle_workload::functions! {
    struct Hccl {
        fn HcclGetRootInfo(*mut RootInfo) -> i32;
        fn HcclCommInitRootInfo(u32, *const RootInfo, u32, *mut Communicator) -> i32;
        fn HcclCommDestroy(Communicator) -> i32;
        fn HcclAllReduce(Address, Address, u64, i32, i32, Communicator, Stream) -> i32;
    }
}

type RootInfo = [u8; 4108];
type Communicator = *mut c_void;

const INT32: i32 = 2;
const FLOAT32: i32 = 4;
const SUM: i32 = 0;
/// Ints on each side of the result, and their value.
const GUARD: usize = 1024;
const UNTOUCHED: i32 = -0x5a5a_5a5b;

struct Member<'a> {
    job: &'a Job,
    npu: &'a Npu<'a>,
    hccl: Hccl,
    workload: &'a HcclAllreduce,
    /// The ranks that share its communicators.
    team: Range<u32>,
}

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::HcclAllreduce(workload) => Some(allreduce(job, workload)),
        _ => None,
    }
}

fn allreduce(job: &Job, workload: &HcclAllreduce) -> Step {
    unset_if_empty(&[
        "HCCL_HOST_SOCKET_PORT_RANGE",
        "HCCL_NPU_SOCKET_PORT_RANGE",
        "HCCL_DFS_CONFIG",
        "HCCL_OP_EXPANSION_MODE",
    ]);
    let (rank, ranks) = (job.rank.0, job.plan.ranks);
    let split = if workload.second_job { ranks / 2 } else { ranks };
    if split < 2 {
        return Err(Stop::Unable("two jobs need at least 4 ranks".into()));
    }
    let team = if rank < split { 0..split } else { split..ranks };
    Npu::with(job, rank - team.start, |npu| {
        let library = Library::open(job, HCCL_LIBRARY)?;
        let member = Member { job, npu, hccl: Hccl::load(&library)?, workload, team };
        let rounds = (0..workload.rounds).try_for_each(|round| member.round(round));
        rounds.inspect_err(|_| print_recent_error(job, &library))
    })
}

impl Member<'_> {
    fn round(&self, round: u32) -> Step {
        let (job, is_first_job) = (self.job, self.team.start == 0);
        if !is_first_job {
            job.meet()?;
        }
        let mut communicators = Vec::new();
        for number in 0..self.workload.communicators {
            let communicator = self.join(&format!("root-info-{round}-{number}"))?;
            (0..self.workload.sums).try_for_each(|sum| self.sum(communicator, sum))?;
            communicators.push(communicator);
        }
        if is_first_job {
            job.meet()?;
        }
        // A rank that has left a sum out must not also take its links away.
        job.meet()?;
        for communicator in communicators {
            // SAFETY: it is not used again.
            succeeded(unsafe { (self.hccl.HcclCommDestroy)(communicator) })?;
        }
        job.end_round_together()
    }

    fn join(&self, name: &str) -> Step<Communicator> {
        let (job, root) = (self.job, Rank(self.team.start));
        let (mut info, mut communicator): (RootInfo, _) = ([0; _], null_mut());
        if job.rank == root {
            // SAFETY: it fills one `RootInfo`.
            succeeded(unsafe { (self.hccl.HcclGetRootInfo)(&raw mut info) })?;
            job.publish(name, &info)?;
        } else {
            info.copy_from_slice(&job.await_from(root, name).ok_or(Stop::Failed)?);
        }
        let (size, own) = (self.team.len() as u32, job.rank.0 - root.0);
        // SAFETY: it reads one `RootInfo`, and stores one pointer.
        succeeded(unsafe {
            (self.hccl.HcclCommInitRootInfo)(size, &raw const info, own, &raw mut communicator)
        })?;
        Ok(communicator)
    }

    fn sum(&self, communicator: Communicator, number: u32) -> Step {
        let Self { job, npu, hccl, .. } = self;
        let count = self.workload.count as usize;
        let term = |rank: u32, index: usize| (1 + rank * 1000 + number) as i32 + (index % 1000) as i32;
        let datatype = if std::env::var_os(HCCL_FLOATS_VARIABLE).is_some() { FLOAT32 } else { INT32 };
        // One buffer: the terms, a guard, the result, a guard.
        let mut ints = Vec::from_iter((0..count).map(|index| term(job.rank.0, index)));
        ints.resize(2 * (count + GUARD), UNTOUCHED);
        npu.with_buffer(size_of_val(&ints[..]), |terms| {
            npu.write(terms, &ints)?;
            let result = terms + (count + GUARD) * size_of::<i32>();
            npu.with_stream(|stream| {
                // SAFETY: both buffers have `count` ints, and outlast the work on the stream.
                succeeded(unsafe {
                    (hccl.HcclAllReduce)(terms, result, count as u64, datatype, SUM, communicator, stream)
                })?;
                npu.synchronize(stream)
            })?;
            let after: Vec<i32> = npu.read(terms, ints.len())?;
            let (before, rest) = after[count..].split_at(GUARD);
            let (sums, past) = rest.split_at(count);
            job.verify("the sum", sums, |index| self.team.clone().map(|rank| term(rank, index)).sum());
            if before.iter().chain(past).any(|int| *int != UNTOUCHED) {
                job.emit(&Event::Overrun {
                    detail: "memory beside the result of the sum was written".into(),
                });
            }
            Ok(())
        })
    }
}
