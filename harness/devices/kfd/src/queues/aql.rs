//! The command processor, which runs the packets of HSA's Architected Queuing Language.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rankle_device_model::{KernelFault, Progress, Task};
use rankle_gfx90a::Dispatch;
use rankle_kernels::{Direction, Fault};

use super::ring::{Packet, Ring, Shared};
use super::signal;
use crate::clock;
use crate::memory::Gpu;

/// What a fault has in place of a kernel's name.
const NAME: &str = "(command processor)";

const PACKET_BYTES: u64 = 64;
const COMPLETION_SIGNAL: usize = 14;

/// How many kernels of one queue run together, if their packets allow that.
const MOST_STARTED: usize = 16;

// The types of packets.
const VENDOR: usize = 0;
const INVALID: usize = 1;
const DISPATCH: usize = 2;
const BARRIER_AND: usize = 3;
const BARRIER_OR: usize = 5;

// AMD's formats of a vendor packet.
const PM4_COMMANDS: usize = 1;
const BARRIER_VALUE: usize = 2;

/// The PM4 commands that do nothing or only flush caches, which this GPU does not have: `NOP` and `ACQUIRE_MEM`.
const IDLE_PM4_COMMANDS: [u32; 2] = [0x10, 0x58];

type Result<T = ()> = std::result::Result<T, Box<KernelFault>>;

pub struct Processor {
    gpu: Arc<Gpu>,
    ring: Ring,
    /// The index of the oldest packet that is not done.
    oldest: u64,
    /// The packets from that one on, as far as they have been started. They keep their slots, which kernels read.
    started: VecDeque<Started>,
}

struct Started {
    /// `None` once it is done.
    activity: Option<Activity>,
    completion_signal: usize,
    start_time: u64,
}

enum Activity {
    Kernel(Box<dyn Task>),
    /// It waits for each signal to have been 0. Those that have are cleared.
    AwaitAll([usize; 5]),
    AwaitAny([usize; 5]),
    AwaitValue {
        signal: usize,
        mask: i64,
        condition: fn(&i64, &i64) -> bool,
        value: i64,
    },
}

impl Processor {
    pub fn new(gpu: Arc<Gpu>, ring: Ring) -> Self {
        Self { gpu, ring, oldest: 0, started: VecDeque::with_capacity(MOST_STARTED) }
    }

    /// The next packet and its address, if it has been written and may start.
    fn next_packet(&self) -> Option<(Packet<16>, u64)> {
        let index = self.oldest + self.started.len() as u64;
        let is_barrier = |it: &Started| !matches!(it.activity, None | Some(Activity::Kernel(_)));
        if index >= self.ring.write_pointer()
            || self.started.len() == MOST_STARTED
            || self.started.iter().any(is_barrier)
        {
            return None;
        }
        // The header is written last, and read first.
        let packet = self.ring.words(index * PACKET_BYTES);
        let must_wait = packet.bits(0, 8, 1) == 1 && !self.started.is_empty();
        (packet.bits(0, 0, 8) != INVALID && !must_wait)
            .then(|| (packet, self.ring.address(index * PACKET_BYTES)))
    }

    fn start(&self, packet: Packet<16>, address: u64) -> Result<Activity> {
        let signals = [2, 4, 6, 8, 10].map(|word| packet.address(word));
        let unknown = |what: String| Fault::unsupported(format!("{what} is not modelled")).in_kernel(NAME);
        Ok(match (packet.bits(0, 0, 8), packet.bits(0, 16, 8)) {
            (DISPATCH, _) => Activity::Kernel(self.launch(packet, address)?),
            (BARRIER_AND, _) => Activity::AwaitAll(signals),
            (BARRIER_OR, _) => Activity::AwaitAny(signals),
            (VENDOR, BARRIER_VALUE) => {
                let conditions = [i64::eq, i64::ne, i64::lt, i64::ge];
                let number = packet.0[8] as usize;
                let &condition =
                    conditions.get(number).ok_or_else(|| unknown(format!("the condition {number}")))?;
                let [value, mask] = [4, 6].map(|word| packet.long(word) as i64);
                Activity::AwaitValue { signal: signals[0], mask, condition, value }
            }
            (VENDOR, PM4_COMMANDS) => {
                match self.first_effective_command(packet).map_err(|it| it.in_kernel(NAME))? {
                    Some(command) => return Err(unknown(format!("the PM4 command {command:#x}"))),
                    None => Activity::AwaitAll([0; 5]),
                }
            }
            (VENDOR, format) => return Err(unknown(format!("the vendor packet of format {format}"))),
            (kind, _) => return Err(unknown(format!("the AQL packet of type {kind}"))),
        })
    }

