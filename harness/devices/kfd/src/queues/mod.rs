//! The queues that a program fills with packets, without a system call.
//!
//! Each is a task on a stream of its own, which lasts until the queue is destroyed. Nothing sees a write to a doorbell,
//! so the task looks at the queue's write pointer in each turn. The scheduler gives idle tasks ever fewer turns.

mod aql;
mod exception;
mod ring;
mod sdma;
mod signal;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rankle_device_model::{KernelFault, Progress, Stream, StreamKind, Task, Work};

pub use ring::Layout;
use ring::Ring;

use crate::abi::{INVALID, NO_MEMORY, Result};
use crate::memory::Gpu;
use crate::process::{Process, lock};

/// Each has a doorbell, and a process has two pages of those.
const MOST_QUEUES: u32 = 1024;

/// What reads a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    /// The command processor, which launches kernels. It reports exceptions through a header at `save_area`.
    Compute { save_area: usize },
    /// An SDMA engine.
    Copy,
}

#[derive(Default)]
pub struct Queues(Mutex<BTreeMap<u32, Arc<Switches>>>);

#[derive(Default)]
struct Switches {
    is_paused: AtomicBool,
    is_destroyed: AtomicBool,
}

struct Running {
    packets: Box<dyn Task>,
    engine: Engine,
    gpu: Arc<Gpu>,
    switches: Arc<Switches>,
}

impl Queues {
    /// Starts a queue, and returns its id.
    pub fn create(
        &self,
        process: &'static Process,
        device: u32,
        engine: Engine,
        layout: Layout,
    ) -> Result<u32> {
        let gpu = Arc::new(Gpu::new(process, device));
        let ring = Ring::new(&gpu, layout)?;
        let packets: Box<dyn Task> = match engine {
            Engine::Compute { .. } => Box::new(aql::Processor::new(Arc::clone(&gpu), ring)),
            Engine::Copy => Box::new(sdma::CopyEngine::new(Arc::clone(&gpu), ring)),
        };
        let mut queues = lock(&self.0);
        let id = (0..MOST_QUEUES).find(|id| !queues.contains_key(id)).ok_or(NO_MEMORY)?;
        let switches = Arc::clone(queues.entry(id).or_default());
        process
            .scheduler
            .submit(stream(id), Work::Task(Box::new(Running { packets, engine, gpu, switches })));
        Ok(id)
    }

    /// Stops the queue and its kernels. When this returns, the GPU no longer touches their memory.
    pub fn destroy(&self, process: &Process, id: u32) -> Result {
        if self.switches(id)?.is_destroyed.swap(true, SeqCst) {
            return Err(INVALID);
        }
        let scheduler = process.scheduler;
        scheduler.wake();
        // A queue that has failed has been reported already.
        let _ = scheduler.wait(&scheduler.stream_fence(stream(id)));
        scheduler.forget(stream(id).context);
        lock(&self.0).remove(&id);
        Ok(())
    }

    pub fn set_paused(&self, id: u32, is_paused: bool) -> Result {
        self.switches(id).map(|switches| switches.is_paused.store(is_paused, SeqCst))
    }

    pub fn check(&self, id: u32) -> Result {
        self.switches(id).map(drop)
    }

    fn switches(&self, id: u32) -> Result<Arc<Switches>> {
        lock(&self.0).get(&id).cloned().ok_or(INVALID)
    }
}

fn stream(id: u32) -> Stream {
    Stream { context: id.into(), id: 0, kind: StreamKind::NonBlocking }
}

impl Task for Running {
    fn advance(&mut self) -> Result<Progress, Box<KernelFault>> {
        if self.switches.is_destroyed.load(SeqCst) {
            return Ok(Progress::Done);
        }
        if self.switches.is_paused.load(SeqCst) {
            return Ok(Progress::Waiting);
        }
        // An interpreter may have tried an address in an earlier turn, and gone on without it.
        self.gpu.take_fault();
        self.packets.advance().inspect_err(|fault| exception::report(&self.gpu, self.engine, fault))
    }
}
