//! Workloads on MemFabric.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;

use rankle_protocol::workload::{
    MEMFABRIC_LIBRARIES, MemfabricPut, STORE_PORT, STORE_URL_VARIABLE, Workload,
};
use rankle_workload::npu::{Address, Npu};
use rankle_workload::{Job, Library, Step, Stop, pattern, succeeded};

rankle_workload::functions! {
    struct Smem {
        fn smem_init(u32) -> i32;
        fn smem_uninit();
        fn smem_set_log_level(i32) -> i32;
        fn smem_set_conf_store_tls(bool, *const c_char, u32) -> i32;
        fn smem_shm_config_init(*mut Config) -> i32;
        fn smem_shm_init(*const c_char, u32, u32, u16, *mut Config) -> i32;
        fn smem_shm_uninit(u32);
        fn smem_shm_create(u32, u32, u32, u64, u32, u32, *mut Address) -> *mut c_void;
        fn smem_shm_get_symmetric_size(*mut c_void) -> u64;
        fn smem_shm_control_barrier(*mut c_void) -> i32;
        fn smem_shm_destroy(*mut c_void, u32) -> i32;
    }
}

/// `smem_shm_config_t`.
#[derive(Default)]
#[repr(C)]
struct Config {
    init_timeout: u32,
    create_timeout: u32,
    control_timeout: u32,
    start_store: bool,
    flags: u32,
}

const _: () = assert!(size_of::<Config>() == 20 && std::mem::offset_of!(Config, flags) == 16);

const ERRORS_ONLY: i32 = 3;
const MTE: u32 = 1;
const MESSAGE: usize = 4096;

struct Fabric<'a> {
    job: &'a Job,
    npu: &'a Npu<'a>,
    smem: Smem,
    workload: &'a MemfabricPut,
}

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::MemfabricPut(workload) => Some(put(job, workload)),
        _ => None,
    }
}

fn put(job: &Job, workload: &MemfabricPut) -> Step {
    Npu::with(job, job.rank.0, |npu| {
        let [core, interface] = MEMFABRIC_LIBRARIES;
        Library::open(job, core)?;
        let fabric = Fabric { job, npu, smem: Smem::load(&Library::open(job, interface)?)?, workload };
        if !workload.restart {
            return fabric.while_started(|| {
                (0..workload.rounds)
                    .try_for_each(|round| fabric.with_heap(round).and_then(|()| job.end_round_together()))
            });
        }
        (0..workload.rounds).try_for_each(|round| {
            fabric.while_started(|| fabric.with_heap(round).and_then(|()| job.meet()))?;
            job.end_round_together()
        })
    })
}

impl Fabric<'_> {
    fn start(&self) -> Step {
        let Self { job, smem, .. } = self;
        let (url, mut config) = (store_url(), Config::default());
        // SAFETY: the address and the configuration outlive the calls, which copy them.
        unsafe {
            job.check("smem_set_log_level", (smem.smem_set_log_level)(ERRORS_ONLY))?;
            job.check("smem_init", (smem.smem_init)(0))?;
            job.check("smem_set_conf_store_tls", (smem.smem_set_conf_store_tls)(false, null(), 0))?;
            job.check("smem_shm_config_init", (smem.smem_shm_config_init)(&raw mut config))?;
            config.control_timeout = self.workload.barrier_timeout;
            let device = self.npu.device as u16;
            succeeded((smem.smem_shm_init)(url.as_ptr(), job.plan.ranks, job.rank.0, device, &raw mut config))
        }
    }

    /// The library is shut down after a failure too, since its exit handlers crash otherwise.
    fn while_started(&self, work: impl FnOnce() -> Step) -> Step {
        self.start()?;
        let result = work();
        // SAFETY: neither takes a pointer.
        unsafe {
            (self.smem.smem_shm_uninit)(0);
            (self.smem.smem_uninit)();
        }
        result
    }

    fn with_heap(&self, round: u32) -> Step {
        let Self { job, smem, workload, .. } = self;
        let (rank, ranks) = (job.rank.0, job.plan.ranks);
        let (id, mut base) = (if workload.same_id { 0 } else { round }, 0);
        // SAFETY: it stores one pointer.
        let heap = unsafe { (smem.smem_shm_create)(id, ranks, rank, workload.size.0, MTE, 0, &raw mut base) };
        if heap.is_null() {
            return Err(Stop::Failed);
        }
        // Rank 0 returns first, and must not take the store from a peer that is still creating.
        let used = job.meet().and_then(|()| self.put_and_get(heap, base, round));
        // SAFETY: the heap is not used again.
        used.and(succeeded(unsafe { (smem.smem_shm_destroy)(heap, 0) }))
    }

    fn put_and_get(&self, heap: *mut c_void, base: Address, round: u32) -> Step {
        let Self { job, npu, smem, .. } = self;
        let (rank, ranks) = (job.rank.0, job.plan.ranks);
        // SAFETY: the heap outlives this function.
        let stride = unsafe { (smem.smem_shm_get_symmetric_size)(heap) } as usize;
        // SAFETY: as above.
        let meet = || succeeded(unsafe { (smem.smem_shm_control_barrier)(heap) });
        let share = |rank: u32| base + stride * rank as usize;
        let (next, previous) = ((rank + 1) % ranks, (rank + ranks - 1) % ranks);

        npu.write(share(next), &Vec::from_iter((0..MESSAGE).map(pattern::put(rank, round))))?;
        meet()?;
        let (put, got) = (npu.read(share(rank), MESSAGE)?, npu.read(share(next), MESSAGE)?);
        job.verify(&format!("the put from rank {previous}"), &put, pattern::put(previous, round));
        job.verify(&format!("the get from rank {next}"), &got, pattern::put(rank, round));
        meet()
    }
}

/// Ascend SHMEM's PEs meet in the same kind of store.
pub fn store_url() -> CString {
    let url = std::env::var(STORE_URL_VARIABLE).unwrap_or_else(|_| format!("tcp://127.0.0.1:{STORE_PORT}"));
    CString::new(url).expect("no variable holds a NUL")
}
