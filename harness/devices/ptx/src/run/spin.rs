//! Skipping passes through a spin loop, which a GPU would have made while the stream slept.
//!
//! Such a loop counts its passes, and does something else at some count: NCCL looks at its abort flag after a
//! million. Running them all would take a core from the peer that the loop waits for, and running few would make an
//! abort look like a hang. So two passes are watched. If they show that a pass only adds constants to registers, the
//! constants are added many times over, but never so often that a comparison in the loop could come out otherwise.
//!
//! A loop that changes its registers in other ways computes something, while it polls a flag on the side. That is work.

use rankle_kernels::Result;

use super::Machine;
use super::paths::Path;
use super::warp::{Stop, WarpTurn};
use crate::op::{Kind, Lanes, Op, Operand, Trend, lanes_of};

/// A loop with longer passes does more than wait.
const MOST_OPS: usize = 400;

/// For how many passes a loop counts as work once it is seen to compute. Then it has to show that again.
const WORKING_PASSES: u32 = 20_000;

impl WarpTurn<'_, '_> {
    /// `path` has just jumped back in a spin loop.
    pub fn catch_up(&mut self, path: &mut Path) -> Result<Stop> {
        let (frame, lanes, start) = (path.place.frame.clone(), path.lanes, path.place.next);
        let before = self.machine(&frame, lanes).registers.values.to_vec();
        let mut is_predictable = true;
        let stop = self.watch_pass(path, &mut |_, op| {
            is_predictable &= !matches!(op.kind, Kind::Compute(_, Trend::Unpredictable));
        })?;
        if stop != Stop::Spinning || path.place.next != start || !is_predictable {
            return Ok(stop);
        }
        let mut passes = self.around.missed_spins;
        let machine = self.machine(&frame, lanes);
        let (between, predicates) =
            (machine.registers.values.to_vec(), machine.registers.predicates.to_vec());
        let steps = steps(&before, &machine);

        let mut foreseen = steps.clone();
        let stop = self.watch_pass(path, &mut |machine, op| {
            foreseen.take_if(|foreseen| !foresee(machine, op, foreseen, &mut passes));
        })?;
        if stop != Stop::Spinning || path.place.next != start {
            return Ok(stop);
        }
        let registers = self.machine(&frame, lanes).registers;
        let grows_evenly =
            before.iter().zip(&between).zip(&*registers.values).all(|((first, second), third)| {
                lanes_of(lanes).all(|lane| {
                    third[lane].wrapping_sub(second[lane]) == second[lane].wrapping_sub(first[lane])
                })
            });
        if !grows_evenly {
            self.warp.working_passes = WORKING_PASSES;
        } else if let Some(steps) = steps.filter(|steps| foreseen.as_ref() == Some(steps))
            && registers.predicates == predicates
        {
            for (register, step) in registers.values.iter_mut().zip(steps) {
                lanes_of(lanes)
                    .for_each(|lane| register[lane] = register[lane].wrapping_add(step.wrapping_mul(passes)));
            }
        }
        Ok(stop)
    }

    /// Runs until the path stops, or only some of its lanes run an operation.
    fn watch_pass(&mut self, path: &mut Path, watch: &mut dyn FnMut(&Machine, &Op)) -> Result<Stop> {
        for _ in 0..MOST_OPS {
            let mut machine = self.machine(&path.place.frame, path.lanes);
            machine.active &= machine.registers.predicate(path.place.op().guard);
            if machine.active == path.lanes {
                watch(&machine, path.place.op());
            } else if machine.active != 0 {
                // Watching it again in this turn would never end.
                self.around.missed_spins = 0;
                return Ok(Stop::Paused);
            }
            match self.execute(path, 0)? {
                Stop::Paused => {}
                stop => return Ok(stop),
            }
        }
        (self.warp.working_passes, self.around.missed_spins) = (WORKING_PASSES, 0);
        Ok(Stop::Paused)
    }
}

/// How much each slot has grown since `before`, if that is the same in all active lanes.
fn steps(before: &[Lanes], machine: &Machine) -> Option<Vec<u64>> {
    let step = |(before, now): (&Lanes, &Lanes)| {
        let mut steps = lanes_of(machine.active).map(|lane| now[lane].wrapping_sub(before[lane]));
        steps.next().filter(|&first| steps.all(|step| step == first))
    };
    before.iter().zip(machine.registers.values.iter()).map(step).collect()
}

/// Works out by how much the results of `op` grow from one pass to the next, from the `steps` of its sources. Lowers
/// `passes` to how many can follow before it acts otherwise. Returns whether that can be known.
fn foresee(machine: &Machine, op: &Op, steps: &mut [u64], passes: &mut u64) -> bool {
    let step_of = |operand| if let Operand::Value(slot) = operand { steps[slot as usize] } else { 0 };
    let sources = op.sources.map(step_of);
    let step = match op.kind {
        Kind::Compute(_, Trend::Unpredictable) => return false,
        _ if sources == [0; 5] => 0,
        Kind::Compute(_, Trend::Sum) => sources[0].wrapping_add(sources[1]),
        Kind::Compute(_, Trend::Choice) => {
            match machine.registers.predicate(op.sources[2]) & machine.active {
                0 => sources[1],
                holds if holds == machine.active => sources[0],
                _ => return false,
            }
        }
        Kind::Compute(_, Trend::Comparison(int)) => {
            let [a, b] = [0, 1].map(|index| machine.registers.values(op.sources[index]));
            let speed: u64 = sources[..2].iter().map(|&step| (step as i32).unsigned_abs() as u64).sum();
            for (a, b) in lanes_of(machine.active).map(|lane| (int.rank(a[lane]), int.rank(b[lane]))) {
                // A growing source must neither reach the other nor wrap around.
                let to_wrap = |rank: u64, step: u64| match step as i64 {
                    0 => u64::MAX,
                    1.. => int.mask - rank,
                    _ => rank,
                };
                let room = a.abs_diff(b).min(to_wrap(a, sources[0])).min(to_wrap(b, sources[1]));
                *passes = (*passes).min(room.saturating_sub(1) / speed.max(1));
            }
            if sources.iter().any(|&step| i32::try_from(step as i64).is_err()) {
                return false;
            }
            0
        }
        _ => return false,
    };
    for result in op.results {
        if let Operand::Value(slot) = result {
            steps[slot as usize] = step;
        }
    }
    true
}
