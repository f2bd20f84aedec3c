//! Running a warp: its branches, calls and exits.

use std::ops::Range;
use std::sync::Arc;

use rankle_kernels::{Fault, Polling, Result, Surroundings, Turn};

use super::machine::{Machine, Position, Registers};
use super::paths::{Frame, Path, Place, State, take_earliest};
use super::spaces::{LocalMemory, SharedMemory, Spaces};
use super::{Launch, meet};
use crate::op::{Call, Function, Kind, LANES, Lanes, Mask, lanes_of};

/// The most local memory that CUDA lets a thread have.
const MOST_STACK_BYTES: usize = 512 << 10;
/// This ends a recursion that has no end.
const MOST_SLOTS: usize = 1 << 16;
const LEAST_SLOTS_A_CALL: usize = 64;

pub struct Warp {
    pub(super) paths: Vec<Path>,
    /// The lanes that have not exited.
    pub(super) live: Mask,
    /// Whether it has arrived at a barrier, and waits for other warps.
    pub(super) at_barrier: bool,
    pub(super) polling: Polling,
    /// How many more passes through a loop that polls count as work.
    pub(super) working_passes: u32,
    pub(super) position: Position,
    values: Vec<Lanes>,
    predicates: Vec<Mask>,
    local: LocalMemory,
}

impl Warp {
    pub(super) fn new(kernel: Arc<Function>, position: Position, lanes: Mask) -> Self {
        let frame = Arc::new(Frame { function: kernel, first_slot: 0, local_start: 0, caller: None });
        let paths = vec![Path { lanes, place: Place { frame, next: 0 }, state: State::Ready }];
        let (polling, values, predicates, local) = Default::default();
        Self {
            paths,
            live: lanes,
            at_barrier: false,
            polling,
            working_passes: 0,
            position,
            values,
            predicates,
            local,
        }
    }

    fn make_room_for(&mut self, frame: &Frame) -> Result {
        if frame.slots_end() > MOST_SLOTS || frame.local_end() > MOST_STACK_BYTES {
            return Err(Fault::unsupported(
                "its calls go deeper, or its stack is larger, than the interpreter allows",
            ));
        }
        if self.values.len() < frame.slots_end() {
            self.values.resize(frame.slots_end(), [0; LANES]);
            self.predicates.resize(frame.slots_end(), 0);
        }
        self.local.grow_to(frame.local_end());
        Ok(())
    }

    /// Copies arguments or results from the frame that begins at `from` to the one at `to`.
    fn pass(&mut self, lanes: Mask, from: (usize, &[Range<usize>]), to: (usize, &[Range<usize>])) {
        let within = |start: usize, place: &Range<usize>| start + place.start..start + place.end;
        for (source, destination) in from.1.iter().zip(to.1) {
            lanes_of(lanes)
                .for_each(|lane| self.local.copy(lane, within(from.0, source), within(to.0, destination)));
        }
    }
}

/// Why a path stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// It has reached other lanes, or used up its instructions.
    Paused,
    Spinning,
    /// Only these lanes run the next operation, which leaves the path.
    Diverged(Mask),
    /// The next operation concerns other frames or paths.
    Leaving,
}

/// A warp with all that it gets for one turn.
pub(super) struct WarpTurn<'a, 'b> {
    pub warp: &'a mut Warp,
    pub launch: &'a Launch,
    pub shared: &'a mut SharedMemory,
    pub around: Surroundings<'b>,
}

impl WarpTurn<'_, '_> {
    pub fn run(mut self) -> Result<Turn> {
        self.leave_barrier();
        let spinning = self.warp.paths.iter_mut().filter(|path| path.state == State::Spinning);
        spinning.for_each(|path| path.state = State::Ready);
        let mut turn = Turn::Blocked;
        while let Some((path, limit)) = take_earliest(&mut self.warp.paths) {
            let frame = path.place.frame.clone();
            let outcome =
                self.follow(path, limit).map_err(|fault| fault.in_function(&frame.function.symbol))?;
            turn = turn.max(outcome);
            if self.around.instructions == 0 {
                turn = Turn::Worked;
                break;
            }
        }
        Ok(match self.warp.polling.end_turn() {
            _ if self.warp.live == 0 => Turn::Exited,
            true => Turn::Worked,
            false => turn,
        })
    }

