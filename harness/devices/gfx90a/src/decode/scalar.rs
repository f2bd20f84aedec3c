//! The encodings of the scalar unit: SOP1, SOP2, SOPC, SOPK and SOPP.

use super::{Encoding, constant, named, scalar_register};
use crate::instruction::{Condition, Control, Instruction, Kind};
use crate::instructions::{Operation, ScalarFormula, scalar};
use crate::operand::{EXEC, LDS_APERTURE, Operand, Place, SCRATCH_APERTURE, Type, VCC};

/// The hardware registers that compilers use.
const MODE: u32 = 1;
const WAVE_ID: u32 = 4;
const APERTURES: u32 = 15;

/// MODE begins with four bits for rounding, and four for subnormal numbers.
const ROUNDING_BITS: u32 = 0xf;
const SUBNORMAL_BITS: u32 = 0xf0;

pub fn decode(code: &mut Encoding) -> Option<Instruction> {
    let fields = [code.bits(0, 8), code.bits(8, 8)];
    match code.bits(23, 7) {
        0x7d => one_source(code),
        0x7e if code.bits(16, 7) == 17 => {
            let sources = [code.source(fields[0], Type::Int32)?, constant(fields[1])];
            Some(Instruction::new(
                named("s_set_gpr_idx_on"),
                Kind::IndexRegisters,
                Operand::default(),
                &sources,
            ))
        }
        0x7e => from_fields(code, scalar::comparison(code.bits(16, 7))?, &fields),
        0x7f => program_control(code),
        opcode @ 0x60.. => with_constant(code, opcode - 0x60),
        opcode => from_fields(code, scalar::with_two_sources(opcode)?, &fields),
    }
}

fn from_fields(
    code: &mut Encoding,
    operation: Operation<ScalarFormula>,
    fields: &[u32],
) -> Option<Instruction> {
    let given = fields.iter().zip(operation.sources).map(|(&field, &kind)| code.source(field, kind));
    let given = given.collect::<Option<Vec<_>>>()?;
    Some(computing(code, operation, &given, Kind::Scalar))
}

/// The sources after those `given` are the condition code, the old result, or else EXEC.
fn computing(
    code: &Encoding,
    operation: Operation<ScalarFormula>,
    given: &[Operand],
    kind: fn(ScalarFormula) -> Kind,
) -> Instruction {
    let Operation { name, formula, sources, result, has_flag, trend, accumulates } = operation;
    let scc = Operand::new(Place::Scc, Type::Flag).implied();
    let result = result.map(|kind| scalar_register(code.bits(16, 7), kind)).unwrap_or_default();
    let mut instruction = Instruction { trend, ..Instruction::new(name, kind(formula), result, given) };
    for (source, &kind) in instruction.sources.iter_mut().zip(sources).skip(given.len()) {
        *source = match kind {
            Type::Flag => scc,
            _ if accumulates => result.implied(),
            _ => scalar_register(EXEC, kind).implied(),
        };
    }
    if has_flag {
        instruction.flag = scc;
    }
    instruction
}

fn one_source(code: &mut Encoding) -> Option<Instruction> {
    let (opcode, field) = (code.bits(8, 8), code.bits(0, 8));
    if let Some(operation) = scalar::with_one_source(opcode) {
        return from_fields(code, operation, &[field]);
    }
    let result = scalar_register(code.bits(16, 7), Type::Unsigned64);
    if opcode == 28 {
        return Some(Instruction::new(named("s_getpc_b64"), Kind::ReadProgramCounter, result, &[]));
    }
    let (source, jump) = ([code.source(field, Type::Unsigned64)?], Kind::Control(Control::Jump));
    Some(match opcode {
        29 => Instruction::new(named("s_setpc_b64"), jump, Operand::default(), &source),
        30 => Instruction::new(named("s_swappc_b64"), jump, result, &source),
        _ => computing(code, scalar::saving_exec(opcode)?, &source, Kind::SaveExec),
    })
}

