//! Workloads on Ascend SHMEM.

use std::ffi::c_char;
use std::mem::offset_of;
use std::ptr::{null, null_mut};

use rankle_protocol::units::Rank;
use rankle_protocol::workload::{
    ACLSHMEM_LIBRARY, AclshmemPut, AfterFailure, Allocator, Bootstrap, Engine, Workload,
};
use rankle_workload::npu::{Address, Npu};
use rankle_workload::{Job, Library, Step, Stop, pattern, succeeded, unset_if_empty};

use super::memfabric::store_url;

rankle_workload::functions! {
    struct Shmem {
        fn aclshmemx_set_conf_store_tls(bool, *const c_char, u32) -> i32;
        fn aclshmemx_get_uniqueid(*mut UniqueId) -> i32;
        fn aclshmemx_set_attr_uniqueid_args(i32, i32, i64, *mut UniqueId, *mut Attributes) -> i32;
        fn aclshmemx_init_attr(u32, *mut Attributes) -> i32;
        // One release candidate takes an instance, and the others ignore it.
        fn aclshmem_finalize(u64) -> i32;
        fn aclshmem_malloc(usize) -> Address;
        fn aclshmem_calloc(usize, usize) -> Address;
        fn aclshmem_align(usize, usize) -> Address;
        fn aclshmem_free(Address);
        fn aclshmem_putmem(Address, Address, usize, i32);
        fn aclshmem_barrier_all();
    }
}

/// `aclshmemx_uniqueid_t`.
#[repr(C, align(8))]
struct UniqueId([u8; 136]);

/// `aclshmemx_init_attr_t` of 1.5. Earlier releases do not look at the last field, and later ones, whose struct is
/// longer, tell this one by [`ATTRIBUTES_VERSION`].
#[repr(C)]
struct Attributes {
    pe: i32,
    pes: i32,
    url: [u8; 64],
    local_mem_size: u64,
    version: i32,
    engine: u32,
    timeouts: [u32; 3],
    socket: i32,
    bootstrap_argument: *mut UniqueId,
    instance: u64,
}

const _: () = {
    assert!(size_of::<UniqueId>() == 136 && size_of::<Attributes>() == 120);
    assert!(offset_of!(Attributes, local_mem_size) == 72 && offset_of!(Attributes, timeouts) == 88);
    assert!(offset_of!(Attributes, bootstrap_argument) == 104);
};

const UNIQUE_ID_VERSION: i32 = 0x10088;
const ATTRIBUTES_VERSION: i32 = 0x10018;
const MTE: u32 = 1;
const WITH_ADDRESS: u32 = 1;
const WITH_MPI: u32 = 2;
const WITH_UNIQUE_ID: u32 = 8;
const DEVICE_MEMORY: i32 = 1;

struct Pe<'a> {
    job: &'a Job,
    npu: &'a Npu<'a>,
    library: Library,
    shmem: Shmem,
    workload: &'a AclshmemPut,
    over_mpi: bool,
}

pub fn run(job: &Job) -> Option<Step> {
    match &job.plan.workload {
        Workload::AclshmemPut(workload) => Some(put(job, workload, false)),
        Workload::AclshmemPutOverMpi(workload) => Some(put(job, &workload.put, true)),
        _ => None,
    }
}

fn put(job: &Job, workload: &AclshmemPut, over_mpi: bool) -> Step {
    unset_if_empty(&["SHMEM_UID_SESSION_ID", "SHMEM_UID_SOCK_IFNAME"]);
    // The library does not report how it was built, so the site declares that.
    note_declared(job, "build", &["release", "debug"])?;
    note_declared(job, "backend", &["default", "vmm", "legacy", "cann"])?;
    Npu::with(job, job.rank.0, |npu| {
        let library = Library::open(job, ACLSHMEM_LIBRARY)?;
        let pe = Pe { job, npu, shmem: Shmem::load(&library)?, library, workload, over_mpi };
        for start in 0..workload.restarts {
            pe.start(start)?;
            pe.finalize()?;
            job.end_round_together()?;
        }
        match (pe.start(workload.restarts), workload.after_failure) {
            (Err(Stop::Failed), AfterFailure::Retry) => pe.start(workload.restarts + 1)?,
            (Err(Stop::Failed), AfterFailure::CarryOn) => {
                return pe.set_unified_buffer().and(Err(Stop::Failed));
            }
            (started, _) => started?,
        }
        pe.set_unified_buffer()?;
        pe.use_heap()?;
        pe.finalize()
    })
}

/// Notes `RANKLE_ACLSHMEM_<NAME>`, or else the first choice.
fn note_declared(job: &Job, name: &str, choices: &[&str]) -> Step {
    let variable = format!("RANKLE_ACLSHMEM_{}", name.to_uppercase());
    let value = std::env::var(&variable).unwrap_or_else(|_| choices[0].to_owned());
    if !choices.contains(&value.as_str()) {
        return Err(Stop::Unable(format!("{variable} is {value:?}, not one of {}", choices.join(", "))));
    }
    job.note(name, value);
    Ok(())
}

