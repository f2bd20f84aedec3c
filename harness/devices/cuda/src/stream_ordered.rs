//! Stream-ordered allocation. Memory exists from its call on, and is freed when its stream reaches the free.

use rankle_device_model::ffi::{Out, export};
use rankle_device_model::{Kind, Work};

use crate::driver::Driver;
use crate::objects::{ContextHandle, LEGACY, PER_THREAD, PoolHandle, StreamHandle};
use crate::status::{Code, Status, require};
use crate::stream::wait;

export! {
    allocate::<LEGACY> as cuMemAllocAsync,
    allocate::<PER_THREAD> as cuMemAllocAsync_ptsz,
    allocate_from::<LEGACY> as cuMemAllocFromPoolAsync,
    allocate_from::<PER_THREAD> as cuMemAllocFromPoolAsync_ptsz,
    free::<LEGACY> as cuMemFreeAsync,
    free::<PER_THREAD> as cuMemFreeAsync_ptsz,
}

impl Driver {
    /// Frees the region that begins at `start`, at once. Memory from a pool goes back there.
    pub fn free_now(&mut self, start: usize) -> Status {
        self.memory.release(start)?;
        self.pools.values_mut().for_each(|pool| pool.remove(start));
        self.pending_frees.remove(&start);
        Ok(())
    }

    fn allocate_pooled(&mut self, handle: PoolHandle, bytes: usize) -> Status<usize> {
        let pool = self.pool(handle)?;
        if !pool.has_room_for(bytes) {
            return Err(Code::OUT_OF_MEMORY);
        }
        let (device, spare) = (pool.device, pool.take_spare(bytes));
        let block = spare.map_or_else(|| self.memory.create(device, bytes), Ok)?;
        let start = self.memory.place(Kind::Pooled, block.clone(), bytes, ContextHandle::NONE.label())?;
        self.pool(handle)?.add(start, bytes, block);
        Ok(start)
    }
}

extern "C" fn allocate<const DEFAULT: usize>(
    address: Out<usize>,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    let mut driver = Driver::lock()?;
    let context = driver.stream(stream.or(DEFAULT))?.context;
    let device = driver.context(context)?.device;
    let pool = driver.device(device)?.current_pool;
    drop(driver);
    allocate_from::<DEFAULT>(address, bytes, pool, stream)
}

extern "C" fn allocate_from<const DEFAULT: usize>(
    address: Out<usize>,
    bytes: usize,
    pool: PoolHandle,
    stream: StreamHandle,
) -> Status {
    let mut driver = Driver::lock()?;
    let stream = driver.stream(stream.or(DEFAULT))?;
    address.set(0)?;
    if bytes == 0 {
        return Ok(());
    }
    let start = match driver.allocate_pooled(pool, bytes) {
        // A real pool would hand out the memory that this stream is about to free.
        Err(Code::OUT_OF_MEMORY) if !driver.pending_frees.is_empty() => {
            let fence = driver.queue.stream_fence(stream.queued);
            wait(driver, &fence)?;
            Driver::lock()?.allocate_pooled(pool, bytes)
        }
        start => start,
    };
    Ok(address.set(start?)?)
}

extern "C" fn free<const DEFAULT: usize>(start: usize, stream: StreamHandle) -> Status {
    let mut driver = Driver::lock()?;
    let stream = driver.stream(stream.or(DEFAULT))?.queued;
    if start == 0 {
        return Ok(());
    }
    let region = driver.region(start, &[Kind::Pooled, Kind::Device])?;
    require(region.start == start && driver.pending_frees.insert(start))?;
    if driver.queue.is_idle(stream) {
        return driver.free_now(start);
    }
    let free = move || {
        // The program may have freed it by another call meanwhile.
        if let Ok(mut driver) = Driver::lock()
            && driver.pending_frees.remove(&start)
            && driver.memory.find(start) == Some(region)
        {
            let _ = driver.free_now(start);
        }
    };
    driver.queue.submit(stream, Work::bookkeeping(free));
    Ok(())
}
