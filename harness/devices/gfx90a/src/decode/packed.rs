//! The encoding VOP3P, whose operands hold two elements or more.

use super::Encoding;
use super::vector::{accumulator_move, computing, source_fields, with_form};
use crate::instruction::{Form, Instruction};
use crate::instructions::{Operation, VectorFormula, packed};
use crate::operand::{Operand, Part, Place, Rest, Type};

/// For each source, the bits that choose the element of the lower result, that of the upper one, and their signs.
const LOWER_ELEMENT: [u32; 3] = [11, 12, 13];
const UPPER_ELEMENT: [u32; 3] = [59, 60, 14];
const LOWER_NEGATED: [u32; 3] = [61, 62, 63];
const UPPER_NEGATED: [u32; 3] = [8, 9, 10];

pub fn decode(code: &mut Encoding) -> Option<Instruction> {
    let (opcode, target, clamps, fields) =
        (code.bits(16, 7), code.bits(0, 8), code.is_set(15), source_fields(code));
    let plain = |code: &mut Encoding, operation: Operation<VectorFormula>| {
        computing(code, operation, clamps, [target, 0], fields)
    };
    if let Some(operation) = packed::on_pairs(opcode, clamps) {
        let instruction = plain(code, operation)?;
        Some(on_pairs(code, instruction))
    } else if let Some(operation) = packed::mixed(opcode) {
        let instruction = plain(code, operation)?;
        mixed(code, instruction)
    } else if let Some(operation) = packed::dot_product(opcode) {
        let has_no_modifier = code.bits(8, 8) == 0x40 && code.bits(59, 5) == 3;
        plain(code, operation).filter(|_| has_no_modifier)
    } else {
        match opcode {
            88 => accumulator_move(code, "v_accvgpr_read_b32", (target, false), (fields[0], true)),
            89 => accumulator_move(code, "v_accvgpr_write_b32", (target, true), (fields[0], false)),
            _ => None,
        }
    }
}

fn on_pairs(code: &Encoding, mut instruction: Instruction) -> Instruction {
    let has_words = instruction.result.kind.bits() == 32;
    let words = if has_words { 2 } else { 1 };
    let element = |source: Operand, choice: u32, sign: u32| {
        let number = code.bits(choice, 1) as u8;
        let part = if has_words { Part::Word(number) } else { Part::Half(number) };
        // A constant of 32 bits is both elements of a pair.
        let place = match source.place {
            Place::Constant(value) if has_words => Place::Constant(value << 32 | value & 0xffff_ffff),
            place => place,
        };
        Operand { place, words, part, negated: code.is_set(sign), ..source }
    };
    let mut upper = [Operand::default(); 3];
    for (number, source) in
        instruction.sources.iter_mut().enumerate().filter(|(_, source)| source.is_present())
    {
        upper[number] = element(*source, UPPER_ELEMENT[number], UPPER_NEGATED[number]);
        *source = element(*source, LOWER_ELEMENT[number], LOWER_NEGATED[number]);
    }
    if code.bits(16, 7) == packed::MOVE {
        upper = [instruction.sources[1], instruction.sources[1], Operand::default()];
    }
    instruction.result.words = words;
    with_form(instruction, Form::Packed(upper))
}

/// Here the bits of the upper element say that a source has 16 bits, and ask for its absolute value.
fn mixed(code: &mut Encoding, mut instruction: Instruction) -> Option<Instruction> {
    for (number, field) in source_fields(code).into_iter().enumerate() {
        let source = &mut instruction.sources[number];
        if code.is_set(UPPER_ELEMENT[number]) {
            let part = Part::Half(code.bits(LOWER_ELEMENT[number], 1) as u8);
            *source = Operand { part, ..code.source(field, Type::F16)? };
        } else if code.is_set(LOWER_ELEMENT[number]) {
            return None;
        }
        (source.negated, source.absolute) =
            (code.is_set(LOWER_NEGATED[number]), code.is_set(UPPER_NEGATED[number]));
    }
    if instruction.result.kind == Type::F16 {
        let half = u8::from(code.bits(16, 7) == packed::MIX_INTO_UPPER_HALF);
        (instruction.result.part, instruction.result.rest) = (Part::Half(half), Rest::Preserved);
    }
    Some(with_form(instruction, Form::Mixed))
}
