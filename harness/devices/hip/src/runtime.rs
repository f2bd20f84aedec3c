//! The state of the runtime in one process.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::MutexGuard;

use rankle_device_model::ffi::{PerProcess, export};
use rankle_device_model::{Ledger, Queue, Stream, rank_from_env};

use crate::device::Settings;
use crate::hsa::{Node, Pool, hsa_init};
use crate::objects::{Allocation, Event, Ordinal};
use crate::status::{Code, Status, recorded, require};
use crate::{pool, visible};

export!(init as hipInit);

/// The first handle. Lower values are null and the handles of the default streams.
const FIRST_HANDLE: usize = 0x1000;

static RUNTIME: PerProcess<Runtime> = PerProcess::new();

thread_local! {
    pub static CURRENT: Cell<Ordinal> = const { Cell::new(0) };
}

/// The calling thread's device.
pub fn current() -> Ordinal {
    CURRENT.get()
}

pub struct Runtime {
    /// The visible devices, by ordinal.
    pub devices: Vec<Node>,
    pub host_pool: Pool,
    pub ledger: Ledger,
    /// Its contexts are the ordinals of the devices.
    pub queue: &'static Queue,
    /// The allocations, by start address.
    pub allocations: BTreeMap<usize, Allocation>,
    pub streams: BTreeMap<usize, Stream>,
    pub events: BTreeMap<usize, Event>,
    /// Each device, with a peer that it has been given access to.
    pub peers: BTreeSet<(Ordinal, Ordinal)>,
    pub pools: BTreeMap<usize, pool::Pool>,
    pub settings: BTreeMap<Ordinal, Settings>,
    last_handle: usize,
}

impl Runtime {
    /// Locks the runtime, and starts it on first use. Do not hold the lock while allocating or freeing, since a
    /// stack's hook on those calls may call back into the runtime.
    pub fn lock() -> Status<MutexGuard<'static, Self>> {
        RUNTIME.start(Self::start)?;
        RUNTIME.lock().ok_or(Code::NotInitialized)
    }

    fn start() -> Status<Self> {
        hsa_init().status().map_err(|_| Code::NoDevice)?;
        let (gpus, cpus): (Vec<_>, Vec<_>) = Node::all()?.into_iter().partition(|node| node.is_gpu);
        let ledger = Ledger::from_env()?.ok_or(Code::NoDevice)?;
        Ok(Self {
            devices: Some(visible::devices(gpus))
                .filter(|devices| !devices.is_empty())
                .ok_or(Code::NoDevice)?,
            host_pool: cpus.first().ok_or(Code::NoDevice)?.pool,
            queue: Queue::start(ledger.clone(), rank_from_env()?)?,
            ledger,
            allocations: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            peers: BTreeSet::new(),
            pools: BTreeMap::new(),
            settings: BTreeMap::new(),
            last_handle: FIRST_HANDLE,
        })
    }

    pub fn device(&self, ordinal: Ordinal) -> Status<&Node> {
        usize::try_from(ordinal).ok().and_then(|index| self.devices.get(index)).ok_or(Code::InvalidDevice)
    }

    /// Returns a new handle. Handles are never reused, so using a destroyed one is always an error.
    pub fn new_handle(&mut self) -> usize {
        self.last_handle += align_of::<u128>();
        self.last_handle
    }
}

/// The body of an entry point that needs nothing but the runtime's own state.
pub fn with_runtime(body: impl FnOnce(&mut Runtime) -> Status) -> Status {
    recorded(|| body(&mut *Runtime::lock()?))
}

/// Waits for all work of one device, or with `None` of every device. The runtime must not be locked.
pub fn wait_for(device: Option<Ordinal>) -> Status {
    let (queue, count) = Runtime::lock().map(|runtime| (runtime.queue, runtime.devices.len() as Ordinal))?;
    let outcomes =
        device.map_or(0..count, |it| it..it + 1).map(|it| queue.wait(&queue.context_fence(it as u64)));
    Ok(outcomes.max_by_key(Result::is_err).unwrap_or(Ok(()))?)
}

extern "C" fn init(flags: u32) -> Status {
    with_runtime(|_| require(flags == 0))
}
