//! The encodings of the vector unit: VOP1, VOP2 and VOPC with their extensions, and VOP3.

use super::{Encoding, FIRST_VECTOR, LITERAL, named, scalar_register, vector_register};
use crate::instruction::{AcrossLanes, Dpp, Form, Instruction, Kind, Trend, Vector};
use crate::instructions::{self, Operation, VectorFormula};
use crate::operand::{FIRST_ACCUMULATOR, Operand, Part, Place, Rest, Type, VCC};

/// In place of a first source, these announce a second word.
const SDWA: u32 = 0xf9;
const DPP: u32 = 0xfa;

/// Where the opcodes of the short encodings begin among those of VOP3. Those of VOPC come first.
const VOP2: u32 = 0x100;
const VOP1: u32 = 0x140;

const MOVE: u32 = 0x141;

pub fn short(code: &mut Encoding) -> Option<Instruction> {
    let opcode = match code.bits(25, 6) {
        0x3e => code.bits(17, 8),
        0x3f => VOP1 + code.bits(9, 8),
        opcode => VOP2 + opcode,
    };
    let (target, first, second) = (code.bits(17, 8), code.bits(0, 9), code.bits(9, 8));
    let (vcc, from_vector) = (u32::from(VCC), FIRST_VECTOR + second);
    let fields = match (opcode, first) {
        (0x191 | 0x192, ..FIRST_VECTOR) => return None,
        (0x140 | 0x142 | 0x191, _) => return across_lanes(code, opcode, target, [first, 0]),
        (0x192, _) => return accumulator_move(code, "v_accvgpr_mov_b32", (target, true), (first, true)),
        (_, SDWA) => {
            code.extend()?;
            let register = |number, is_scalar| if is_scalar { number } else { FIRST_VECTOR + number };
            [register(code.bits(32, 8), code.is_set(55)), register(second, code.is_set(63)), vcc]
        }
        (_, DPP) => [FIRST_VECTOR + (code.extend()? & 0xff), from_vector, vcc],
        // These multiply by a literal, or add one.
        (0x117, _) => [first, LITERAL, from_vector],
        (0x118, _) => [first, from_vector, LITERAL],
        _ => [first, from_vector, vcc],
    };
    let is_comparison = opcode < VOP2;
    let clamps = first == SDWA && !is_comparison && code.is_set(45);
    let flag = if first == SDWA && is_comparison && code.is_set(47) { code.bits(40, 7) } else { vcc };
    let mut instruction = plain(code, opcode, clamps, [target, flag], fields)?;
    match first {
        SDWA => sub_dword(code, instruction).filter(|instruction| has_valid_signs(opcode, instruction)),
        DPP => {
            for (source, bit) in instruction.sources.iter_mut().zip([52, 54]) {
                (source.negated, source.absolute) = (code.is_set(bit), code.is_set(bit + 1));
            }
            let (pattern, rows, banks) =
                (code.bits(40, 9) as u16, code.bits(60, 4) as u8, code.bits(56, 4) as u8);
            let dpp = Dpp { pattern, rows, banks, fills_with_zero: code.is_set(51) };
            (dpp.is_valid() && has_valid_signs(opcode, &instruction))
                .then(|| with_form(instruction, Form::Dpp(dpp)))
        }
        _ => Some(instruction),
    }
}

pub fn long(code: &mut Encoding) -> Option<Instruction> {
    let (opcode, target, fields) = (code.bits(16, 10), code.bits(0, 8), source_fields(code));
    if let 0x289 | 0x28a = opcode {
        return across_lanes(code, opcode, target, [fields[0], fields[1]]);
    }
    // Output modifiers work only outside the IEEE mode, which compute kernels do not leave.
    if code.bits(59, 2) != 0 {
        return None;
    }
    let flag = if opcode < VOP2 { target } else { code.bits(8, 7) };
    let mut instruction = plain(code, opcode, code.is_set(15), [target, flag], fields)?;
    // Where there are both a result and a flag, the flag's register takes the place of further modifiers.
    let has_modifiers = !(instruction.result.is_present() && instruction.flag.is_present());
    let chooses_halves = matches!(opcode, 0x1f1 | 0x1f2 | 0x1f4..=0x1fc | 0x203..=0x207 | 0x29e..=0x2a0);
    for (source, number) in instruction.sources.iter_mut().zip(0..3) {
        source.negated = code.is_set(61 + number);
        source.absolute = has_modifiers && code.is_set(8 + number);
        if chooses_halves && source.kind.bits() == 16 {
            source.part = Part::Half(code.bits(11 + number, 1) as u8);
        }
    }
    let is_upper_half_missing = chooses_halves && code.is_set(14) && instruction.result.kind.bits() != 16;
    if is_upper_half_missing || !has_valid_signs(opcode, &instruction) {
        return None;
    }
    if !chooses_halves {
        return Some(instruction);
    }
    if instruction.result.kind.bits() == 16 {
        (instruction.result.part, instruction.result.rest) =
            (Part::Half(code.bits(14, 1) as u8), Rest::Preserved);
    }
    Some(with_form(instruction, Form::Halves))
}

