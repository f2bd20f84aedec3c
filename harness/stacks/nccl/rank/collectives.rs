//! The workload `NcclCollectives`: which combinations it runs, and the calls for each.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::time::{Duration, Instant};

use rankle_protocol::units::Rank;
use rankle_protocol::workload::CclCollective::{
    Allgather, Allreduce, Alltoall, Broadcast, Gather, Reduce, ReduceScatter, Scatter, SendRecv,
};
use rankle_protocol::workload::{
    COLLECTIVE_VARIABLE, Ccl, CclCollective, CclLayout, CclOperator, CclType, CclWait, NcclCollectives,
    SHORTFALL_VARIABLE, TYPE_VARIABLE,
};
use rankle_workload::{DeviceBuffer, Job, Step, Stop, succeeded};

use super::communicator::{Communicator, DEFAULT_STREAM, Handle};
use super::data::{Data, Format, random};
use super::image::Image;
use super::variable;

rankle_workload::functions! {
    struct Calls {
        fn ncclGetVersion(*mut c_int) -> c_int;
        fn ncclGroupStart() -> c_int;
        fn ncclGroupEnd() -> c_int;
        fn ncclRedOpCreatePreMulSum(*mut c_int, *mut c_void, c_int, c_int, Handle) -> c_int;
        fn ncclRedOpDestroy(c_int, Handle) -> c_int;
        fn ncclBroadcast(*mut c_void, *mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
        fn ncclReduce(*mut c_void, *mut c_void, usize, c_int, c_int, c_int, Handle, Handle) -> c_int;
        fn ncclAllGather(*mut c_void, *mut c_void, usize, c_int, Handle, Handle) -> c_int;
        fn ncclReduceScatter(*mut c_void, *mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
        fn ncclSend(*mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
        fn ncclRecv(*mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;
    }
}

/// `ncclAllToAll`, which not every release has.
type Unrooted = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, c_int, Handle, Handle) -> c_int;
/// `ncclGather` or `ncclScatter`, which not every release has.
type Rooted = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, c_int, c_int, Handle, Handle) -> c_int;

/// How often a watchdog looks for a lost peer. Until it first does, the kernel has time to start waiting.
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(300);

/// One call of a collective.
#[derive(Clone, Copy)]
pub struct Combination {
    pub collective: CclCollective,
    pub data_type: CclType,
    pub operator: Option<CclOperator>,
    pub layout: CclLayout,
    pub count: usize,
}

impl Combination {
    /// Its data does not depend on what else the job runs, so a failure can be run again by itself.
    fn data(&self, job: &Job, seed: u64, round: u32) -> Data {
        let Self { collective, data_type, operator, layout, count } = *self;
        let values = [collective as u64, data_type as u64, operator.map_or(0, |it| it as u64), layout as u64];
        let key = random(random(seed, &values), &[count as u64, round.into()]);
        Data { key, ranks: job.plan.ranks, format: Format::of(data_type), operator }
    }
}

impl fmt::Display for Combination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operator = self.operator.map(|it| format!("{it}, ")).unwrap_or_default();
        write!(f, "{} of {} {} ({operator}{})", self.collective, self.count, self.data_type, self.layout)
    }
}

pub fn run(job: &Job, workload: &NcclCollectives) -> Step {
    let communicator = Communicator::join(job, workload.ccl)?;
    let mut runner = Runner { calls: Calls::load(&communicator.library)?, communicator, workload };
    let finished = runner.run_all();
    if workload.wait == CclWait::Watchdog {
        runner.communicator.abort().and(finished)
    } else {
        finished.and_then(|()| runner.communicator.destroy())
    }
}

struct Runner<'job> {
    communicator: Communicator<'job>,
    calls: Calls,
    workload: &'job NcclCollectives,
}

