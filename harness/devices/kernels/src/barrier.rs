//! The barriers at which the warps of a block meet.

use rankle_device_model::KernelFaultKind;

use crate::{Fault, Result};

const BARRIERS: usize = 16;

/// A count of threads' predicates, which some barriers reduce.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Votes {
    /// The threads whose predicate holds.
    pub yes: u32,
    /// The others.
    pub no: u32,
}

/// A warp's arrival at a barrier.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// The barrier's number.
    pub barrier: usize,
    /// How many warps take part, or `None` for all that have not exited.
    pub warps: Option<usize>,
    /// Whether this warp waits for the others.
    pub waits: bool,
    /// Its threads' predicates.
    pub votes: Votes,
}

#[derive(Clone, Copy, Debug, Default)]
struct Barrier {
    arrived: usize,
    expected: Option<usize>,
    votes: Votes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Running(Votes),
    WaitingAt(usize),
    Exited,
}

/// The barriers of one block, and which of its warps they hold.
#[derive(Debug)]
pub struct Barriers {
    barriers: [Barrier; BARRIERS],
    warps: Vec<State>,
    live_warps: usize,
}

impl Barriers {
    pub(crate) fn new(warps: usize) -> Self {
        let running = State::Running(Votes::default());
        Self { barriers: Default::default(), warps: vec![running; warps], live_warps: warps }
    }

    /// Counts `warp` in. If it waits, it must end its turn, and gets the next one when the barrier is complete.
    pub fn arrive(&mut self, warp: usize, arrival: Arrival) -> Result {
        let number = arrival.barrier;
        let barrier = self.barriers.get_mut(number).ok_or_else(|| {
            Fault::new(KernelFaultKind::Trap, format!("used barrier {number}, and a block has {BARRIERS}"))
        })?;
        barrier.arrived += 1;
        barrier.expected = arrival.warps;
        barrier.votes.yes += arrival.votes.yes;
        barrier.votes.no += arrival.votes.no;
        if arrival.waits {
            self.warps[warp] = State::WaitingAt(number);
        }
        self.release_if_complete(number);
        Ok(())
    }

    /// The votes at the barrier that `warp` passed last, or `None` while it waits and after it has exited.
    pub fn passed(&self, warp: usize) -> Option<Votes> {
        if let State::Running(votes) = self.warps[warp] { Some(votes) } else { None }
    }

    pub(crate) fn exit(&mut self, warp: usize) {
        self.warps[warp] = State::Exited;
        self.live_warps -= 1;
        (0..BARRIERS).for_each(|number| self.release_if_complete(number));
    }

    pub(crate) fn all_exited(&self) -> bool {
        self.live_warps == 0
    }

    fn release_if_complete(&mut self, number: usize) {
        let Barrier { arrived, expected, votes } = self.barriers[number];
        if arrived > 0 && arrived >= expected.unwrap_or(self.live_warps) {
            self.barriers[number] = Barrier::default();
            let waiting = self.warps.iter_mut().filter(|state| **state == State::WaitingAt(number));
            waiting.for_each(|state| *state = State::Running(votes));
        }
    }
}