/// Only floats have modifiers of their sign. These opcodes, which classify, choose and pack, take them as bits.
fn has_valid_signs(opcode: u32, instruction: &Instruction) -> bool {
    let is_valid = |source: &Operand| source.kind.is_float() || !source.negated && !source.absolute;
    matches!(opcode, 0x14 | 0x15 | 0x100 | 0x2a0) || instruction.sources.iter().all(is_valid)
}

pub fn source_fields(code: &Encoding) -> [u32; 3] {
    [32, 41, 50].map(|lowest| code.bits(lowest, 9))
}

fn plain(
    code: &mut Encoding,
    opcode: u32,
    clamps: bool,
    targets: [u32; 2],
    fields: [u32; 3],
) -> Option<Instruction> {
    let mut instruction = computing(code, instructions::vector(opcode, clamps)?, clamps, targets, fields)?;
    if let Kind::Vector(vector) = &mut instruction.kind {
        vector.sets_exec = opcode < VOP2 && instructions::sets_exec(opcode);
    }
    // These count the bits of the lanes below their own.
    if let 0x28c | 0x28d = opcode {
        instruction.sources[2] = Operand::new(Place::LaneNumber, Type::Int32).implied();
    }
    Some(instruction)
}

/// The targets are the registers of the result and of the flag.
pub fn computing(
    code: &mut Encoding,
    operation: Operation<VectorFormula>,
    clamps: bool,
    [target, flag]: [u32; 2],
    fields: [u32; 3],
) -> Option<Instruction> {
    let Operation { name, formula, sources, result, has_flag, trend, accumulates } = operation;
    let result = result.map(|kind| vector_register(target, kind)).unwrap_or_default();
    let kind = Kind::Vector(Vector { formula, form: Form::Plain, clamps, sets_exec: false });
    let mut instruction = Instruction { trend, ..Instruction::new(name, kind, result, &[]) };
    for (number, &kind) in sources.iter().enumerate() {
        let is_old_result = accumulates && number == 2;
        instruction.sources[number] =
            if is_old_result { result.implied() } else { code.source(fields[number], kind)? };
    }
    if has_flag {
        instruction.flag = scalar_register(flag, Type::Flag);
    }
    Some(instruction)
}

pub fn with_form(mut instruction: Instruction, form: Form) -> Instruction {
    if let Kind::Vector(vector) = &mut instruction.kind {
        vector.form = form;
    }
    Instruction { trend: Trend::Other, ..instruction }
}

fn sub_dword(code: &Encoding, mut instruction: Instruction) -> Option<Instruction> {
    let part = |lowest| match code.bits(lowest, 3) as u8 {
        byte @ 0..4 => Some(Part::Byte(byte)),
        half @ 4..6 => Some(Part::Half(half - 4)),
        6 => Some(Part::Whole),
        _ => None,
    };
    for (source, lowest) in
        instruction.sources.iter_mut().zip([48, 56]).filter(|(source, _)| source.is_present())
    {
        source.part = part(lowest)?;
        source.rest = if code.is_set(lowest + 3) { Rest::SignExtended } else { Rest::Zeros };
        (source.negated, source.absolute) = (code.is_set(lowest + 4), code.is_set(lowest + 5));
    }
    if instruction.result.is_present() {
        let rests = [Rest::Zeros, Rest::SignExtended, Rest::Preserved];
        instruction.result.part = part(40).filter(|_| code.bits(46, 2) == 0)?;
        instruction.result.rest = *rests.get(code.bits(43, 2) as usize)?;
    }
    Some(with_form(instruction, Form::Sdwa))
}

fn across_lanes(code: &mut Encoding, opcode: u32, target: u32, fields: [u32; 2]) -> Option<Instruction> {
    let (scalar, vector) = (scalar_register(target, Type::Int32), vector_register(target, Type::Int32));
    let (name, kind, result, count) = match opcode {
        0x140 => return Some(Instruction::new(named("v_nop"), Kind::Nothing, Operand::default(), &[])),
        0x142 => ("v_readfirstlane_b32", AcrossLanes::Read, scalar, 1),
        0x191 => ("v_swap_b32", AcrossLanes::Swap, vector, 1),
        0x289 => ("v_readlane_b32", AcrossLanes::Read, scalar, 2),
        _ => ("v_writelane_b32", AcrossLanes::Write, vector, 2),
    };
    let sources = [code.source(fields[0], Type::Int32)?, code.source(fields[1], Type::Int32)?];
    let instruction = Instruction::new(named(name), Kind::AcrossLanes(kind), result, &sources[..count]);
    Some(Instruction { trend: Trend::Sum, ..instruction })
}

/// The result's register and the source's field each come with whether they mean an accumulation register.
pub fn accumulator_move(
    code: &mut Encoding,
    name: &'static str,
    (target, to_accumulator): (u32, bool),
    (field, from_accumulator): (u32, bool),
) -> Option<Instruction> {
    let shift = |is_accumulator: bool| u32::from(is_accumulator) * u32::from(FIRST_ACCUMULATOR);
    let operation = instructions::vector(MOVE, false)?.named(named(name));
    computing(
        code,
        operation,
        false,
        [target + shift(to_accumulator), 0],
        [field + shift(from_accumulator), 0, 0],
    )
}
