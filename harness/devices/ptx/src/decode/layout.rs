//! Ordering blocks so that the lanes of a warp come together again after a branch.
//!
//! Of lanes that have diverged, those at the earliest operation run first. They catch up with the others where a GPU
//! would join them, provided that each block comes after those that lead to it, and that a loop comes before its
//! exits. Compilers order blocks otherwise, and NCCL's LL128 sends wrong data if a warp's lanes store apart.

use super::blocks::{Block, blocks};
use crate::op::{Kind, Op};

/// Reorders `ops`, and drops those that cannot be reached.
pub fn in_order_of_flow(ops: Vec<Op>) -> Vec<Op> {
    let blocks = blocks(&ops);
    let order = with_loops_together(&blocks, reverse_postorder(&blocks));
    let mut ops = Vec::from_iter(ops.into_iter().map(Some));
    let (mut ordered, mut starts) = (Vec::with_capacity(ops.len()), vec![0; blocks.len()]);
    for (position, &number) in order.iter().enumerate() {
        let (block, following) = (&blocks[number], order.get(position + 1).copied());
        starts[number] = ordered.len();
        ordered.extend(ops[block.ops.clone()].iter_mut().filter_map(Option::take));
        if let (Some(target), Some(last)) = (block.target, ordered.last_mut()) {
            last.kind = Kind::Jump(target);
        }
        if block.next.is_none() && block.target.is_some() && block.target == following {
            ordered.pop();
        }
        ordered.extend(
            block.next.filter(|_| block.next != following).map(|next| Op::new(Kind::Jump(next), &[], &[])),
        );
    }
    for op in &mut ordered {
        if let Kind::Jump(target) = &mut op.kind {
            *target = starts[*target];
        }
    }
    ordered
}

fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; blocks.len()]);
    let mut path = vec![(0, blocks[0].successors())];
    seen[0] = true;
    while let Some((number, successors)) = path.last_mut() {
        if let Some(successor) = successors.find(|&successor| !seen[successor]) {
            seen[successor] = true;
            path.push((successor, blocks[successor].successors()));
        } else {
            order.push(*number);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// Sorts blocks by the positions of the headers of the loops around them, and then by their own.
fn with_loops_together(blocks: &[Block], mut order: Vec<usize>) -> Vec<usize> {
    let mut positions = vec![None; blocks.len()];
    order.iter().enumerate().for_each(|(position, &number)| positions[number] = Some(position));
    let mut keys = vec![Vec::new(); blocks.len()];
    for (position, &header) in order.iter().enumerate() {
        keys[header].push(position);
        // The loop is what leads back to the header from after it.
        let mut found = blocks[header].predecessors.clone();
        while let Some(number) = found.pop() {
            if positions[number] > Some(position) && keys[number].last() != Some(&position) {
                keys[number].push(position);
                found.extend(&blocks[number].predecessors);
            }
        }
    }
    order.sort_by_key(|&number| &keys[number]);
    order
}
