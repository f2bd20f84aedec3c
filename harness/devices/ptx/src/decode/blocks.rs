//! The basic blocks of a function.

use std::ops::Range;

use crate::op::{Kind, Op, Operand};

pub struct Block {
    pub ops: Range<usize>,
    /// The block that its last operation jumps to.
    pub target: Option<usize>,
    /// The next block, unless the last operation always leaves.
    pub next: Option<usize>,
    pub predecessors: Vec<usize>,
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> + use<> {
        self.target.into_iter().chain(self.next)
    }
}

/// Splits `ops`, whose last one must always leave.
pub fn blocks(ops: &[Op]) -> Vec<Block> {
    let leaves = |op: &Op| matches!(op.kind, Kind::Jump(_) | Kind::Return | Kind::Exit);
    let target = |op: &Op| if let Kind::Jump(target) = op.kind { Some(target) } else { None };
    let ends = (1..).zip(ops).filter(|(_, op)| leaves(op)).map(|(end, _)| end);
    let mut starts = Vec::from_iter(ends.chain(ops.iter().filter_map(target)).chain([0]));
    starts.sort_unstable();
    starts.dedup();

    let block = |(number, bounds): (usize, &[usize])| {
        let last = &ops[bounds[1] - 1];
        Block {
            ops: bounds[0]..bounds[1],
            target: target(last).map(|op| starts.partition_point(|&start| start < op)),
            next: (!leaves(last) || last.guard != Operand::None).then_some(number + 1),
            predecessors: Vec::new(),
        }
    };
    let mut blocks = Vec::from_iter(starts.windows(2).enumerate().map(block));
    for number in 0..blocks.len() {
        blocks[number].successors().for_each(|successor| blocks[successor].predecessors.push(number));
    }
    blocks
}
