//! The encodings that reach memory: SMEM, DS, FLAT and MUBUF.

use super::{Encoding, constant, named, scalar_register, vector_register};
use crate::instruction::{
    ADDRESS, Access, AcrossLanes, BASE, DATA, Effect, Instruction, Kind, SECOND, Space,
};
use crate::instructions::memory::{Transfer, atomic_in_lds, of_lds, of_memory};
use crate::operand::{FIRST_ACCUMULATOR, Operand, Place, Rest, Type};

/// In place of a scalar register, this says that there is none.
const NO_BASE: u32 = 0x7f;

/// The rates of an MI200's clocks, in MHz.
const SHADER_CLOCK: u32 = 1700;
const WALL_CLOCK: u32 = 25;

pub fn scalar(code: &mut Encoding) -> Option<Instruction> {
    let result = |words| Operand::registers(Place::Scalar(code.bits(6, 7) as u8), words);
    let bare = |name, kind, result| Some(Instruction::new(named(name), kind, result, &[]));
    let opcode = match code.bits(18, 8) {
        opcode @ 0..5 => opcode,
        32 => return bare("s_dcache_inv", Kind::Nothing, Operand::default()),
        33 => return bare("s_dcache_wb", Kind::Nothing, Operand::default()),
        34 => return bare("s_dcache_inv_vol", Kind::Nothing, Operand::default()),
        35 => return bare("s_dcache_wb_vol", Kind::Nothing, Operand::default()),
        36 => return bare("s_memtime", Kind::ReadClock(SHADER_CLOCK), result(2)),
        37 => return bare("s_memrealtime", Kind::ReadClock(WALL_CLOCK), result(2)),
        _ => return None,
    };
    let register = |lowest| scalar_register(code.bits(lowest, 7), Type::Int32);
    let immediate = Operand { kind: Type::Signed64, ..constant(code.signed(32, 21)) };
    let offsets = match (code.is_set(14), code.is_set(17)) {
        (false, false) => [register(32), Operand::default()],
        (false, true) => [immediate, Operand::default()],
        (true, false) => [register(57), Operand::default()],
        (true, true) => [register(57), immediate],
    };
    let sources = [scalar_register(2 * code.bits(0, 6), Type::Unsigned64), offsets[0], offsets[1]];
    let name = ["s_load_dword", ["", "x2", "x4", "x8", "x16"][opcode as usize], ""];
    Some(Instruction::new(name, Kind::ScalarLoad, result(1 << opcode), &sources))
}

pub fn lds(code: &Encoding) -> Option<Instruction> {
    // The global data share is not modelled.
    if code.is_set(16) {
        return None;
    }
    let (opcode, offset) = (code.bits(17, 8), code.bits(0, 16));
    let address = vector_register(code.bits(32, 8), Type::Int32);
    let [data, second, target] = [40, 48, 56].map(|lowest| data_register(code, lowest, code.is_set(25)));
    let across = |name, kind, count: usize| {
        let sources = [address, Operand::registers(data, 1)];
        Some(Instruction::new(
            named(name),
            Kind::AcrossLanes(kind),
            Operand::registers(target, 1),
            &sources[..count],
        ))
    };
    let (transfer, unit, returns) = match (opcode, of_lds(opcode)) {
        (61, _) => return across("ds_swizzle_b32", AcrossLanes::Swizzle(offset as u16), 1),
        (62, _) => return across("ds_permute_b32", AcrossLanes::Push(offset as u16), 2),
        (63, _) => return across("ds_bpermute_b32", AcrossLanes::Pull(offset as u16), 2),
        (_, Some((transfer, unit))) => (transfer, unit, false),
        _ => (atomic_in_lds(opcode)?, None, opcode & 32 != 0),
    };
    let offsets = match unit {
        Some(unit) => ((code.bits(0, 8) * unit) as i32, Some((code.bits(8, 8) * unit) as i32)),
        None => (offset as i32, None),
    };
    let mut instruction = accessing("ds_", Space::Lds, transfer, offsets, [target, data], returns);
    if let Effect::Atomic(_) = transfer.effect {
        instruction.name = [transfer.name[0], if returns { "_rtn" } else { "" }, transfer.name[1]];
    }
    instruction.sources[ADDRESS] = address;
    // Two values need not be in consecutive registers.
    if transfer.values == 2 && instruction.sources[DATA].is_present() {
        instruction.sources[DATA].words /= 2;
        instruction.sources[SECOND] = Operand { place: second, ..instruction.sources[DATA] };
    }
    Some(instruction)
}

