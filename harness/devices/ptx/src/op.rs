//! A decoded function, whose operations each run on the active lanes of a warp.

use std::ops::Range;

use rankle_kernels::{Result, Votes};

use crate::run::Machine;
use crate::syntax::Int;

pub const LANES: usize = 32;

/// One register of each lane.
pub type Lanes = [u64; LANES];

/// A bit for each lane.
pub type Mask = u32;

/// The lanes of `mask`, lowest first.
#[inline(always)]
pub fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

/// The numbers of registers become those of slots in the function's frame, at the end of decoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    #[default]
    None,
    Value(u32),
    Predicate(u32),
    NegatedPredicate(u32),
    /// An index into [`Function::constants`].
    Constant(u32),
}

impl Operand {
    pub fn register(&mut self) -> Option<&mut u32> {
        match self {
            Self::Value(number) | Self::Predicate(number) | Self::NegatedPredicate(number) => Some(number),
            Self::None | Self::Constant(_) => None,
        }
    }
}

pub type Action = Box<dyn Fn(&mut Machine, &Op) -> Result + Send + Sync>;

pub struct Op {
    pub kind: Kind,
    pub guard: Operand,
    pub results: [Operand; 4],
    pub sources: [Operand; 5],
}

impl Op {
    pub fn new(kind: Kind, results: &[Operand], sources: &[Operand]) -> Self {
        let mut op =
            Self { kind, guard: Operand::None, results: Default::default(), sources: Default::default() };
        op.results[..results.len()].copy_from_slice(results);
        op.sources[..sources.len()].copy_from_slice(sources);
        op
    }
}

pub enum Kind {
    /// Each lane works for itself, and goes on to the next operation.
    Compute(Action, Trend),
    /// To a label, and at the end of decoding to an operation.
    Jump(usize),
    /// Of the function whose address is the first source.
    Call(Box<Call>),
    Return,
    Exit,
    /// The lanes that the first source names wait for each other, and each brings the second source.
    Meet(Box<Meeting>),
}

/// How a result changes when the sources grow steadily, as the counter of a spin loop does.
#[derive(Clone, Copy, Debug)]
pub enum Trend {
    /// It depends on more than its sources and memory, or it stores.
    Unpredictable,
    /// It stays the same only while its sources do.
    Other,
    /// It grows as much as its sources together.
    Sum,
    /// It is the first or the second source, by the third.
    Choice,
    /// It stays the same until its two sources meet.
    Comparison(Int),
}

/// Where a call's arguments and results are in the caller's frame.
pub struct Call {
    pub arguments: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}

pub struct Meeting {
    /// Set if the warp then goes to a barrier, whose number and count of threads are the next sources.
    pub barrier: Option<BarrierUse>,
    /// Gives the lanes their results.
    pub finish: Box<Finish>,
}

pub type Finish = dyn Fn(&mut Machine, &Op, &Gathered) + Send + Sync;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierUse {
    Wait,
    Arrive,
}

/// What the lanes of a [`Meeting`] have brought.
#[derive(Default)]
pub struct Gathered {
    pub lanes: Mask,
    /// The lanes whose predicate holds.
    pub holds: Mask,
    pub values: Lanes,
    /// At a barrier, the predicates of all its warps.
    pub votes: Votes,
}

pub struct Function {
    pub symbol: String,
    pub is_kernel: bool,
    pub ops: Vec<Op>,
    pub constants: Vec<Lanes>,
    /// How many registers are live at once.
    pub slots: usize,
    /// The size of its local variables and parameters, for each thread.
    pub frame_bytes: usize,
    /// Where its parameters are in its frame, or for a kernel in the launch's parameters.
    pub parameters: Vec<Range<usize>>,
    pub results: Vec<Range<usize>>,
}
