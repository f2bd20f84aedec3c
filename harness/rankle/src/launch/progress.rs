//! Telling a hang from slow work.

use std::time::Duration;

use rankle_protocol::journal::Pulse;

/// How long the live ranks have all been waiting, with no journal advancing.
#[derive(Debug, Default)]
pub struct Stall {
    before: Vec<Pulse>,
    length: Duration,
    /// For each rank, the time since it last polled.
    unpolled: Vec<Duration>,
}

/// A rank whose last call was a poll, and that has not polled for this long, has gone back to work.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Stall {
    /// Takes in the live ranks' pulses, `elapsed` after the last ones.
    pub fn observe(&mut self, pulses: Vec<Pulse>, elapsed: Duration) -> Duration {
        self.unpolled.resize(pulses.len(), Duration::ZERO);
        let mut stalled = !pulses.is_empty() && pulses.len() == self.before.len();
        for ((now, before), unpolled) in pulses.iter().zip(&self.before).zip(&mut self.unpolled) {
            let idle_poller = now.between_polls && now.empty_polls == before.empty_polls;
            *unpolled = if idle_poller { *unpolled + elapsed } else { Duration::ZERO };
            stalled &= now.waiting && now.steps == before.steps && *unpolled < LONGEST_PAUSE;
        }
        self.length = if stalled { self.length + elapsed } else { Duration::ZERO };
        self.before = pulses;
        // A pause that may yet turn out to be work does not count.
        self.length.saturating_sub(self.unpolled.iter().max().copied().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const BLOCKED: Pulse = Pulse { steps: 5, empty_polls: 0, waiting: true, between_polls: false };
    const POLLER: Pulse = Pulse { between_polls: true, ..BLOCKED };

    #[rstest]
    #[case::blocked(|_| BLOCKED, true)]
    #[case::polls_in_vain(|tick| Pulse { empty_polls: tick, ..POLLER }, true)]
    #[case::polls_twice_a_second(|tick| Pulse { empty_polls: tick / 5, ..POLLER }, true)]
    #[case::computes(|_| Pulse { waiting: false, ..BLOCKED }, false)]
    #[case::polled_once_and_computes(|_| POLLER, false)]
    #[case::polls_now_and_then_while_it_computes(|tick| Pulse { empty_polls: tick / 15, ..POLLER }, false)]
    #[case::makes_a_slow_call_every_two_seconds(|tick| Pulse { steps: tick / 20, ..BLOCKED }, false)]
    fn a_peer_of_a_blocked_rank(#[case] peer: fn(u64) -> Pulse, #[case] hangs: bool) {
        let mut stall = Stall::default();
        let lengths =
            (0..100).map(|tick| stall.observe(vec![BLOCKED, peer(tick)], Duration::from_millis(100)));
        assert_eq!(lengths.max().unwrap() >= Duration::from_secs(3), hangs);
    }
}
