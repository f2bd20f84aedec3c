//! Telling a warp that waits for memory to change from one that works.
//!
//! Both run loops. A waiting warp reads the same values at the same instructions again and again, and stores
//! nothing that another block could see.

/// More than a spin loop polls. A loop that streams through data with volatile loads fills it over and over.
const REMEMBERED: usize = 32;

/// What one warp has polled since it last stored to global memory.
#[derive(Debug, Default)]
pub struct Polling {
    seen: Vec<[u64; 3]>,
    /// Whether it has got further in this turn.
    progressed: bool,
    /// Whether all polls of this pass through a loop were repeats, if there was any.
    only_repeats: Option<bool>,
}

impl Polling {
    /// Notes a load that can see another thread's store: a volatile, relaxed or acquiring one, or an atomic
    /// operation that changed nothing. `instruction` is any number that tells it from other instructions.
    pub fn polled(&mut self, instruction: u64, address: u64, value: u64) {
        let repeat = self.has_seen([instruction, address, value]);
        *self.only_repeats.get_or_insert(true) &= repeat;
    }

    /// Notes an arrival at a barrier. A loop may have one thread poll, and the others wait for it there.
    pub fn reached_barrier(&mut self, instruction: u64) {
        self.has_seen([instruction, 0, 0]);
    }

    /// Notes a store to global memory.
    pub fn stored(&mut self) {
        self.seen.clear();
        (self.progressed, self.only_repeats) = (true, Some(false));
    }

    /// Ends a pass through a loop, and says whether it only waited. Its lanes should then give way.
    pub fn end_pass(&mut self) -> bool {
        self.only_repeats.take().unwrap_or(false)
    }

    /// Ends a turn, and says whether the warp has got further in it.
    pub fn end_turn(&mut self) -> bool {
        std::mem::take(&mut self.progressed)
    }

    fn has_seen(&mut self, poll: [u64; 3]) -> bool {
        let seen = self.seen.contains(&poll);
        if !seen {
            if self.seen.len() == REMEMBERED {
                self.seen.clear();
            }
            self.seen.push(poll);
            self.progressed = true;
        }
        seen
    }
}
