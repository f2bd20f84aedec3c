//! The state of the runtime in one process.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::MutexGuard;
use std::time::Instant;

use rankle_device_model::ffi::{Out, PerProcess, export};
use rankle_device_model::{Access, Identity, Ledger, Memory, Queue, Session, Stream, StreamKind};

use crate::status::{Code, Status, refuse};
use crate::visible;

export! {
    init as hsa_init,
    shut_down as hsa_shut_down,
    system_info as hsa_system_get_info,
}

/// HSA has no contexts, so all regions and streams get this label.
pub const CONTEXT: u64 = 0;

static RUNTIME: PerProcess<Runtime> = PerProcess::new();

/// `hsa_signal_t`. Handles are never reused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Signal(pub u64);

impl Signal {
    /// The stream of the copies that this signal completes.
    pub fn stream(self) -> Stream {
        Stream { context: CONTEXT, id: self.0, kind: StreamKind::NonBlocking }
    }
}

pub struct Runtime {
    pub memory: Memory,
    /// Its device thread locks the runtime, so nothing may wait for it while holding that lock.
    pub queue: &'static Queue,
    /// The visible GPUs, in order.
    pub gpus: Vec<Identity>,
    /// The locked host ranges. They are not regions of `memory`, because they may overlap.
    pub locked: Vec<Range<usize>>,
    pub signals: BTreeMap<Signal, i64>,
    pub signals_made: u64,
    /// How many `hsa_init`s have not been undone.
    users: u64,
    started: Instant,
}

impl Runtime {
    /// Locks the runtime, which `hsa_init` must have started.
    pub fn lock() -> Status<MutexGuard<'static, Self>> {
        RUNTIME.lock().filter(|runtime| runtime.users > 0).ok_or(Code::NOT_INITIALIZED)
    }

    fn start() -> Status<Self> {
        // The real runtime returns this status if there is no kernel driver.
        let session = Session::from_env()?.ok_or(Code::OUT_OF_RESOURCES)?;
        Ok(Self {
            gpus: visible::gpus(session.ledger()),
            queue: Queue::start(session.ledger().clone(), session.rank())?,
            memory: Memory::new(session, Access::Host)?,
            locked: Vec::new(),
            signals: BTreeMap::new(),
            signals_made: 0,
            users: 0,
            started: Instant::now(),
        })
    }

    pub fn ledger(&self) -> &Ledger {
        self.memory.session().ledger()
    }
}

/// Stores the value of an attribute.
///
/// # Safety
/// The header must give the attribute that was asked for the type `T`.
pub unsafe fn answer<T>(place: Out<c_void>, value: T) -> Status {
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { place.cast() }.set(value)?)
}

extern "C" fn init() -> Status {
    // A program may count the GPUs, shut the runtime down, and then fork its ranks.
    RUNTIME.leave_parent_if(|parent| parent.users == 0);
    RUNTIME.start(Runtime::start)?;
    RUNTIME.lock().ok_or(Code::NOT_INITIALIZED)?.users += 1;
    Ok(())
}

extern "C" fn shut_down() -> Status {
    let mut runtime = Runtime::lock()?;
    runtime.users -= 1;
    if runtime.users == 0 {
        runtime.locked.clear();
        runtime.signals.clear();
        runtime.memory.release_context(CONTEXT);
    }
    Ok(())
}

extern "C" fn system_info(attribute: u32, value: Out<c_void>) -> Status {
    const VERSION_MAJOR: u32 = 0;
    const VERSION_MINOR: u32 = 1;
    const TIMESTAMP: u32 = 2;
    const TIMESTAMP_FREQUENCY: u32 = 3;
    const SIGNAL_MAX_WAIT: u32 = 4;
    const SVM_SUPPORTED: u32 = 0x201;
    const SVM_BY_DEFAULT: u32 = 0x202;
    const DMABUF_SUPPORTED: u32 = 0x204;
    const VIRTUAL_MEMORY_SUPPORTED: u32 = 0x205;
    const XNACK_ENABLED: u32 = 0x206;

    let started = Runtime::lock()?.started;
    // SAFETY: the types are those of the header.
    unsafe {
        match attribute {
            VERSION_MAJOR | VERSION_MINOR => answer(value, 1_u16),
            TIMESTAMP => answer(value, started.elapsed().as_nanos() as u64),
            TIMESTAMP_FREQUENCY => answer(value, 1_000_000_000_u64),
            SIGNAL_MAX_WAIT => answer(value, u64::MAX),
            SVM_SUPPORTED | SVM_BY_DEFAULT | DMABUF_SUPPORTED | VIRTUAL_MEMORY_SUPPORTED | XNACK_ENABLED => {
                answer(value, false)
            }
            _ => refuse(&format!("hsa_system_get_info({attribute:#x})")),
        }
    }
}
