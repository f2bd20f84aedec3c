//! What the driver keeps for one process.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rankle_device_model::{AmdGpu, Config, Queue, Session};

use crate::abi::{Errno, INVALID, Result};
use crate::events::Events;
use crate::memory::Memory;
use crate::queues::Queues;

/// As in Linux, it lasts from the first use of the device until the process ends, whatever files are closed.
pub struct Process {
    id: u32,
    pub session: Arc<Session>,
    pub gpus: Vec<AmdGpu>,
    pub scheduler: &'static Queue,
    pub events: Events,
    pub queues: Queues,
    memory: Mutex<Memory>,
}

static PROCESS: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    static HAS_MEMORY_LOCKED: Cell<bool> = const { Cell::new(false) };
}

impl Process {
    /// This process, if it has used the device. A forked child has not: it starts anew, and leaves its parent's state alone.
    pub fn started() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or a box that is never freed.
        unsafe { PROCESS.load(Ordering::Acquire).as_ref() }.filter(|process| process.id == std::process::id())
    }

    pub fn start() -> Result<&'static Self> {
        static STARTING: Mutex<()> = Mutex::new(());
        if let Some(process) = Self::started() {
            return Ok(process);
        }
        let _guard = lock(&STARTING);
        if let Some(process) = Self::started() {
            return Ok(process);
        }
        let session = Arc::new(Session::from_env()?.ok_or(Errno(libc::ENODEV))?);
        let gpus: Vec<AmdGpu> = session.ledger().devices().map(AmdGpu).collect();
        let process = Box::leak(Box::new(Self {
            id: std::process::id(),
            scheduler: Queue::start(session.ledger().clone(), session.rank())?,
            events: Events::default(),
            queues: Queues::default(),
            memory: Mutex::new(Memory::new(gpus.len())),
            session,
            gpus,
        }));
        PROCESS.store(process, Ordering::Release);
        Ok(process)
    }

    pub fn config(&self) -> &Config {
        self.session.ledger().config()
    }

    /// The ledger's number of the GPU that an ioctl names.
    pub fn device(&self, gpu_id: u32) -> Result<u32> {
        self.gpus.iter().find(|gpu| gpu.gpu_id() == gpu_id).map(|gpu| gpu.0.number).ok_or(INVALID)
    }

    pub fn gpu_id(&self, device: u32) -> u32 {
        self.gpus[device as usize].gpu_id()
    }

    pub fn memory(&self) -> MemoryGuard<'_> {
        HAS_MEMORY_LOCKED.set(true);
        MemoryGuard { memory: lock(&self.memory), _note: LockNote }
    }

    /// Like [`Process::memory`], for a hook that the driver's own work may have reached, through the allocator.
    pub fn memory_unless_locked(&self) -> Option<MemoryGuard<'_>> {
        (!HAS_MEMORY_LOCKED.get()).then(|| self.memory())
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct MemoryGuard<'a> {
    memory: MutexGuard<'a, Memory>,
    _note: LockNote,
}

struct LockNote;

impl Drop for LockNote {
    fn drop(&mut self) {
        HAS_MEMORY_LOCKED.set(false);
    }
}

impl Deref for MemoryGuard<'_> {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl DerefMut for MemoryGuard<'_> {
    fn deref_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }
}
