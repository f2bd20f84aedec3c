//! Instructions at which lanes wait for each other: votes, shuffles and barriers.

use rankle_kernels::{Arrival, Result, Votes};

use super::Machine;
use super::paths::{Path, State};
use super::warp::WarpTurn;
use crate::op::{BarrierUse, Gathered, Kind, LANES, Mask, Meeting, Op, lanes_of};

/// Completes a meeting at once if the active lanes are all that it waits for, which is the common case.
pub(super) fn among_themselves(machine: &mut Machine, op: &Op, meeting: &Meeting, live: Mask) -> bool {
    let (members, active) = (machine.registers.values(op.sources[0]), machine.active);
    let complete =
        meeting.barrier.is_none() && lanes_of(active).all(|lane| members[lane] as Mask & live == active);
    if complete {
        let mut gathered = Gathered::default();
        gather(machine, op, &mut gathered);
        (meeting.finish)(machine, op, &gathered);
    }
    complete
}

fn gather(machine: &Machine, op: &Op, gathered: &mut Gathered) {
    gathered.lanes |= machine.active;
    gathered.holds |= machine.active & machine.registers.predicate(op.sources[1]);
    let values = machine.registers.values(op.sources[1]);
    lanes_of(machine.active).for_each(|lane| gathered.values[lane] = values[lane]);
}

impl WarpTurn<'_, '_> {
    pub fn wait_for_lanes(&mut self, mut path: Path, meeting: &Meeting) -> Result {
        path.state = match meeting.barrier {
            Some(_) => State::AtBarrier,
            None => State::Meeting(self.uniform_source(&mut path, 0) as Mask),
        };
        self.warp.paths.push(path);
        self.complete_meetings()
    }

    /// Completes each meeting whose lanes have all come or exited.
    pub fn complete_meetings(&mut self) -> Result {
        for index in 0..self.warp.paths.len() {
            let state = self.warp.paths[index].state;
            let members = match state {
                State::Meeting(members) => members,
                State::AtBarrier if !self.warp.at_barrier => Mask::MAX,
                _ => continue,
            };
            let here: Mask =
                self.warp.paths.iter().filter(|path| path.state == state).map(|path| path.lanes).sum();
            if members & self.warp.live & !here == 0 {
                let mut gathered = Gathered::default();
                self.for_paths(state, state, &mut |machine, op, _| gather(machine, op, &mut gathered));
                match state {
                    State::AtBarrier => self.arrive(&gathered)?,
                    _ => self.finish(state, &gathered),
                }
            }
        }
        Ok(())
    }

    /// Lets the warp go on if it has waited at a barrier. The scheduler gives it no turn before that is complete.
    pub fn leave_barrier(&mut self) {
        if self.warp.at_barrier
            && let Some(votes) = self.around.barriers.passed(self.warp.position.warp)
        {
            self.warp.at_barrier = false;
            self.finish(State::AtBarrier, &Gathered { votes, ..Gathered::default() });
        }
    }

    fn arrive(&mut self, gathered: &Gathered) -> Result {
        let yes = gathered.holds.count_ones();
        let votes = Votes { yes, no: gathered.lanes.count_ones() - yes };
        let mut arrivals = Vec::new();
        self.for_paths(State::AtBarrier, State::AtBarrier, &mut |machine, op, meeting| {
            let [barrier, threads] =
                [2, 3].map(|it| machine.registers.values(op.sources[it])[machine.first_lane()] as u32);
            let warps = (threads > 0).then_some((threads as usize).div_ceil(LANES));
            let waits = meeting.barrier == Some(BarrierUse::Wait);
            arrivals.push(Arrival { barrier: barrier as usize, warps, waits, votes });
            machine.polling.reached_barrier(std::ptr::from_ref(op) as u64);
        });
        if arrivals
            .iter()
            .any(|other| (other.barrier, other.waits) != (arrivals[0].barrier, arrivals[0].waits))
        {
            return Err(rankle_kernels::Fault::unsupported(
                "the lanes of one warp are at different barriers",
            ));
        }
        self.around.barriers.arrive(self.warp.position.warp, arrivals[0])?;
        self.warp.at_barrier = true;
        if !arrivals[0].waits {
            self.leave_barrier();
        }
        Ok(())
    }

    fn finish(&mut self, state: State, gathered: &Gathered) {
        self.for_paths(state, State::Ready, &mut |machine, op, meeting| {
            (meeting.finish)(machine, op, gathered)
        });
    }

    /// Visits the paths that wait in `state`, and leaves them in `then`. Ready ones go on to the next operation.
    fn for_paths(&mut self, state: State, then: State, visit: &mut dyn FnMut(&mut Machine, &Op, &Meeting)) {
        let mut paths = std::mem::take(&mut self.warp.paths);
        for path in paths.iter_mut().filter(|path| path.state == state) {
            if let Kind::Meet(meeting) = &path.place.op().kind {
                visit(&mut self.machine(&path.place.frame, path.lanes), path.place.op(), meeting);
            }
            path.state = then;
            path.place.next += usize::from(then == State::Ready);
        }
        self.warp.paths = paths;
    }
}
