//! Messages between GPU buffers that are freed after each.

use mpi::ffi;
use rankle_protocol::event::Event;
use rankle_protocol::guard;
use rankle_protocol::workload::DeviceMessages;
use rankle_workload::{DeviceBuffer, Gpu, Job, Step, Stop};

use crate::world::{World, check};

/// The end of each buffer is a guard zone, so that buffers keep their round sizes.
const GUARD: usize = 4096;

pub fn run(job: &Job, workload: &DeviceMessages) -> Step {
    let size = workload.size.0 as usize;
    if !(2 * GUARD..=i32::MAX as usize).contains(&size) {
        return Err(Stop::Unable("a buffer has at least 8 KiB, and less than 2 GiB".into()));
    }
    // An MPI looks for a context as it starts.
    let gpu = Gpu::of_rank(job)?;
    World::run(job, false, |world| {
        // SAFETY: the communicator is predefined.
        let barrier = || check(unsafe { ffi::MPI_Barrier(world.comm) });
        let mut kept = None;
        for round in 0..workload.rounds {
            let buffer = kept.take().map_or_else(|| gpu.allocate(size), Ok)?;
            exchange(world, &gpu, &buffer, size - GUARD, round)?;
            if workload.keep_buffers {
                kept = Some(buffer);
            } else {
                gpu.free(buffer)?;
            }
            // Ranks may share a device, so none allocates while another measures.
            barrier()?;
            job.end_round(0);
            barrier()?;
        }
        kept.map_or(Ok(()), |buffer| gpu.free(buffer))
    })
}

fn exchange(world: &World, gpu: &Gpu, buffer: &DeviceBuffer, length: usize, round: u32) -> Step {
    let World { job, comm, rank, .. } = *world;
    let sent = |index: usize| 1 + ((index + index / 251 + 7 * round as usize) % 255) as u8;
    let mut zone = [0; GUARD];
    // The sender's zone stays zero, so that a copy of it shows.
    guard::fill(if rank == 0 { &mut [] } else { &mut zone });
    gpu.fill(buffer, |index| {
        index.checked_sub(length).map_or(if rank == 0 { sent(index) } else { 0 }, |past| zone[past])
    })?;
    // SAFETY: the buffer holds `length` bytes, and a GPU-aware MPI takes its address.
    unsafe {
        let (data, count, byte) = (buffer.pointer(), length as i32, ffi::RSMPI_UINT8_T);
        match rank {
            0 => return check(ffi::MPI_Send(data, count, byte, 1, 0, comm)),
            1 => check(ffi::MPI_Recv(data, count, byte, 0, 0, comm, ffi::RSMPI_STATUS_IGNORE))?,
            _ => return Ok(()),
        }
    }
    let arrived = gpu.read(buffer)?;
    job.verify(&format!("message {} from rank 0", round + 1), &arrived[..length], sent);
    if let Some(damage) = guard::damage(&arrived[length..]) {
        job.emit(&Event::Overrun {
            detail: format!("{} bytes past the device buffer were written", damage.len()),
        });
    }
    Ok(())
}