pub fn flat(code: &Encoding) -> Option<Instruction> {
    let transfer = of_memory(code.bits(18, 7)).filter(|_| !code.is_set(13))?;
    let address = |kind| vector_register(code.bits(32, 8), kind);
    let (base, none) = (|kind| scalar_register(code.bits(48, 7), kind), Operand::default());
    let (prefix, space, address, base) = match (code.bits(14, 2), code.bits(48, 7)) {
        (0, _) => ("flat_", Space::Flat, address(Type::Unsigned64), none),
        (1, NO_BASE) => ("scratch_", Space::Scratch, address(Type::Int32), none),
        (1, _) => ("scratch_", Space::Scratch, none, base(Type::Int32)),
        (2, NO_BASE) => ("global_", Space::Global, address(Type::Unsigned64), none),
        (2, _) => ("global_", Space::Global, address(Type::Int32), base(Type::Unsigned64)),
        _ => return None,
    };
    let offset = if space == Space::Flat { code.bits(0, 12) as i32 } else { code.signed(0, 13) };
    let registers = [56, 40].map(|lowest| data_register(code, lowest, code.is_set(55)));
    let mut instruction = accessing(prefix, space, transfer, (offset, None), registers, code.is_set(16));
    (instruction.sources[ADDRESS], instruction.sources[BASE]) = (address, base);
    Some(instruction)
}

pub fn buffer(code: &mut Encoding) -> Option<Instruction> {
    let fence = |name| Some(Instruction::new(named(name), Kind::Fence, Operand::default(), &[]));
    let transfer = match code.bits(18, 7) {
        40 => return fence("buffer_wbl2"),
        41 => return fence("buffer_invl2"),
        62 => return fence("buffer_wbinvl1"),
        63 => return fence("buffer_wbinvl1_vol"),
        // Buffers of indexed records, and loads straight into LDS, are not modelled.
        _ if code.is_set(13) || code.is_set(16) => return None,
        opcode => of_memory(opcode)?,
    };
    let (offsets, data) = ((code.bits(0, 12) as i32, None), data_register(code, 40, code.is_set(55)));
    let mut instruction = accessing("buffer_", Space::Buffer, transfer, offsets, [data; 2], code.is_set(14));
    if code.is_set(12) {
        instruction.sources[ADDRESS] = vector_register(code.bits(32, 8), Type::Int32);
    }
    instruction.sources[SECOND] = Operand::registers(Place::Scalar(4 * code.bits(48, 5) as u8), 4);
    instruction.sources[BASE] = code.source(code.bits(56, 8), Type::Int32)?;
    Some(instruction)
}

fn data_register(code: &Encoding, lowest: u32, is_accumulator: bool) -> Place {
    Place::Vector(code.bits(lowest, 8) as u16 + u16::from(is_accumulator) * FIRST_ACCUMULATOR)
}

/// An access with its result and its data, but no address yet. An atomic operation has a result if it `returns`.
fn accessing(
    prefix: &'static str,
    space: Space,
    transfer: Transfer,
    (offset, second_offset): (i32, Option<i32>),
    [target, data]: [Place; 2],
    returns: bool,
) -> Instruction {
    let Transfer { name, effect, bytes, part, values } = transfer;
    let registers =
        |place, values: u32| Operand { part, ..Operand::registers(place, bytes.div_ceil(4) * values) };
    let (result, data) = match effect {
        Effect::Load { .. } => {
            (Operand { rest: Rest::Preserved, ..registers(target, values) }, Operand::default())
        }
        Effect::Atomic(_) if returns => (registers(target, 1), registers(data, values)),
        _ => (Operand::default(), registers(data, values)),
    };
    let kind = Kind::Access(Access { space, effect, bytes: bytes as usize, offset, second_offset });
    let mut instruction = Instruction::new([prefix, name[0], name[1]], kind, result, &[]);
    instruction.sources[DATA] = data;
    instruction
}