    /// Runs a path until it stops, and puts it back.
    fn follow(&mut self, mut path: Path, limit: usize) -> Result<Turn> {
        self.warp.make_room_for(&path.place.frame)?;
        let mut stop = self.execute(&mut path, limit)?;
        if stop == Stop::Spinning && self.around.missed_spins > 0 {
            stop = self.catch_up(&mut path)?;
        }
        match stop {
            Stop::Paused => {}
            Stop::Spinning => path.state = State::Spinning,
            Stop::Diverged(taking) => {
                self.warp.paths.push(path.split_off(taking));
                path.place.next += 1;
            }
            Stop::Leaving => return self.leave(path).map(|()| Turn::Looped),
        }
        self.warp.paths.push(path);
        Ok(match stop {
            Stop::Spinning if self.warp.working_passes > 0 => {
                self.warp.working_passes -= 1;
                Turn::Worked
            }
            Stop::Spinning => Turn::Spun,
            _ => Turn::Looped,
        })
    }

    /// The interpreter's inner loop. It runs at least one operation, and pauses at or beyond `limit`.
    pub fn execute(&mut self, path: &mut Path, limit: usize) -> Result<Stop> {
        let (Place { frame, next }, lanes, live) = (&mut path.place, path.lanes, self.warp.live);
        let mut instructions = self.around.instructions;
        let mut machine = self.machine(frame, lanes);
        let ops = &frame.function.ops[..];
        let stop = loop {
            let op = &ops[*next];
            instructions = instructions.saturating_sub(1);
            machine.active = lanes & machine.registers.predicate(op.guard);
            match &op.kind {
                _ if machine.active == 0 => *next += 1,
                Kind::Compute(action, _) => {
                    action(&mut machine, op)?;
                    *next += 1;
                }
                _ if machine.active != lanes => break Stop::Diverged(machine.active),
                &Kind::Jump(target) => {
                    if target <= std::mem::replace(next, target) && machine.polling.end_pass() {
                        break Stop::Spinning;
                    }
                }
                Kind::Meet(meeting) if meet::among_themselves(&mut machine, op, meeting, live) => *next += 1,
                _ => break Stop::Leaving,
            }
            if *next >= limit || instructions == 0 {
                break Stop::Paused;
            }
        };
        self.around.instructions = instructions;
        Ok(stop)
    }

    pub fn machine<'m>(&'m mut self, frame: &'m Frame, active: Mask) -> Machine<'m> {
        let Warp { values, predicates, local, polling, position, .. } = &mut *self.warp;
        let slots = frame.first_slot..frame.slots_end();
        let constants = &frame.function.constants;
        let registers =
            Registers { values: &mut values[slots.clone()], predicates: &mut predicates[slots], constants };
        let (launch, global, shared) = (self.launch, &mut *self.around.memory, &mut *self.shared);
        let spaces = Spaces { launch, global, shared, local, local_bytes: frame.local_end() };
        Machine { active, registers, frame: frame.local_start, spaces, polling, position: *position }
    }

    fn leave(&mut self, mut path: Path) -> Result {
        let place = path.place.clone();
        match (&place.op().kind, &place.frame.caller) {
            (Kind::Call(call), _) => self.call(path, call),
            (Kind::Meet(meeting), _) => self.wait_for_lanes(path, meeting),
            (Kind::Return, Some(caller)) => {
                if let Kind::Call(call) = &caller.op().kind {
                    let from = (place.frame.local_start, &place.frame.function.results[..]);
                    self.warp.pass(path.lanes, from, (caller.frame.local_start, &call.results));
                }
                path.place = Place { frame: caller.frame.clone(), next: caller.next + 1 };
                self.warp.paths.push(path);
                Ok(())
            }
            _ => {
                self.warp.live &= !path.lanes;
                self.complete_meetings()
            }
        }
    }

    fn call(&mut self, mut path: Path, call: &Call) -> Result {
        let caller = path.place.clone();
        let address = self.uniform_source(&mut path, 0);
        let function = self.launch.program.function_at(address)?;
        let first_slot = caller.frame.slots_end().max(caller.frame.first_slot + LEAST_SLOTS_A_CALL);
        let (caller_start, local_start) = (caller.frame.local_start, caller.frame.local_end());
        let frame = Arc::new(Frame { function, first_slot, local_start, caller: Some(caller) });
        self.warp.make_room_for(&frame)?;
        self.warp.pass(
            path.lanes,
            (caller_start, &call.arguments),
            (local_start, &frame.function.parameters),
        );
        self.warp.paths.push(Path { place: Place { frame, next: 0 }, ..path });
        Ok(())
    }

    /// A source of the path's next operation. Lanes in which it differs from the first are left for later.
    pub fn uniform_source(&mut self, path: &mut Path, index: usize) -> u64 {
        let machine = self.machine(&path.place.frame, path.lanes);
        let values = machine.registers.values(path.place.op().sources[index]);
        let value = values[machine.first_lane()];
        let others = lanes_of(path.lanes).filter(|&lane| values[lane] != value).map(|lane| 1 << lane).sum();
        if others != 0 {
            self.warp.paths.push(path.split_off(others));
        }
        value
    }
}