impl Runner<'_> {
    fn run_all(&self) -> Step {
        let (job, combinations) = (self.communicator.job, self.combinations()?);
        job.note("combinations", combinations.len());
        for round in 0..self.workload.rounds {
            for combination in &combinations {
                // The last line of the log then says where a job has stopped.
                println!("{combination}");
                if !self.run_one(combination, &combination.data(job, self.workload.seed, round))? {
                    return Ok(());
                }
            }
            job.end_round(0);
        }
        if self.workload.wait == CclWait::Watchdog { self.communicator.wait_for_peers() } else { Ok(()) }
    }

    fn combinations(&self) -> Step<Vec<Combination>> {
        let (job, workload) = (self.communicator.job, self.workload);
        let mut collectives =
            variable(COLLECTIVE_VARIABLE)?.map_or(workload.collectives.clone(), |it| vec![it]);
        // These three came together.
        if self.alltoall().is_err() {
            collectives.retain(|it| !matches!(it, Alltoall | Gather | Scatter));
        }
        let mut types = variable(TYPE_VARIABLE)?.map_or(workload.types.clone(), |it| vec![it]);
        if !self.has_fp8()? {
            types.retain(|it| !matches!(it, CclType::Fp8E4m3 | CclType::Fp8E5m2));
        }
        let mut all = Vec::new();
        for collective in collectives {
            let operators = match collective {
                Allreduce | Reduce | ReduceScatter => {
                    Vec::from_iter(workload.operators.iter().copied().map(Some))
                }
                _ => vec![None],
            };
            let mut own = Vec::new();
            for &data_type in &types {
                for &operator in &operators {
                    for &layout in &workload.layouts {
                        let with = |&count| Combination {
                            collective,
                            data_type,
                            operator,
                            layout,
                            count: count as usize,
                        };
                        own.extend(workload.counts.iter().map(with));
                    }
                }
            }
            own.retain(|it| it.data(job, 0, 0).is_exact());
            own.retain(|it| !(matches!(collective, SendRecv | Alltoall) && it.layout.is_in_place()));
            if workload.sample > 0 {
                own.sort_by_key(|it| it.data(job, workload.seed, 0).key);
                own.truncate(workload.sample as usize);
            }
            all.extend(own);
        }
        let reason = "no combination of these collectives, types, operators, layouts and counts can run here";
        if all.is_empty() { Err(Stop::Unable(reason.into())) } else { Ok(all) }
    }

    fn alltoall(&self) -> Step<Unrooted> {
        let function = |name| {
            // SAFETY: that is the signature in the headers of both libraries.
            unsafe { self.communicator.library.function(name) }
        };
        function("ncclAllToAll").or_else(|_| function("ncclAlltoAll"))
    }

    /// Both libraries have the formats of the Open Compute Project from 2.24, on some GPUs.
    fn has_fp8(&self) -> Step<bool> {
        let (Communicator { job, gpu, .. }, mut version) = (&self.communicator, 0);
        // SAFETY: it stores one `int`.
        job.check("ncclGetVersion", unsafe { (self.calls.ncclGetVersion)(&mut version) })?;
        Ok(version >= 22_400
            && match self.workload.ccl {
                Ccl::Nccl => gpu.compute_capability()? >= [9, 0],
                // A gfx942 has other formats under the same names.
                _ => gpu.compute_capability()? != [9, 4],
            })
    }

    /// Gives `false` if the watchdog has given up on it.
    fn run_one(&self, combination: &Combination, data: &Data) -> Step<bool> {
        let Communicator { job, gpu, .. } = &self.communicator;
        let mut image = Image::new(combination, data, job.rank.0);
        let length = match variable::<usize>(SHORTFALL_VARIABLE)? {
            Some(shortfall) => image.result.end.saturating_sub(shortfall).max(image.result.start),
            None => image.bytes.len(),
        };
        let buffer = gpu.allocate(length)?;
        gpu.write(&buffer, &image.bytes)?;
        self.enqueue(combination, data, &image, &buffer)?;
        if !self.wait()? {
            return Ok(false);
        }
        gpu.read_into(&buffer, &mut image.bytes)?;
        gpu.free(buffer)?;
        image.verify(job);
        Ok(true)
    }

    fn enqueue(&self, combination: &Combination, data: &Data, image: &Image, buffer: &DeviceBuffer) -> Step {
        let (Communicator { job, library, nccl, handle, .. }, calls) = (&self.communicator, &self.calls);
        let at = |offset| buffer.pointer().wrapping_byte_add(offset);
        let (from, to, comm, stream) =
            (at(image.terms.start), at(image.result.start), *handle, DEFAULT_STREAM);
        let (count, data_type, root) =
            (combination.count, combination.data_type as c_int, data.root() as c_int);
        let (rank, ranks) = (job.rank.0 as c_int, job.plan.ranks as c_int);
        let is_premulsum = combination.operator == Some(CclOperator::Premulsum);
        let mut operator = combination.operator.map_or(0, |it| it as c_int);
        // SAFETY: the image has the scalar at its start, and room for all that the collective reads and writes. The
        // buffer is as long, unless the case is about one that is too short, and outlasts the work on the stream.
        unsafe {
            if is_premulsum {
                const ON_DEVICE: c_int = 0;
                const ON_HOST: c_int = 1;
                let on_host = (image.bytes.as_ptr().cast_mut().cast(), ON_HOST);
                let (scalar, place) = if data.key >> 63 == 0 { (at(0), ON_DEVICE) } else { on_host };
                let status = (calls.ncclRedOpCreatePreMulSum)(&mut operator, scalar, data_type, place, comm);
                job.check("ncclRedOpCreatePreMulSum", status)?;
            }
            succeeded(match combination.collective {
                Allreduce => (nccl.ncclAllReduce)(from, to, count, data_type, operator, comm, stream),
                Broadcast => (calls.ncclBroadcast)(from, to, count, data_type, root, comm, stream),
                Reduce => (calls.ncclReduce)(from, to, count, data_type, operator, root, comm, stream),
                Allgather => (calls.ncclAllGather)(from, to, count, data_type, comm, stream),
                ReduceScatter => {
                    (calls.ncclReduceScatter)(from, to, count, data_type, operator, comm, stream)
                }
                Alltoall => self.alltoall()?(from, to, count, data_type, comm, stream),
                Gather => {
                    library.function::<Rooted>("ncclGather")?(from, to, count, data_type, root, comm, stream)
                }
                Scatter => {
                    library.function::<Rooted>("ncclScatter")?(from, to, count, data_type, root, comm, stream)
                }
                SendRecv => {
                    succeeded((calls.ncclGroupStart)())?;
                    succeeded((calls.ncclSend)(from, count, data_type, (rank + 1) % ranks, comm, stream))?;
                    succeeded((calls.ncclRecv)(
                        to,
                        count,
                        data_type,
                        (rank + ranks - 1) % ranks,
                        comm,
                        stream,
                    ))?;
                    (calls.ncclGroupEnd)()
                }
            })?;
            if is_premulsum {
                job.check("ncclRedOpDestroy", (calls.ncclRedOpDestroy)(operator, comm))?;
            }
        }
        Ok(())
    }

    /// Gives `false` if the watchdog has given up.
    fn wait(&self) -> Step<bool> {
        let Communicator { job, gpu, .. } = &self.communicator;
        let has_lost_peer = || (0..job.plan.ranks).any(|rank| job.folder.rank(Rank(rank)).exit().exists());
        let mut next_look = Instant::now() + WATCHDOG_INTERVAL;
        match self.workload.wait {
            CclWait::Synchronize => gpu.synchronize().map(|()| true),
            CclWait::Poll => self.communicator.poll_until_idle(|| false),
            CclWait::Watchdog => self.communicator.poll_until_idle(|| {
                let is_due = Instant::now() >= next_look;
                if is_due {
                    next_look += WATCHDOG_INTERVAL;
                }
                is_due && has_lost_peer()
            }),
        }
    }
}