fn with_constant(code: &mut Encoding, opcode: u32) -> Option<Instruction> {
    let (signed, unsigned) = (constant(code.signed(0, 16)), constant(code.bits(0, 16)));
    let register = |kind| scalar_register(code.bits(16, 7), kind);
    let given = match opcode {
        2..8 => &[register(Type::Int32), signed][..],
        8..14 => &[register(Type::Int32), unsigned],
        17 | 20 => return hardware_register(code, opcode == 20),
        21 => {
            let call = Kind::Control(Control::Branch(Condition::Always));
            return Some(Instruction::new(named("s_call_b64"), call, register(Type::Unsigned64), &[signed]));
        }
        _ => &[signed],
    };
    Some(computing(code, scalar::with_constant(opcode)?, given, Kind::Scalar))
}

fn hardware_register(code: &mut Encoding, is_written: bool) -> Option<Instruction> {
    let (register, lowest) = (code.bits(0, 6), code.bits(6, 5));
    let field = u32::MAX >> (31 - code.bits(11, 5)) << lowest;
    if is_written {
        // Around a division, code that flushes subnormal numbers turns them on. Here they are always on.
        let written = code.extend()? << lowest & field;
        let changes_nothing = register == MODE
            && field & !(ROUNDING_BITS | SUBNORMAL_BITS) == 0
            && written & ROUNDING_BITS == 0;
        let name = named("s_setreg_imm32_b32");
        return changes_nothing.then(|| Instruction::new(name, Kind::Nothing, Operand::default(), &[]));
    }
    let value = match register {
        MODE => SUBNORMAL_BITS,
        WAVE_ID => 0,
        APERTURES => (LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48) as u32,
        _ => return None,
    };
    let operation = scalar::with_constant(0)?.named(named("s_getreg_b32"));
    Some(computing(code, operation, &[constant((value & field) >> lowest).implied()], Kind::Scalar))
}

fn program_control(code: &Encoding) -> Option<Instruction> {
    let branch = |name, condition| (name, Kind::Control(Control::Branch(condition)));
    // A count with all its six bits set is never exceeded.
    let waits_for_memory = code.bits(0, 4) != 15 || code.bits(14, 2) != 3;
    let opcode = code.bits(16, 7);
    let (name, kind) = match opcode {
        0 => ("s_nop", Kind::Nothing),
        1 => ("s_endpgm", Kind::Control(Control::End)),
        2 => branch("s_branch", Condition::Always),
        3 => ("s_wakeup", Kind::Nothing),
        4 => branch("s_cbranch_scc0", Condition::Scc(false)),
        5 => branch("s_cbranch_scc1", Condition::Scc(true)),
        6 => branch("s_cbranch_vccz", Condition::Any(VCC, false)),
        7 => branch("s_cbranch_vccnz", Condition::Any(VCC, true)),
        8 => branch("s_cbranch_execz", Condition::Any(EXEC, false)),
        9 => branch("s_cbranch_execnz", Condition::Any(EXEC, true)),
        10 => ("s_barrier", Kind::Control(Control::Barrier)),
        12 if waits_for_memory => ("s_waitcnt", Kind::Control(Control::WaitForMemory)),
        12 => ("s_waitcnt", Kind::Nothing),
        14 => ("s_sleep", Kind::Nothing),
        15 => ("s_setprio", Kind::Nothing),
        16 if code.bits(0, 16) == 1 => ("s_sendmsg", Kind::Interrupt),
        // Trap 3 is a breakpoint, which does nothing when no debugger is attached.
        18 if code.bits(0, 8) == 3 => ("s_trap", Kind::Nothing),
        18 => ("s_trap", Kind::Control(Control::Trap)),
        19 => ("s_icache_inv", Kind::Nothing),
        28 => ("s_set_gpr_idx_off", Kind::StopIndexing),
        _ => return None,
    };
    let source = [constant(code.signed(0, 16))];
    let sources = if matches!(opcode, 1 | 3 | 10 | 12 | 16 | 19 | 28) { &[][..] } else { &source };
    Some(Instruction::new(named(name), kind, Operand::default(), sources))
}