impl Pe<'_> {
    fn start(&self, number: u32) -> Step {
        let Self { job, shmem, workload, .. } = self;
        let (pe, pes) = (job.rank.0 as i32, job.plan.ranks as i32);
        // Leaked, because the library keeps the pointer, even from a start that failed.
        let attributes = Box::leak(Box::new(Attributes {
            pe,
            pes,
            url: [0; 64],
            local_mem_size: workload.local_mem_size.0,
            version: ATTRIBUTES_VERSION,
            engine: MTE,
            timeouts: [workload.timeout; 3],
            socket: -1,
            bootstrap_argument: null_mut(),
            instance: 0,
        }));
        // SAFETY: it takes null for no certificates.
        let status = unsafe { (shmem.aclshmemx_set_conf_store_tls)(workload.tls, null(), 0) };
        job.check("aclshmemx_set_conf_store_tls", status)?;
        let flags = match workload.bootstrap {
            _ if self.over_mpi => WITH_MPI,
            Bootstrap::Address => {
                let url = store_url();
                let room = attributes.url.get_mut(..url.count_bytes() + 1);
                let room = room.ok_or_else(|| Stop::Unable(format!("{url:?} is longer than 63 bytes")))?;
                room.copy_from_slice(url.as_bytes_with_nul());
                WITH_ADDRESS
            }
            Bootstrap::UniqueId => {
                let (id, size) = (self.unique_id(number)?, workload.local_mem_size.0.cast_signed());
                // SAFETY: both pointers last for the life of the process.
                succeeded(unsafe {
                    (shmem.aclshmemx_set_attr_uniqueid_args)(pe, pes, size, id, attributes)
                })?;
                WITH_UNIQUE_ID
            }
        };
        // SAFETY: the attributes last for the life of the process.
        succeeded(unsafe { (shmem.aclshmemx_init_attr)(flags, attributes) })
    }

    fn unique_id(&self, number: u32) -> Step<&'static mut UniqueId> {
        let (name, id) = (format!("unique-id-{number}"), Box::leak(Box::new(UniqueId([0; 136]))));
        if self.job.rank == Rank(0) {
            id.0[..4].copy_from_slice(&UNIQUE_ID_VERSION.to_ne_bytes());
            // SAFETY: it fills one id.
            succeeded(unsafe { (self.shmem.aclshmemx_get_uniqueid)(id) })?;
            self.job.publish(&name, &id.0)?;
        } else {
            id.0.copy_from_slice(&self.job.await_from(Rank(0), &name).ok_or(Stop::Failed)?);
        }
        Ok(id)
    }

    fn finalize(&self) -> Step {
        // SAFETY: it takes no pointers.
        succeeded(unsafe { (self.shmem.aclshmem_finalize)(0) })
    }

    fn set_unified_buffer(&self) -> Step {
        let (call, offset, size) = match self.workload.unified_buffer {
            None => return Ok(()),
            Some(Engine::Rdma) => ("aclshmemx_set_rdma_config", 190 << 10, 128),
            Some(Engine::Sdma) => ("aclshmemx_set_sdma_config", 191 << 10, 64),
        };
        // SAFETY: both have this type, and take no pointers.
        succeeded(unsafe {
            self.library.function::<unsafe extern "C" fn(u64, u32, u32) -> i32>(call)?(offset, size, 0)
        })
    }

    fn allocate(&self, allocator: Allocator, bytes: usize) -> Step<Address> {
        type Extended = unsafe extern "C" fn(usize, i32) -> Address;
        // SAFETY: none takes a pointer, and the last has that type.
        Ok(unsafe {
            match allocator {
                Allocator::Malloc => (self.shmem.aclshmem_malloc)(bytes),
                Allocator::Calloc => (self.shmem.aclshmem_calloc)(1, bytes),
                Allocator::Align => (self.shmem.aclshmem_align)(4096, bytes),
                Allocator::Extended => {
                    self.library.function::<Extended>(allocator.name())?(bytes, DEVICE_MEMORY)
                }
            }
        })
    }

    fn use_heap(&self) -> Step {
        let workload = self.workload;
        let first = self.allocate(workload.allocator, workload.first_block.0 as usize)?;
        if first == 0 && workload.after_failure != AfterFailure::CarryOn {
            return Err(Stop::Failed);
        }
        if workload.block.0 > 0 {
            self.put_to_next(workload.block.0 as usize)?;
        }
        // SAFETY: it takes a block of the heap, or null.
        unsafe { (self.shmem.aclshmem_free)(first) };
        Ok(())
    }

    fn put_to_next(&self, bytes: usize) -> Step {
        let Self { job, npu, shmem, .. } = self;
        let (pe, pes) = (job.rank.0, job.plan.ranks);
        let block = self.allocate(Allocator::Malloc, bytes)?;
        if block == 0 {
            return Err(Stop::Failed);
        }
        npu.write(block, &vec![0u8; bytes])?;
        npu.with_buffer(bytes, |source| {
            npu.write(source, &Vec::from_iter((0..bytes).map(pattern::put(pe, 0))))?;
            // SAFETY: both blocks have `bytes`. All three calls queue their work on one stream.
            unsafe {
                (shmem.aclshmem_barrier_all)();
                (shmem.aclshmem_putmem)(block, source, bytes, ((pe + 1) % pes) as i32);
                (shmem.aclshmem_barrier_all)();
            }
            // Up to 1.3.0 the barrier returns as soon as it is queued.
            npu.synchronize_all()
        })?;
        let sender = (pe + pes - 1) % pes;
        job.verify(&format!("the put from PE {sender}"), &npu.read(block, bytes)?, pattern::put(sender, 0));
        // SAFETY: the block is not used again.
        unsafe { (shmem.aclshmem_free)(block) };
        Ok(())
    }
}
