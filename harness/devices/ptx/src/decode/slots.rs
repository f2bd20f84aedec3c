//! Giving registers slots in a frame, which those that are never live together share.
//!
//! A function of NCCL names 10,000 registers, at 256 bytes a warp each. A few hundred slots fit into the CPU's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::blocks::{Block, blocks};
use crate::op::{Op, Operand};

#[derive(Clone, Default)]
struct Life {
    /// The first and the last operation at which the register is live.
    span: Option<(usize, usize)>,
    /// The blocks that surely write it, in order.
    written_in: Vec<usize>,
    /// The blocks that read it before they have written it.
    live_into: Vec<usize>,
}

impl Life {
    fn include(&mut self, op: usize) {
        self.span = Some(self.span.map_or((op, op), |(first, last)| (first.min(op), last.max(op))));
    }
}

/// Replaces the numbers of `registers` registers by slots, and returns how many slots that takes.
pub fn assign(ops: &mut [Op], registers: usize) -> usize {
    let blocks = blocks(ops);
    let mut lives = uses(ops, &blocks, registers);
    spread_backwards(&mut lives, &blocks);
    let mut spans =
        Vec::from_iter(lives.iter().enumerate().filter_map(|(number, life)| Some((life.span?, number))));
    spans.sort_unstable();

    let mut slots = vec![0; registers];
    let mut busy_until = BinaryHeap::<Reverse<(usize, u32)>>::new();
    for ((first, last), register) in spans {
        let is_free = busy_until.peek().is_some_and(|Reverse((until, _))| *until < first);
        let reused = is_free.then(|| busy_until.pop()).flatten();
        slots[register] = reused.map_or(busy_until.len() as u32, |Reverse((_, slot))| slot);
        busy_until.push(Reverse((last, slots[register])));
    }
    for op in ops {
        let operands = op.sources.iter_mut().chain(&mut op.results).chain([&mut op.guard]);
        operands.filter_map(Operand::register).for_each(|number| *number = slots[*number as usize]);
    }
    busy_until.len()
}

fn uses(ops: &mut [Op], blocks: &[Block], registers: usize) -> Vec<Life> {
    let mut lives = vec![Life::default(); registers];
    for (number, block) in blocks.iter().enumerate() {
        for index in block.ops.clone() {
            let Op { guard, sources, results, .. } = &mut ops[index];
            let is_guarded = *guard != Operand::None;
            for &mut register in sources.iter_mut().chain([guard]).filter_map(Operand::register) {
                let life = &mut lives[register as usize];
                life.include(index);
                if life.written_in.last() != Some(&number) {
                    life.live_into.push(number);
                }
            }
            for &mut register in results.iter_mut().filter_map(Operand::register) {
                let life = &mut lives[register as usize];
                life.include(index);
                life.written_in.extend((!is_guarded).then_some(number));
            }
        }
    }
    lives
}

/// Widens each span over all paths from a write to a read.
fn spread_backwards(lives: &mut [Life], blocks: &[Block]) {
    let mut visited_for = vec![usize::MAX; blocks.len()];
    for (register, life) in lives.iter_mut().enumerate() {
        while let Some(number) = life.live_into.pop() {
            if std::mem::replace(&mut visited_for[number], register) == register {
                continue;
            }
            life.include(blocks[number].ops.start);
            for &before in &blocks[number].predecessors {
                life.include(blocks[before].ops.end - 1);
                if life.written_in.binary_search(&before).is_err() {
                    life.live_into.push(before);
                }
            }
        }
    }
}
