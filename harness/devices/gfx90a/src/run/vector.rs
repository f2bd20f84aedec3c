//! Running an instruction in which each lane computes for itself.

use rankle_kernels::float::{Format, Rounding};

use super::Registers;
use crate::instruction::{Form, Instruction, Vector};
use crate::instructions::Outputs;
use crate::lanes::{LANES, Wide, mask_of, value_of};
use crate::operand::{EXEC, M0, Operand, Place, Type};

/// Room for the values of one instruction. It is kept between them, since clearing it would take as long as one.
pub struct Workspace {
    pub inputs: [Wide; 3],
    outputs: Outputs,
}

impl Default for Workspace {
    fn default() -> Self {
        Self { inputs: [[[0; LANES]; 2]; 3], outputs: Outputs { values: [[0; LANES]; 2], flags: [0; LANES] } }
    }
}

impl Workspace {
    pub fn run(
        &mut self,
        instruction: &Instruction,
        vector: &Vector,
        registers: &mut Registers,
        is_indexing: bool,
    ) {
        let (mut sources, mut result, mut active) =
            (&instruction.sources, &instruction.result, registers.exec());
        let moved;
        if is_indexing {
            moved = indexed(instruction, registers);
            (sources, result) = (&moved, &moved[3]);
        }
        self.read(&sources[..3], registers);
        match &vector.form {
            Form::Dpp(dpp) => active = dpp.move_between_lanes(&mut self.inputs[0], active),
            Form::Mixed => {
                let halves =
                    self.inputs.iter_mut().zip(sources).filter(|(_, source)| source.kind == Type::F16);
                for ([values, _], _) in halves {
                    *values = values.map(|bits| (Format::F16.value(bits.into()) as f32).to_bits());
                }
            }
            _ => {}
        }
        self.compute(vector, result.kind);
        if let Form::Packed(upper) = &vector.form {
            let lower = self.outputs.values[0];
            self.read(upper, registers);
            self.compute(vector, result.kind);
            let [first, second] = &mut self.outputs.values;
            if result.words == 2 {
                (*first, *second) = (lower, *first);
            } else {
                *first = std::array::from_fn(|lane| lower[lane] | first[lane] << 16);
            }
        }
        registers.write(result, &self.outputs.values, active);
        if instruction.flag.is_present() {
            let flags = mask_of(&self.outputs.flags) & active;
            registers.set_uniform(&instruction.flag, flags);
            if vector.sets_exec {
                registers.set_pair(EXEC, flags);
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, sources: &[Operand], registers: &Registers) {
        for (source, values) in sources.iter().zip(&mut self.inputs).filter(|(source, _)| source.is_present())
        {
            registers.read(source, values);
        }
    }

    #[inline(always)]
    fn compute(&mut self, vector: &Vector, result: Type) {
        (vector.formula)(&self.inputs, &mut self.outputs);
        if vector.clamps {
            clamp(&mut self.outputs.values, result);
        }
    }
}

fn clamp(values: &mut Wide, kind: Type) {
    let format = match kind {
        Type::F16 => Format::F16,
        Type::F32 => Format::F32,
        Type::F64 => Format::F64,
        _ => return,
    };
    for lane in 0..LANES {
        let value = format.value(value_of(values, lane));
        // A NaN becomes zero.
        let bits = format.encode(if value > 0.0 { value.min(1.0) } else { 0.0 }, Rounding::Nearest);
        (values[0][lane], values[1][lane]) = (bits as u32, (bits >> 32) as u32);
    }
}

/// The three sources and the result. M0 has an index in its lowest byte, and from bit 12 says which of them it moves.
#[cold]
fn indexed(instruction: &Instruction, registers: &mut Registers) -> [Operand; 4] {
    let control = registers.scalar[usize::from(M0)];
    let mut operands = instruction.sources;
    operands[3] = instruction.result;
    for (operand, bit) in operands.iter_mut().zip(12..) {
        if let (Place::Vector(number), 1) = (&mut operand.place, control >> bit & 1) {
            *number += u16::from(control as u8);
        }
        registers.make_room_for(operand.vector_registers());
    }
    operands
}
