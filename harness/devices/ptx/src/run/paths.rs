//! Where the lanes of a warp are. After a branch that they do not all take, they are on several paths.

use std::sync::Arc;

use crate::op::{Function, Mask, Op};

/// One call of a function. Lanes never touch each other's registers, so the frames of two paths may overlap.
pub struct Frame {
    pub function: Arc<Function>,
    pub first_slot: usize,
    /// Where it begins in local memory.
    pub local_start: usize,
    /// The call that made it.
    pub caller: Option<Place>,
}

impl Frame {
    pub fn slots_end(&self) -> usize {
        self.first_slot + self.function.slots
    }

    pub fn local_end(&self) -> usize {
        self.local_start + self.function.frame_bytes
    }
}

#[derive(Clone)]
pub struct Place {
    pub frame: Arc<Frame>,
    /// The index of the operation that runs next.
    pub next: usize,
}

impl Place {
    pub fn op(&self) -> &Op {
        &self.frame.function.ops[self.next]
    }

    /// Earlier places are less. Lanes that have made the same calls are at the same place, even if they made them apart.
    fn order(&self, other: &Self) -> std::cmp::Ordering {
        if Arc::ptr_eq(&self.frame, &other.frame) {
            self.next.cmp(&other.next)
        } else {
            self.calls().cmp(&other.calls())
        }
    }

    /// The function and operation of each frame, outermost first.
    fn calls(&self) -> Vec<(*const Function, usize)> {
        let mut calls = self.frame.caller.as_ref().map_or_else(Vec::new, Self::calls);
        calls.push((Arc::as_ptr(&self.frame.function), self.next));
        calls
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// It waits for memory to change, and has given way until the next turn.
    Spinning,
    /// It waits for these lanes at a warp-wide instruction.
    Meeting(Mask),
    /// It waits for the other lanes at a barrier, or with them for other warps.
    AtBarrier,
}

/// Lanes that run together.
pub struct Path {
    pub lanes: Mask,
    pub place: Place,
    pub state: State,
}

impl Path {
    /// Moves `lanes` to a path of their own, at the same place.
    pub fn split_off(&mut self, lanes: Mask) -> Self {
        self.lanes &= !lanes;
        Self { lanes, place: self.place.clone(), state: self.state }
    }
}

/// Takes out the ready path that is furthest behind, joined with all others that are there too. It is to stop at the
/// operation that is also returned, where the next ones wait.
pub fn take_earliest(paths: &mut Vec<Path>) -> Option<(Path, usize)> {
    let ready = paths.iter().enumerate().filter(|(_, path)| path.state == State::Ready);
    let (index, _) = ready.min_by(|(_, a), (_, b)| a.place.order(&b.place))?;
    let (mut earliest, mut limit) = (paths.swap_remove(index), usize::MAX);
    paths.retain(|other| {
        if other.state != State::Ready {
            return true;
        }
        let joins = other.place.order(&earliest.place).is_eq();
        if joins {
            earliest.lanes |= other.lanes;
        } else if Arc::ptr_eq(&other.place.frame.function, &earliest.place.frame.function) {
            limit = limit.min(other.place.next);
        }
        !joins
    });
    Some((earliest, limit))
}
