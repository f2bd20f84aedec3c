//! Running a wave for one turn.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use rankle_device_model::KernelFaultKind;
use rankle_kernels::{Arrival, Fault, Polling, Result, Surroundings, Turn, Votes};

use super::spin::Observation;
use super::{Code, Registers, Workspace, across_lanes};
use crate::instruction::{Condition, Control, Instruction, Kind};
use crate::lanes::Lanes;
use crate::operand::{EXEC, M0};

static CLOCK_START: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Default)]
pub struct Wave {
    /// Its number in its workgroup.
    pub number: usize,
    /// The address of its next instruction.
    pub counter: u64,
    pub registers: Registers,
    pub(super) scratch: Vec<Lanes>,
    pub(super) polling: Polling,
    /// How many more passes through a loop that polls count as work.
    pub(super) working_passes: u32,
    /// How many more stores are no sign of progress, since a spin loop may only be logging that it still waits.
    pub(super) excused_stores: u32,
    /// Whether it has used global memory since it last waited for that.
    pub(super) awaits_memory: bool,
    /// Whether it has yet to wait for global memory since its last barrier.
    is_past_barrier: bool,
    misses_turn: bool,
    is_indexing: bool,
}

impl Wave {
    pub fn new(number: usize, counter: u64, registers: Registers) -> Self {
        Self { number, counter, registers, ..Self::default() }
    }
}

/// A wave with all that it gets for one turn.
pub struct WaveTurn<'a, 'b> {
    pub wave: &'a mut Wave,
    pub lds: &'a mut [u8],
    pub workspace: &'a mut Workspace,
    pub around: Surroundings<'b>,
}

impl WaveTurn<'_, '_> {
    pub fn run(mut self, code: &mut Code) -> Result<Turn> {
        if std::mem::take(&mut self.wave.misses_turn) {
            return Ok(Turn::Worked);
        }
        let mut turn = self.execute(code, None)?;
        if turn == Turn::Spun && self.around.missed_spins > 0 {
            turn = self.catch_up(code)?;
        }
        Ok(if self.wave.polling.end_turn() { turn.max(Turn::Worked) } else { turn })
    }

    /// Runs until the wave gives way, or has used up its instructions. It notes what they do in `log`.
    pub(super) fn execute(
        &mut self,
        code: &mut Code,
        mut log: Option<&mut Vec<Observation>>,
    ) -> Result<Turn> {
        while self.around.instructions > 0 {
            let block = code.at(self.wave.counter, self.around.memory)?;
            self.wave.registers.make_room_for(block.vector_registers);
            self.around.instructions =
                self.around.instructions.saturating_sub(block.instructions.len() as u32);
            for instruction in &block.instructions {
                let observed = log.as_mut().map(|log| (log, Observation::before(instruction, self.wave)));
                let turn = self.step(instruction)?;
                if let Some((log, observation)) = observed {
                    log.push(observation.after(instruction, self.wave));
                }
                if let Some(turn) = turn {
                    return Ok(turn);
                }
            }
        }
        Ok(Turn::Worked)
    }

    /// Runs one instruction, and says if that ends the turn.
    #[inline(always)]
    fn step(&mut self, instruction: &Instruction) -> Result<Option<Turn>> {
        self.wave.counter += u64::from(instruction.bytes);
        let (Instruction { result, flag, sources, .. }, registers) = (instruction, &mut self.wave.registers);
        match &instruction.kind {
            Kind::Scalar(formula) => {
                let (value, is_set) = formula([0, 1, 2].map(|number| registers.uniform(&sources[number])));
                registers.set_uniform(result, value);
                registers.set_uniform(flag, is_set.into());
            }
            Kind::SaveExec(formula) => {
                let old = registers.exec();
                let (new, any) = formula([registers.uniform(&sources[0]), old, 0]);
                registers.set_uniform(result, old);
                registers.set_pair(EXEC, new);
                registers.scc = any;
            }
            Kind::Vector(vector) => self.workspace.run(instruction, vector, registers, self.wave.is_indexing),
            &Kind::AcrossLanes(kind) => {
                across_lanes::run(instruction, kind, registers, &mut self.workspace.inputs)
            }
            Kind::Access(access) => self.access(instruction, access)?,
            Kind::ScalarLoad => self.scalar_load(instruction)?,
            Kind::ReadProgramCounter => registers.set_uniform(result, self.wave.counter),
            &Kind::ReadClock(megahertz) => {
                let ticks = CLOCK_START.elapsed().as_nanos() * u128::from(megahertz) / 1000;
                registers.set_uniform(result, ticks as u64);
            }
            Kind::IndexRegisters => {
                let [index, operands] = [0, 1].map(|number| registers.uniform(&sources[number]) as u32);
                let control = &mut registers.scalar[usize::from(M0)];
                *control = *control & !0xf0ff | index & 0xff | (operands & 0xf) << 12;
                self.wave.is_indexing = true;
            }
            Kind::StopIndexing => self.wave.is_indexing = false,
            Kind::Nothing => {}
            Kind::Fence => fence(Ordering::SeqCst),
            Kind::Interrupt => self.around.memory.device().interrupt(registers.scalar[usize::from(M0)])?,
            &Kind::Control(control) => return self.control(instruction, control),
        }
        Ok(None)
    }

    fn control(&mut self, instruction: &Instruction, control: Control) -> Result<Option<Turn>> {
        let wave = &mut *self.wave;
        let source = wave.registers.uniform(&instruction.sources[0]);
        wave.registers.set_uniform(&instruction.result, wave.counter);
        Ok(match control {
            Control::Branch(condition) => {
                let is_taken = match condition {
                    Condition::Always => true,
                    Condition::Scc(wanted) => wave.registers.scc == wanted,
                    Condition::Any(pair, wanted) => (wave.registers.pair(pair) != 0) == wanted,
                };
                if is_taken {
                    wave.counter = wave.counter.wrapping_add(source.wrapping_mul(4));
                }
                let only_waited = is_taken && source.cast_signed() < 0 && wave.polling.end_pass();
                let is_working = only_waited && wave.working_passes > 0;
                wave.working_passes -= u32::from(is_working);
                (only_waited && !is_working).then_some(Turn::Spun)
            }
            Control::Jump => {
                wave.counter = source & !3;
                None
            }
            // On a GPU the other waves run while one waits for memory, and kernels rely on that without knowing it.
            // After a barrier, RCCL 2.13 has one wave fetch the next work and overwrite what the others have yet to read.
            // So there the wave also misses a turn, by which each of the others has had one, in whatever order.
            Control::WaitForMemory => (std::mem::take(&mut wave.awaits_memory) && wave.polling.end_turn())
                .then(|| {
                    wave.misses_turn = std::mem::take(&mut wave.is_past_barrier);
                    Turn::Worked
                }),
            Control::Barrier => {
                let arrival = Arrival { barrier: 0, warps: None, waits: true, votes: Votes::default() };
                self.around.barriers.arrive(wave.number, arrival)?;
                wave.polling.reached_barrier(wave.counter);
                wave.is_past_barrier = true;
                Some(Turn::Looped)
            }
            Control::Trap => return Err(Fault::new(KernelFaultKind::Trap, "ran a trap instruction")),
            Control::End => Some(Turn::Exited),
        })
    }
}