    fn launch(&self, packet: Packet<16>, address: u64) -> Result<Box<dyn Task>> {
        let dispatch = Dispatch {
            grid: [3, 4, 5].map(|word| packet.0[word]),
            workgroup: [(1, 0), (1, 16), (2, 0)].map(|(word, first)| packet.bits(word, first, 16) as u16),
            group_bytes: packet.0[7],
            kernel_object: packet.long(8),
            arguments: packet.long(10),
            packet: address,
        };
        let process = self.gpu.process;
        Ok(process.scheduler.announce(dispatch.start(self.gpu.clone(), process.config().warp_seed)?))
    }

    /// Looks through the buffer of PM4 commands that a vendor packet jumps to.
    fn first_effective_command(&self, packet: Packet<16>) -> rankle_kernels::Result<Option<u32>> {
        let (start, words, mut word) = (packet.address(2) & 0xffff_ffff_fffc, packet.bits(4, 0, 20), 0);
        while word < words {
            let header = Shared::new(&self.gpu, start + 4 * word, 4, Direction::Read)?.u32(0).load(SeqCst);
            let command = header >> 8 & 0xff;
            if !IDLE_PM4_COMMANDS.contains(&command) {
                return Ok(Some(command));
            }
            word += (header >> 16 & 0x3fff) as usize + 2;
        }
        Ok(None)
    }

    /// Gives the slots of the oldest packets back to the program, as far as those are done.
    fn retire(&mut self) {
        while self.started.front().is_some_and(|it| it.activity.is_none()) {
            self.started.pop_front();
            self.ring.word(self.oldest * PACKET_BYTES).store(INVALID as u32, SeqCst);
            self.oldest += 1;
            self.ring.set_read_pointer(self.oldest);
        }
    }
}

impl Task for Processor {
    fn advance(&mut self) -> Result<Progress> {
        while let Some((packet, address)) = self.next_packet() {
            let start_time = clock::ticks();
            let activity = Some(self.start(packet, address)?);
            self.started.push_back(Started {
                activity,
                completion_signal: packet.address(COMPLETION_SIGNAL),
                start_time,
            });
        }
        let (mut progress, mut finished) = (Progress::Waiting, Vec::new());
        for started in &mut self.started {
            match started.activity.as_mut().map(|activity| activity.advance(&self.gpu)).transpose()? {
                None | Some(Progress::Waiting) => continue,
                Some(Progress::Worked) => {}
                Some(Progress::Done) => {
                    started.activity = None;
                    finished.push((started.completion_signal, started.start_time));
                }
            }
            progress = Progress::Worked;
        }
        self.retire();
        for (signal, start_time) in finished {
            signal::complete(&self.gpu, signal, start_time).map_err(|fault| fault.in_kernel(NAME))?;
        }
        Ok(progress)
    }
}

impl Activity {
    fn advance(&mut self, gpu: &Gpu) -> Result<Progress> {
        let value_of = |signal| signal::value(gpu, signal).map_err(|fault| fault.in_kernel(NAME));
        let is_done = match self {
            Self::Kernel(task) => return task.advance(),
            Self::AwaitAll(signals) => {
                for signal in signals.iter_mut().filter(|signal| **signal != 0) {
                    if value_of(*signal)? == 0 {
                        *signal = 0;
                    }
                }
                *signals == [0; 5]
            }
            Self::AwaitAny(signals) => {
                let mut given = signals.iter().filter(|signal| **signal != 0);
                given
                    .try_fold(false, |is_done, &signal| value_of(signal).map(|value| is_done || value == 0))?
            }
            Self::AwaitValue { signal, mask, condition, value } => {
                *signal == 0 || condition(&(value_of(*signal)? & *mask), value)
            }
        };
        Ok(if is_done { Progress::Done } else { Progress::Waiting })
    }
}
