//! The scheduler, which gives the warps of a launch their turns.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rankle_device_model::{KernelFault, Progress, Task};

use crate::{Barriers, Device, Fault, GlobalMemory, Result};

/// How many blocks can have started and not ended. A kernel whose blocks wait for each other needs them all.
const RESIDENT_BLOCKS: usize = 256;

/// The instructions in a turn. The seed chooses among them, so that it also varies where warps are interrupted.
const TURN_LENGTH: Range<u32> = 1000..4000;

/// How long a kernel waits before its spin loops are told of the time that has passed.
const CATCH_UP_EVERY: Duration = Duration::from_millis(50);

/// An estimate of one pass through a spin loop on a GPU, which is about the latency of its memory.
const SPIN_TIME: Duration = Duration::from_micros(1);

/// One launch of a kernel, in some instruction set.
pub trait Kernel: Send {
    /// What the warps of a block share, such as their shared memory.
    type Block: Send;
    /// The registers and program counters of one warp.
    type Warp: Send;

    /// The kernel's symbol.
    fn symbol(&self) -> &str;

    /// How many blocks the launch has.
    fn blocks(&self) -> u64;

    /// Makes the block with this number, and its warps.
    fn start_block(&self, number: u64) -> (Self::Block, Vec<Self::Warp>);

    /// Runs `warp` until it waits, exits or has used up its instructions.
    fn run(&self, warp: &mut Self::Warp, block: &mut Self::Block, around: Surroundings) -> Result<Turn>;
}

/// What a warp gets for one turn.
#[derive(Debug)]
pub struct Surroundings<'a> {
    /// The device's buffers.
    pub memory: &'a mut GlobalMemory,
    /// The barriers of its block.
    pub barriers: &'a mut Barriers,
    /// How many instructions it may run.
    pub instructions: u32,
    /// How many passes through its spin loop a GPU would have made while the stream slept. Kernels count them, and
    /// NCCL looks at its abort flag only once in a million.
    pub missed_spins: u64,
}

/// What a warp did with its turn. The greatest of a round decides whether the kernel works or waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// It could run no instruction.
    Blocked,
    /// It came back to a barrier where it has been before. If the kernel was waiting, it still is.
    Looped,
    /// It waited for memory to change.
    Spun,
    /// It got further.
    Worked,
    /// Its last thread ended.
    Exited,
}

struct Resident<K: Kernel> {
    block: K::Block,
    barriers: Barriers,
    /// Each has its number in the block.
    warps: Vec<(usize, Box<K::Warp>)>,
}

/// A launch that a stream can run. All of its warps take turns on the stream's thread.
pub struct Grid<K: Kernel> {
    kernel: K,
    memory: GlobalMemory,
    order: Rng,
    started_blocks: u64,
    resident: Vec<Resident<K>>,
    /// Since when the kernel has waited, without its spin loops being told.
    waiting_since: Option<Instant>,
}

impl<K: Kernel> Grid<K> {
    /// Prepares `kernel` to run on `device`, with its warps in the orders that `seed` gives.
    pub fn new(kernel: K, device: Arc<dyn Device>, seed: u64) -> Self {
        let (memory, order) = (GlobalMemory::new(device), Rng::with_seed(seed));
        Self { kernel, memory, order, started_blocks: 0, resident: Vec::new(), waiting_since: None }
    }

    /// Starts one more block, and gives each warp a turn. So short blocks never pile up.
    fn round(&mut self) -> Result<Progress> {
        let mut most = Turn::Blocked;
        if self.started_blocks < self.kernel.blocks() && self.resident.len() < RESIDENT_BLOCKS {
            let (block, warps) = self.kernel.start_block(self.started_blocks);
            let barriers = Barriers::new(warps.len());
            let warps = warps.into_iter().map(Box::new).enumerate().collect();
            self.resident.push(Resident { block, barriers, warps });
            self.started_blocks += 1;
            most = Turn::Worked;
        }
        let was_waiting = self.waiting_since.is_some();
        let waited = self.waiting_since.take_if(|since| since.elapsed() >= CATCH_UP_EVERY);
        let missed_spins = waited.map_or(0, |since| since.elapsed().div_duration_f64(SPIN_TIME) as u64);

        self.order.shuffle(&mut self.resident);
        for Resident { block, barriers, warps } in &mut self.resident {
            self.order.shuffle(warps);
            for (number, warp) in warps {
                if barriers.passed(*number).is_some() {
                    let instructions = self.order.u32(TURN_LENGTH);
                    let around =
                        Surroundings { memory: &mut self.memory, barriers, instructions, missed_spins };
                    let turn = self.kernel.run(warp, block, around)?;
                    if turn == Turn::Exited {
                        barriers.exit(*number);
                    }
                    most = most.max(turn);
                }
            }
        }
        self.resident.retain(|block| !block.barriers.all_exited());

        if self.resident.is_empty() && self.started_blocks == self.kernel.blocks() {
            Ok(Progress::Done)
        } else if matches!(most, Turn::Blocked | Turn::Spun) || most == Turn::Looped && was_waiting {
            self.waiting_since.get_or_insert_with(Instant::now);
            Ok(Progress::Waiting)
        } else {
            self.waiting_since = None;
            Ok(Progress::Worked)
        }
    }
}

impl<K: Kernel> Task for Grid<K> {
    fn advance(&mut self) -> std::result::Result<Progress, Box<KernelFault>> {
        // A bug in an interpreter must not look like a crash of the stack.
        let panicked = |_| Err(Fault::unsupported("the interpreter panicked; the rank's log says where"));
        let round = catch_unwind(AssertUnwindSafe(|| self.round())).unwrap_or_else(panicked);
        round.map_err(|fault| fault.in_kernel(self.kernel.symbol()))
    }
}
