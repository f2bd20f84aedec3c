//! The state of the driver in one process.

use std::collections::BTreeMap;
use std::sync::{MutexGuard, Once};

use rankle_device_model::ffi::PerProcess;
use rankle_device_model::{Access, Buffer, Error, Event, Ledger, Memory, Queue, Result, Session};

use crate::allocations::Allocations;
use crate::plog::Plog;
use crate::statistics::{Module, Statistics};

/// Lower values are null, and the labels of devices in the memory model.
const FIRST_HANDLE: usize = 0x1000;

static DRIVER: PerProcess<Driver> = PerProcess::new();

/// Devices are known by their number in the ledger, which Ascend calls the logic id.
pub struct Driver {
    /// What `aclrtMalloc` and `aclrtMallocHost` have made, labelled with its device, and the HAL's mappings.
    pub memory: Memory,
    pub allocations: Allocations,
    pub queue: &'static Queue,
    pub statistics: Statistics,
    /// The devices that the program sees, by its own numbering.
    pub visible: Vec<u32>,
    /// How often each open device has been set and not reset.
    pub open: BTreeMap<u32, u64>,
    /// The device of each stream.
    pub streams: BTreeMap<usize, u32>,
    /// The device of each event, and its latest recording.
    pub events: BTreeMap<usize, (u32, Event)>,
    plog: Plog,
    last_handle: usize,
}

impl Driver {
    /// Locks the driver, and starts it on first use. Without a ledger this fails with "no device 0".
    pub fn lock() -> Result<MutexGuard<'static, Self>> {
        static AT_EXIT: Once = Once::new();
        DRIVER.start(Self::start)?;
        // SAFETY: the library is never unloaded, so the function is still there at exit.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(close_all) });
        DRIVER.lock().ok_or(Error::NoSuchDevice(0))
    }

    fn start() -> Result<Self> {
        let session = Session::from_env()?.ok_or(Error::NoSuchDevice(0))?;
        Ok(Self {
            visible: visible(session.ledger()),
            queue: Queue::start(session.ledger().clone(), session.rank())?,
            memory: Memory::new(session, Access::DeviceOnly)?,
            allocations: Allocations::new(),
            statistics: Statistics::default(),
            open: BTreeMap::new(),
            streams: BTreeMap::new(),
            events: BTreeMap::new(),
            plog: Plog::from_env(),
            last_handle: FIRST_HANDLE,
        })
    }

    pub fn ledger(&self) -> &Ledger {
        self.memory.session().ledger()
    }

    /// Returns a new handle. Handles are never reused, so using a destroyed one is always an error.
    pub fn new_handle(&mut self) -> usize {
        self.last_handle += align_of::<u128>();
        self.last_handle
    }

    /// Counts the buffer that `make` allocates. If the device is full, this logs the memory statistics, as the real
    /// driver does.
    pub fn account<T>(
        &mut self,
        module: Module,
        make: impl FnOnce(&mut Memory) -> Result<(T, Buffer)>,
    ) -> Result<T> {
        let made = make(&mut self.memory);
        match &made {
            Ok((_, buffer)) => self.statistics.allocated(module, (*buffer).into()),
            Err(Error::OutOfMemory { device, requested, free }) => {
                self.plog.out_of_memory(*device, module, *requested, *free);
                self.plog.statistics(self.statistics.on(Some(*device)));
            }
            Err(_) => {}
        }
        made.map(|(result, _)| result)
    }

    /// Logs what the process still holds on `device`, and frees it.
    pub fn close(&mut self, device: u32) {
        self.open.remove(&device);
        self.plog.closed(device);
        self.plog.statistics(self.statistics.on(None).chain(self.statistics.on(Some(device))));
        self.streams.retain(|_, owner| *owner != device);
        self.events.retain(|_, (owner, _)| *owner != device);
        self.queue.forget(device.into());
        let doomed = self.allocations.iter().filter(|(_, allocation)| allocation.device == device);
        for handle in Vec::from_iter(doomed.map(|(handle, _)| *handle)) {
            self.drop_allocation(handle);
        }
        self.statistics.forget(device);
        self.memory.release_context(device.into());
    }
}

/// The devices in `ASCEND_RT_VISIBLE_DEVICES`, whose list ends at the first entry that names none.
fn visible(ledger: &Ledger) -> Vec<u32> {
    let all = 0..ledger.config().devices;
    let Some(list) = std::env::var_os("ASCEND_RT_VISIBLE_DEVICES") else {
        return all.collect();
    };
    let named = |entry: &str| entry.trim().parse().ok().filter(|device| all.contains(device));
    list.to_string_lossy().split(',').map_while(named).collect()
}

extern "C" fn close_all() {
    if let Some(mut driver) = DRIVER.lock() {
        while let Some((device, _)) = driver.open.pop_first() {
            driver.close(device);
        }
    }
}
