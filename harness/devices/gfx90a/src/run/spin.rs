//! Skipping passes through a spin loop, which a GPU would have made while the stream slept.
//!
//! RCCL counts its passes, and looks at its abort flag after a million. So two passes are watched. If all that differs
//! between them is sums and comparisons of counters, the counters are advanced by many passes at once, but never so
//! far that a comparison or a carry could come out otherwise.
//!
//! A loop that changes its registers in other ways computes something, while it polls on the side. That is work.

use rankle_kernels::{Result, Turn};

use super::{Code, Wave, WaveTurn};
use crate::instruction::{DATA, Instruction, Kind, Trend};
use crate::lanes::{LANES, lanes_of, value_of};
use crate::operand::{Operand, Type};

/// A loop with longer passes does more than wait.
const MOST_INSTRUCTIONS: u32 = 400;

/// For how many passes a loop counts as work once it is seen to compute. Then it has to show that again.
const WORKING_PASSES: u32 = 20_000;

/// RCCL 2.13 writes a trace record of up to this many stores whenever it has spun a million times.
const STORES_OF_RECORD: u32 = 16;

/// What one instruction did in a watched pass.
pub struct Observation {
    address: u64,
    trend: Trend,
    reads_clock: bool,
    /// The types of the sources, and their values in the lanes that ran.
    sources: [(Type, Vec<u64>); 4],
    result: Vec<u64>,
}

impl Observation {
    pub fn before(instruction: &Instruction, wave: &Wave) -> Self {
        let mut sources = instruction.sources.map(|source| (source.kind, values(instruction, &source, wave)));
        // A counter may be kept in scratch. A store that changed any other memory would have ended the waiting.
        if let Kind::Access(_) = instruction.kind {
            sources[DATA].1.clear();
        }
        let reads_clock = matches!(instruction.kind, Kind::ReadClock(_));
        Self { address: wave.counter, trend: instruction.trend, reads_clock, sources, result: Vec::new() }
    }

    pub fn after(self, instruction: &Instruction, wave: &Wave) -> Self {
        Self { result: values(instruction, &instruction.result, wave), ..self }
    }

    /// How many passes can follow the `next` one before this instruction might act otherwise.
    fn safe_passes(&self, next: &Self) -> u64 {
        let changes = || self.sources.iter().zip(&next.sources).filter(|(old, new)| old != new);
        if changes().next().is_none() {
            return u64::MAX;
        }
        if self.trend == Trend::Other || changes().any(|((kind, _), _)| *kind == Type::Flag) {
            return 0;
        }
        let pairs = changes().map(|(old, new)| (&old.1, &new.1)).chain([(&self.result, &next.result)]);
        let until_wrap = pairs.flat_map(|(old, new)| old.iter().zip(new)).map(|(&old, &new)| {
            // Neither a signed nor an unsigned word wraps while it stays in one half of its range.
            let (position, step) = ((new & 0x7fff_ffff) as i64, new.wrapping_sub(old) as i64);
            let is_same_half = old >> 31 == new >> 31;
            if is_same_half {
                until_zero(if step > 0 { position - (1 << 31) } else { position + 1 }, step)
            } else {
                0
            }
        });
        let gaps = |seen: &Self| -> Vec<i64> {
            let lanes =
                seen.sources[0].1.iter().zip(&seen.sources[1].1).filter(|_| seen.trend == Trend::Comparison);
            lanes.map(|(&a, &b)| i64::from(a as u32) - i64::from(b as u32)).collect()
        };
        let until_met =
            gaps(self).into_iter().zip(gaps(next)).map(|(old, new)| match old.signum() * new.signum() {
                1 => until_zero(new, new - old),
                _ if old == new => u64::MAX,
                _ => 0,
            });
        until_wrap.chain(until_met).min().unwrap_or(u64::MAX)
    }

    fn has_new_floats(&self, next: &Self) -> bool {
        self.sources.iter().zip(&next.sources).any(|(old, new)| old.0.is_float() && old != new)
    }
}

