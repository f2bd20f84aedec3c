//! Messages between GPU buffers that are freed after each.

use std::time::Instant;

use mpi::ffi;
use rankle_protocol::guard;
use rankle_protocol::workload::DeviceMessages;
use rankle_workload::{DeviceBuffer, Gpu, Job, Library, Step, Stop, pattern, succeeded};

use crate::world::{World, create};

/// The end of each buffer is a guard zone, so that buffers keep their round sizes.
const GUARD: usize = 4096;
const MOST_IN_FLIGHT: u32 = 4096;

pub fn run(job: &Job, workload: &DeviceMessages) -> Step {
    let size = workload.size.0 as usize;
    if !(2 * GUARD..=i32::MAX as usize).contains(&size) {
        return Err(Stop::Unable("a buffer has at least 8 KiB, and less than 2 GiB".into()));
    }
    if !(1..=MOST_IN_FLIGHT).contains(&workload.in_flight) {
        return Err(Stop::Unable(format!("1 to {MOST_IN_FLIGHT} messages can be in flight")));
    }
    // An MPI looks for a context as it starts.
    let mut gpu = Gpu::of_rank(job)?;
    // MPICH and its derivatives learn of a free only by interposing on the call, and ask to be linked first for that.
    let mpi = Library::containing(ffi::MPI_Get_library_version as *const () as usize);
    mpi.iter().filter(|_| !workload.bypass_free_hook).for_each(|mpi| gpu.use_free_hook(mpi));
    World::run(job, false, |world| {
        let allocate = || {
            let buffers = (0..workload.in_flight).map(|_| gpu.allocate(size)).collect::<Step<_>>()?;
            Ok(Batch { world, gpu: &gpu, buffers, length: size - GUARD })
        };
        // Open MPI connects at the first message, and that one would go through the host.
        barrier(world)?;
        let mut kept = None;
        for round in 0..workload.rounds {
            let batch = kept.take().map_or_else(allocate, Ok)?;
            batch.checked(round, || batch.transfer())?;
            if workload.keep_buffers {
                kept = Some(batch);
            } else {
                batch.free()?;
            }
            // Ranks may share a device, so none allocates while another measures.
            barrier(world)?;
            job.end_round(0);
            barrier(world)?;
        }
        if workload.bandwidth {
            let batch = kept.take().map_or_else(allocate, Ok)?;
            batch.checked(workload.rounds, || batch.note_bandwidth())?;
            kept = Some(batch);
        }
        kept.map_or(Ok(()), Batch::free)
    })
}

fn barrier(world: &World) -> Step {
    // SAFETY: the communicator is predefined.
    succeeded(unsafe { ffi::MPI_Barrier(world.comm) })
}

/// The buffers of the messages that are under way together.
struct Batch<'a> {
    world: &'a World<'a>,
    gpu: &'a Gpu<'a>,
    buffers: Vec<DeviceBuffer>,
    /// The length of each message.
    length: usize,
}

impl Batch<'_> {
    /// Fills the buffers, lets `transfer` move them, and verifies what arrived.
    fn checked(&self, round: u32, transfer: impl FnOnce() -> Step) -> Step {
        let (World { job, rank, .. }, length) = (*self.world, self.length);
        let numbered = || (round as usize * self.buffers.len()..).zip(&self.buffers);
        let mut zone = [0; GUARD];
        // The sender's zone stays zero, so that a copy of it shows.
        guard::fill(if rank == 0 { &mut [] } else { &mut zone });
        for (message, buffer) in numbered() {
            let sent = pattern::message(message);
            self.gpu.fill(buffer, |index| {
                index.checked_sub(length).map_or(if rank == 0 { sent(index) } else { 0 }, |past| zone[past])
            })?;
        }
        transfer()?;
        for (message, buffer) in numbered().filter(|_| rank == 1) {
            let arrived = self.gpu.read(buffer)?;
            job.verify(
                &format!("message {} from rank 0", message + 1),
                &arrived[..length],
                pattern::message(message),
            );
            job.verify_guard("past the device buffer", &arrived[length..]);
        }
        Ok(())
    }

    fn transfer(&self) -> Step {
        let (World { comm, rank, .. }, count) = (*self.world, self.length as i32);
        // SAFETY: each buffer holds `count` bytes and outlives its request, and a GPU-aware MPI takes its address.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            let start = |buffer: &DeviceBuffer| match rank {
                0 => create(|request| ffi::MPI_Isend(buffer.pointer(), count, byte, 1, 0, comm, request)),
                _ => create(|request| ffi::MPI_Irecv(buffer.pointer(), count, byte, 0, 0, comm, request)),
            };
            match (rank, &self.buffers[..]) {
                (2.., _) => Ok(()),
                (0, [only]) => succeeded(ffi::MPI_Send(only.pointer(), count, byte, 1, 0, comm)),
                (_, [only]) => succeeded(ffi::MPI_Recv(
                    only.pointer(),
                    count,
                    byte,
                    0,
                    0,
                    comm,
                    ffi::RSMPI_STATUS_IGNORE,
                )),
                (_, buffers) => {
                    let mut requests = buffers.iter().map(start).collect::<Step<Vec<_>>>()?;
                    succeeded(ffi::MPI_Waitall(
                        requests.len() as i32,
                        requests.as_mut_ptr(),
                        ffi::RSMPI_STATUSES_IGNORE,
                    ))
                }
            }
        }
    }

    /// Measures the bandwidth. The median ignores the first trial, which pays for attaching, and any that was
    /// disturbed.
    fn note_bandwidth(&self) -> Step {
        const TRIALS: usize = 7;
        let repeats = 16_usize.div_ceil(self.buffers.len());
        let trial = |_| {
            barrier(self.world)?;
            let start = Instant::now();
            (0..repeats).try_for_each(|_| self.transfer())?;
            barrier(self.world).map(|()| start.elapsed())
        };
        let mut times = (0..TRIALS).map(trial).collect::<Step<Vec<_>>>()?;
        times.sort();
        let bytes = (repeats * self.buffers.len() * self.length) as f64;
        self.world.job.note(DeviceMessages::BANDWIDTH, (bytes / times[TRIALS / 2].as_secs_f64()) as u64);
        Ok(())
    }

    fn free(self) -> Step {
        self.buffers.into_iter().try_for_each(|buffer| self.gpu.free(buffer))
    }
}
