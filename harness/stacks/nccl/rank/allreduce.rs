//! The workload `NcclAllreduce`.

use std::ffi::c_int;

use rankle_protocol::guard;
use rankle_protocol::workload::{CclOperator, CclType, NcclAllreduce};
use rankle_workload::{Job, Step, Stop, succeeded};

use super::communicator::{Communicator, DEFAULT_STREAM};

/// `int`s on each side of the result.
const GUARD: usize = 1024;
const MOST_INTS: u32 = 1 << 28;

pub fn run(job: &Job, workload: &NcclAllreduce) -> Step {
    if !(1..=MOST_INTS).contains(&workload.count) {
        return Err(Stop::Unable(format!("a rank sums 1 to {MOST_INTS} ints")));
    }
    let communicator = Communicator::join(job, workload.ccl)?;
    for round in 0..workload.rounds {
        sum(&communicator, workload, round)?;
        job.end_round(0);
    }
    communicator.destroy()
}

fn sum(communicator: &Communicator, workload: &NcclAllreduce, round: u32) -> Step {
    let Communicator { job, gpu, nccl, handle, .. } = communicator;
    let count = workload.count as usize;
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
        let terms = buffer.pointer();
        let sums = terms.wrapping_byte_add(result.start * size_of::<i32>());
        let (int32, sum) = (CclType::Int32 as c_int, CclOperator::Sum as c_int);
        // SAFETY: both parts of the buffer hold `count` ints, and it outlasts the work on the stream.
        succeeded(unsafe { (nccl.ncclAllReduce)(terms, sums, count, int32, sum, *handle, DEFAULT_STREAM) })?;
    }
    communicator.poll_until_idle(|| false)?;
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

fn bytes(ints: &mut [i32]) -> &mut [u8] {
    // SAFETY: any bytes are valid for both types.
    unsafe { ints.align_to_mut().1 }
}
