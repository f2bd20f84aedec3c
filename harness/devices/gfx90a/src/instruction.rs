//! A decoded instruction.

use crate::instructions::{Name, ScalarFormula, VectorFormula};
use crate::operand::Operand;

/// An instruction of gfx90a. It is displayed much as LLVM's assembler writes it.
pub struct Instruction {
    pub(crate) name: Name,
    pub(crate) bytes: u8,
    pub(crate) kind: Kind,
    pub(crate) trend: Trend,
    pub(crate) result: Operand,
    /// Where a carry, a comparison's outcome or the condition code goes.
    pub(crate) flag: Operand,
    pub(crate) sources: [Operand; 4],
}

impl Instruction {
    pub(crate) fn new(name: Name, kind: Kind, result: Operand, given: &[Operand]) -> Self {
        let mut sources = [Operand::default(); 4];
        sources[..given.len()].copy_from_slice(given);
        Self { name, bytes: 0, kind, trend: Trend::Other, result, flag: Operand::default(), sources }
    }

    /// The length of its encoding.
    pub fn bytes(&self) -> usize {
        self.bytes.into()
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = &Operand> {
        [&self.result, &self.flag].into_iter().chain(&self.sources)
    }
}

pub enum Kind {
    Scalar(ScalarFormula),
    /// The formula gives the new EXEC, and the result is the old one.
    SaveExec(ScalarFormula),
    Vector(Vector),
    AcrossLanes(AcrossLanes),
    Access(Access),
    /// From the sum of its sources.
    ScalarLoad,
    /// The address of the next instruction.
    ReadProgramCounter,
    /// A clock of so many ticks in a microsecond.
    ReadClock(u32),
    /// The first source is then added to the numbers of the vector registers that the second one chooses.
    IndexRegisters,
    StopIndexing,
    /// It orders memory, or concerns caches or timing, and has nothing to do here.
    Nothing,
    Fence,
    /// Signals the event whose number is in M0 to the host.
    Interrupt,
    Control(Control),
}

/// An instruction after which a wave may go elsewhere, or end its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// By the first source, in words. The result, if there is one, is the address to return to.
    Branch(Condition),
    /// To the first source, with the same result.
    Jump,
    WaitForMemory,
    Barrier,
    Trap,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether any bit of this pair of scalar registers is set.
    Any(u8, bool),
}

/// How a result changes when the sources grow steadily, as the counter of a spin loop does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    /// It grows steadily too.
    Sum,
    /// It stays the same until its two sources meet.
    Comparison,
    Other,
}

/// An instruction in which each lane computes for itself.
pub struct Vector {
    pub formula: VectorFormula,
    pub form: Form,
    /// A float is limited to between 0 and 1. For integers the formula saturates.
    pub clamps: bool,
    /// The flags also become EXEC.
    pub sets_exec: bool,
}

/// The ways in which an encoding can change a formula.
pub enum Form {
    Plain,
    /// Sub-dword addressing: operands are bytes or halves.
    Sdwa,
    /// Operands of 16 bits are either half of their registers.
    Halves,
    /// The formula runs again, on these sources, for the upper half of the result.
    Packed([Operand; 3]),
    /// Sources of 16 bits are first converted to 32.
    Mixed,
    /// The first source comes from another lane.
    Dpp(Dpp),
}

/// The fields of the encoding for data-parallel primitives.
#[derive(Clone, Copy, Debug)]
pub struct Dpp {
    pub pattern: u16,
    /// A bit for each row of 16 lanes, and one for each bank of 4 in a row, that is written.
    pub rows: u8,
    pub banks: u8,
    /// A lane with no source gets zero. Otherwise it is not written.
    pub fills_with_zero: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AcrossLanes {
    /// The lane that the second source names, or with none the first active lane.
    Read,
    Write,
    /// The result and the source trade their values.
    Swap,
    /// Each lane takes the second source from the lane that its first source and this offset name.
    Pull(u16),
    /// Each lane gives it to that lane.
    Push(u16),
    /// Each lane takes the source from a lane that this pattern gives.
    Swizzle(u16),
}

/// A load, store or atomic operation of each lane. Its sources are at [`ADDRESS`] and the indices after it.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub space: Space,
    pub effect: Effect,
    pub bytes: usize,
    pub offset: i32,
    /// Set if a second value is moved, at this offset.
    pub second_offset: Option<i32>,
}

pub const ADDRESS: usize = 0;
pub const DATA: usize = 1;
/// The second value in LDS, or the descriptor of a buffer.
pub const SECOND: usize = 2;
/// A scalar that is added to the address.
pub const BASE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Flat,
    Global,
    Scratch,
    Buffer,
    Lds,
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Load {
        is_signed: bool,
    },
    Store,
    /// Gives the new value from the old one, the data and a second value.
    Atomic(fn(u64, u64, u64) -> u64),
}
