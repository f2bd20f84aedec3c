//! Workloads on OpenSHMEM.

use std::ffi::c_int;

use rankle_protocol::workload::{OPENSHMEM_LIBRARY, SymmetricPut, Workload};
use rankle_workload::{Job, Library, Step, Stop, pattern};

rankle_workload::functions! {
    struct Shmem {
        fn shmem_init();
        fn shmem_finalize();
        fn shmem_my_pe() -> c_int;
        fn shmem_n_pes() -> c_int;
        fn shmem_malloc(usize) -> *mut u8;
        fn shmem_free(*mut u8);
        fn shmem_barrier_all();
        fn shmem_putmem(*mut u8, *const u8, usize, c_int);
    }
}

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::SymmetricPut(workload) => Some(symmetric_put(job, workload)),
        _ => None,
    }
}

fn symmetric_put(job: &Job, workload: &SymmetricPut) -> Step {
    let shmem = Shmem::load(&Library::open(job, OPENSHMEM_LIBRARY)?)?;
    // SAFETY: these take no pointers, and `shmem_init` comes first.
    let (pe, pes) = unsafe {
        (shmem.shmem_init)();
        ((shmem.shmem_my_pe)(), (shmem.shmem_n_pes)())
    };
    let allocate = |size: u64| {
        // SAFETY: it takes no pointers.
        let block = unsafe { (shmem.shmem_malloc)(size as usize) };
        if block.is_null() { Err(Stop::Failed) } else { Ok(block) }
    };
    let length = workload.block.0 as usize;
    for round in 0..workload.rounds {
        let data = Vec::from_iter((0..length).map(pattern::put(pe as u32, round)));
        let (first, block) = (allocate(workload.first_block.0)?, allocate(workload.block.0)?);
        // SAFETY: `block` has `length` bytes, and the barriers keep the put from racing with our accesses.
        unsafe {
            block.write_bytes(0, length);
            (shmem.shmem_barrier_all)();
            (shmem.shmem_putmem)(block, data.as_ptr(), length, (pe + 1) % pes);
            (shmem.shmem_barrier_all)();
            let sender = (pe + pes - 1) % pes;
            let arrived = std::slice::from_raw_parts(block, length);
            job.verify(&format!("the put from PE {sender}"), arrived, pattern::put(sender as u32, round));
            (shmem.shmem_free)(block);
            (shmem.shmem_free)(first);
        }
        job.end_round(0);
    }
    // SAFETY: it takes no pointers.
    unsafe { (shmem.shmem_finalize)() };
    Ok(())
}