/// How often `step` can be added to `value` before that reaches zero.
fn until_zero(value: i64, step: i64) -> u64 {
    if value.signum() == -step.signum() { (value.unsigned_abs() - 1) / step.unsigned_abs() } else { u64::MAX }
}

fn values(instruction: &Instruction, operand: &Operand, wave: &Wave) -> Vec<u64> {
    if !matches!(instruction.kind, Kind::Vector(_) | Kind::Access(_)) {
        return vec![wave.registers.uniform(operand)];
    }
    let mut values = [[0; LANES]; 2];
    wave.registers.read(operand, &mut values);
    lanes_of(wave.registers.exec()).map(|lane| value_of(&values, lane)).collect()
}

impl Wave {
    /// All that a pass can change, but for the condition code.
    fn words(&mut self) -> impl Iterator<Item = &mut u32> {
        let of_lanes = self.registers.vector.iter_mut().chain(&mut self.scratch).flatten();
        self.registers.scalar.iter_mut().chain(of_lanes)
    }

    fn snapshot(&mut self) -> Vec<u32> {
        self.words().map(|word| *word).collect()
    }
}

impl WaveTurn<'_, '_> {
    /// The wave has just jumped back in a spin loop.
    pub(super) fn catch_up(&mut self, code: &mut Code) -> Result<Turn> {
        let excused_stores = self.wave.excused_stores;
        let (mut first, mut second, before) = (Vec::new(), Vec::new(), self.wave.snapshot());
        if let Some(turn) = self.watch_pass(code, &mut first)? {
            return Ok(turn);
        }
        let (between, scc) = (self.wave.snapshot(), self.wave.registers.scc);
        if let Some(turn) = self.watch_pass(code, &mut second)? {
            return Ok(turn);
        }
        let (after, both) = (self.wave.snapshot(), || first.iter().zip(&second));
        let is_same_path = first.len() == second.len() && both().all(|(old, new)| old.address == new.address);
        if !is_same_path || before.len() != after.len() || first.iter().any(|seen| seen.reads_clock) {
            return Ok(Turn::Spun);
        }
        let steps = |old: &[u32], new: &[u32]| -> Vec<u32> {
            old.iter().zip(new).map(|(old, new)| new.wrapping_sub(*old)).collect()
        };
        let (earlier_steps, steps) = (steps(&before, &between), steps(&between, &after));
        if earlier_steps != steps || both().any(|(old, new)| old.has_new_floats(new)) {
            self.wave.working_passes = WORKING_PASSES;
            return Ok(Turn::Worked);
        }
        // A pass that stores cannot be skipped, even if that is no sign of progress.
        if scc == self.wave.registers.scc && excused_stores == self.wave.excused_stores {
            let passes =
                both().fold(self.around.missed_spins, |passes, (old, new)| passes.min(old.safe_passes(new)));
            if passes > 0 {
                self.wave.excused_stores = STORES_OF_RECORD;
            }
            for (word, step) in self.wave.words().zip(steps) {
                *word = word.wrapping_add(step.wrapping_mul(passes as u32));
            }
        }
        Ok(Turn::Spun)
    }

    /// Runs until the wave is back where it was. If it gives way for another reason, that ends its turn.
    fn watch_pass(&mut self, code: &mut Code, log: &mut Vec<Observation>) -> Result<Option<Turn>> {
        let start = self.wave.counter;
        self.around.instructions = MOST_INSTRUCTIONS;
        loop {
            match self.execute(code, Some(log))? {
                Turn::Spun if self.wave.counter == start => return Ok(None),
                Turn::Spun => {}
                Turn::Worked if self.around.instructions == 0 => {
                    self.wave.working_passes = WORKING_PASSES;
                    return Ok(Some(Turn::Worked));
                }
                turn => return Ok(Some(turn)),
            }
        }
    }
}
