//! The state of the driver in one process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::MutexGuard;

use rankle_device_model::ffi::{Out, PerProcess, export};
use rankle_device_model::{Access, Ledger, Memory, Queue, Session};

use crate::objects::{Context, ContextHandle, Device, Event, EventHandle, PoolHandle, Stream, StreamHandle};
use crate::pool::Pool;
use crate::status::{Code, Status, require};
use crate::virtual_memory::VirtualMemory;
use crate::visible;

export! {
    init as cuInit,
    version as cuDriverGetVersion,
}

const CUDA_VERSION: i32 = 12090;

/// The first handle. Lower values are null and the handles of the default streams.
const FIRST_HANDLE: usize = 0x1000;

static DRIVER: PerProcess<Driver> = PerProcess::new();

pub struct Driver {
    pub memory: Memory,
    /// Its device thread locks the driver, so nothing may wait for it while holding that lock.
    pub queue: &'static Queue,
    /// The visible devices, by ordinal.
    pub devices: Vec<Device>,
    pub contexts: BTreeMap<ContextHandle, Context>,
    pub streams: BTreeMap<StreamHandle, Stream>,
    pub events: BTreeMap<EventHandle, Event>,
    pub pools: BTreeMap<PoolHandle, Pool>,
    /// The addresses that have been given to `cuMemFreeAsync`, and whose streams have not got there yet.
    pub pending_frees: BTreeSet<usize>,
    pub virtual_memory: VirtualMemory,
    last_handle: usize,
}

impl Driver {
    /// Locks the driver, which `cuInit` must have started.
    pub fn lock() -> Status<MutexGuard<'static, Self>> {
        DRIVER.lock().ok_or(Code::NOT_INITIALIZED)
    }

    fn start() -> Status<Self> {
        let session = Session::from_env()?.ok_or(Code::NO_DEVICE)?;
        let visible = visible::devices(session.ledger())?;
        let mut driver = Self {
            queue: Queue::start(session.ledger().clone(), session.rank())?,
            memory: Memory::new(session, Access::DeviceOnly)?,
            devices: Vec::new(),
            contexts: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            pools: BTreeMap::new(),
            pending_frees: BTreeSet::new(),
            virtual_memory: VirtualMemory::default(),
            last_handle: FIRST_HANDLE,
        };
        for identity in visible {
            let primary = ContextHandle(driver.new_handle());
            let pool = driver.add_pool(Pool::new(identity.number));
            driver.devices.push(Device {
                identity,
                primary,
                retains: 0,
                flags: 0,
                default_pool: pool,
                current_pool: pool,
            });
        }
        Ok(driver)
    }

    pub fn ledger(&self) -> &Ledger {
        self.memory.session().ledger()
    }

    /// Returns a new handle. Handles are never reused, so using a destroyed one is always an error.
    pub fn new_handle(&mut self) -> usize {
        self.last_handle += align_of::<u128>();
        self.last_handle
    }
}

extern "C" fn init(flags: u32) -> Status {
    require(flags == 0)?;
    DRIVER.start(Driver::start)?;
    Driver::lock().map(drop)
}

extern "C" fn version(version: Out<i32>) -> Status {
    Ok(version.set(CUDA_VERSION)?)
}
