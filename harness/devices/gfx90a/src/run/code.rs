//! The code that a launch has reached. Decoding is cheap, so nothing outlives the launch or its code object.

use std::collections::hash_map::Entry;

use rankle_kernels::{Fault, GlobalMemory, Result};
use rustc_hash::FxHashMap;

use super::read_global;
use crate::instruction::Kind;
use crate::{Instruction, decode};

/// A block ends here even with no branch, so that a turn can.
const MOST_INSTRUCTIONS: usize = 256;

/// Instructions that run one after the other. Only the last can be one of control.
pub struct BasicBlock {
    pub instructions: Vec<Instruction>,
    /// How many vector registers they need.
    pub vector_registers: usize,
}

#[derive(Default)]
pub struct Code {
    blocks: FxHashMap<u64, BasicBlock>,
}

impl Code {
    pub fn at(&mut self, address: u64, memory: &mut GlobalMemory) -> Result<&BasicBlock> {
        Ok(match self.blocks.entry(address) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(read_block(address, memory)?),
        })
    }
}

fn read_block(mut address: u64, memory: &mut GlobalMemory) -> Result<BasicBlock> {
    let mut instructions = Vec::new();
    while instructions.len() < MOST_INSTRUCTIONS {
        let instruction = match read_instruction(address, memory) {
            Ok(instruction) => instruction,
            Err(fault) if instructions.is_empty() => return Err(fault),
            // The instructions before it may have a fault of their own.
            Err(_) => break,
        };
        address += instruction.bytes() as u64;
        let is_last = matches!(instruction.kind, Kind::Control(_));
        instructions.push(instruction);
        if is_last {
            break;
        }
    }
    let needs = instructions.iter().flat_map(Instruction::operands).map(|operand| operand.vector_registers());
    Ok(BasicBlock { vector_registers: needs.max().unwrap_or(0), instructions })
}

fn read_instruction(address: u64, memory: &mut GlobalMemory) -> Result<Instruction> {
    let first = read_global(memory, address, 4)? as u32;
    // The last instruction of a code object may have nothing after it.
    let second = read_global(memory, address + 4, 4).unwrap_or(0) as u32;
    decode([first, second]).ok_or_else(|| {
        Fault::unsupported(match first >> 16 {
            0xd3c0..0xd400 => "it has a matrix instruction, which the interpreter lacks".into(),
            _ => format!(
                "the interpreter lacks its instruction {first:08X} {second:08X}, which `llvm-objdump -d` can name"
            ),
        })
    })
}
