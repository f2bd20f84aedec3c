//! Loads, stores and atomic operations.

use rankle_kernels::float::{Format, Rounding};

use crate::instruction::Effect;
use crate::operand::Part;

type Update = fn(u64, u64, u64) -> u64;

/// What an opcode does to the memory of one lane.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// The end of the instruction's name, in two pieces.
    pub name: [&'static str; 2],
    pub effect: Effect,
    pub bytes: u32,
    /// The part of the register that is loaded or stored.
    pub part: Part,
    /// How many values a lane brings, or for a load gets.
    pub values: u32,
}

const LOWER: Part = Part::Half(0);
const UPPER: Part = Part::Half(1);

/// The opcodes that the encodings FLAT and MUBUF share.
pub fn of_memory(opcode: u32) -> Option<Transfer> {
    Some(match opcode {
        16 => load("load_ubyte", 1),
        17 => load("load_sbyte", 1).signed(),
        18 => load("load_ushort", 2),
        19 => load("load_sshort", 2).signed(),
        20 => load("load_dword", 4),
        21 => load("load_dwordx2", 8),
        22 => load("load_dwordx3", 12),
        23 => load("load_dwordx4", 16),
        24 => store("store_byte", 1),
        25 => store("store_byte_d16_hi", 1).of(UPPER),
        26 => store("store_short", 2),
        27 => store("store_short_d16_hi", 2).of(UPPER),
        28 => store("store_dword", 4),
        29 => store("store_dwordx2", 8),
        30 => store("store_dwordx3", 12),
        31 => store("store_dwordx4", 16),
        32 => load("load_ubyte_d16", 1).of(LOWER),
        33 => load("load_ubyte_d16_hi", 1).of(UPPER),
        34 => load("load_sbyte_d16", 1).of(LOWER).signed(),
        35 => load("load_sbyte_d16_hi", 1).of(UPPER).signed(),
        36 => load("load_short_d16", 2).of(LOWER),
        37 => load("load_short_d16_hi", 2).of(UPPER),
        77 => atomic(["atomic_add_f32", ""], 4, add_f32),
        78 => atomic(["atomic_pk_add_f16", ""], 4, add_pairs),
        79 => atomic(["atomic_add_f64", ""], 8, add_f64),
        80 => atomic(["atomic_min_f64", ""], 8, min_f64),
        81 => atomic(["atomic_max_f64", ""], 8, max_f64),
        64..77 | 96..109 => {
            let (bytes, suffix) = if opcode < 96 { (4, "") } else { (8, "_x2") };
            let with = |name, update| atomic([name, suffix], bytes, update);
            match opcode % 32 {
                0 => with("atomic_swap", |_, data, _| data),
                1 => with("atomic_cmpswap", |old, data, expected| if old == expected { data } else { old })
                    .twice(),
                2 => with("atomic_add", |old, data, _| old.wrapping_add(data)),
                3 => with("atomic_sub", |old, data, _| old.wrapping_sub(data)),
                4 => with("atomic_smin", signed_min(bytes)),
                5 => with("atomic_umin", |old, data, _| old.min(data)),
                6 => with("atomic_smax", signed_max(bytes)),
                7 => with("atomic_umax", |old, data, _| old.max(data)),
                8 => with("atomic_and", |old, data, _| old & data),
                9 => with("atomic_or", |old, data, _| old | data),
                10 => with("atomic_xor", |old, data, _| old ^ data),
                11 => with("atomic_inc", increment),
                _ => with("atomic_dec", decrement),
            }
        }
        _ => return None,
    })
}

/// The loads and stores of the encoding DS. Of those that move two values, it also gives the unit of their offsets.
pub fn of_lds(opcode: u32) -> Option<(Transfer, Option<u32>)> {
    let pair = |transfer: Transfer, stride: u32| Some((transfer.twice(), Some(transfer.bytes * stride)));
    let single = match opcode {
        13 => store("write_b32", 4),
        14 => return pair(store("write2_b32", 4), 1),
        15 => return pair(store("write2st64_b32", 4), 64),
        30 => store("write_b8", 1),
        31 => store("write_b16", 2),
        54 => load("read_b32", 4),
        55 => return pair(load("read2_b32", 4), 1),
        56 => return pair(load("read2st64_b32", 4), 64),
        57 => load("read_i8", 1).signed(),
        58 => load("read_u8", 1),
        59 => load("read_i16", 2).signed(),
        60 => load("read_u16", 2),
        77 => store("write_b64", 8),
        78 => return pair(store("write2_b64", 8), 1),
        79 => return pair(store("write2st64_b64", 8), 64),
        84 => store("write_b8_d16_hi", 1).of(UPPER),
        85 => store("write_b16_d16_hi", 2).of(UPPER),
        86 => load("read_u8_d16", 1).of(LOWER),
        87 => load("read_u8_d16_hi", 1).of(UPPER),
        88 => load("read_i8_d16", 1).of(LOWER).signed(),
        89 => load("read_i8_d16_hi", 1).of(UPPER).signed(),
        90 => load("read_u16_d16", 2).of(LOWER),
        91 => load("read_u16_d16_hi", 2).of(UPPER),
        118 => load("read_b64", 8),
        119 => return pair(load("read2_b64", 8), 1),
        120 => return pair(load("read2st64_b64", 8), 64),
        222 => store("write_b96", 12),
        223 => store("write_b128", 16),
        254 => load("read_b96", 12),
        255 => load("read_b128", 16),
        _ => return None,
    };
    Some((single, None))
}

/// The atomic operations of the encoding DS. The opcode's bit 5, which asks for the old value, is ignored.
pub fn atomic_in_lds(opcode: u32) -> Option<Transfer> {
    let (bytes, [unsigned, signed, bits, float]) = match opcode {
        0..64 => (4, ["_u32", "_i32", "_b32", "_f32"]),
        64..128 => (8, ["_u64", "_i64", "_b64", "_f64"]),
        _ => return None,
    };
    let with = |name, suffix, update| atomic([name, suffix], bytes, update);
    Some(match (opcode % 32, bytes) {
        (0, _) => with("ds_add", unsigned, |old, data, _| old.wrapping_add(data)),
        (1, _) => with("ds_sub", unsigned, |old, data, _| old.wrapping_sub(data)),
        (2, _) => with("ds_rsub", unsigned, |old, data, _| data.wrapping_sub(old)),
        (3, _) => with("ds_inc", unsigned, increment),
        (4, _) => with("ds_dec", unsigned, decrement),
        (5, _) => with("ds_min", signed, signed_min(bytes)),
        (6, _) => with("ds_max", signed, signed_max(bytes)),
        (7, _) => with("ds_min", unsigned, |old, data, _| old.min(data)),
        (8, _) => with("ds_max", unsigned, |old, data, _| old.max(data)),
        (9, _) => with("ds_and", bits, |old, data, _| old & data),
        (10, _) => with("ds_or", bits, |old, data, _| old | data),
        (11, _) => with("ds_xor", bits, |old, data, _| old ^ data),
        (12, _) => with("ds_mskor", bits, |old, cleared, set| old & !cleared | set).twice(),
        (13, _) => with("ds_wrxchg", bits, |_, data, _| data),
        (16, _) => {
            with("ds_cmpst", bits, |old, expected, data| if old == expected { data } else { old }).twice()
        }
        (18, 4) => with("ds_min", float, |old, data, _| of_f32(old, data, f32::min)),
        (19, 4) => with("ds_max", float, |old, data, _| of_f32(old, data, f32::max)),
        (18, 8) => with("ds_min", float, min_f64),
        (19, 8) => with("ds_max", float, max_f64),
        (21, 4) => with("ds_add", float, add_f32),
        (28, 8) => with("ds_add", float, add_f64),
        _ => return None,
    })
}

impl Transfer {
    fn of(self, part: Part) -> Self {
        Self { part, ..self }
    }

    fn signed(self) -> Self {
        Self { effect: Effect::Load { is_signed: true }, ..self }
    }

    fn twice(self) -> Self {
        Self { values: 2, ..self }
    }
}

fn load(name: &'static str, bytes: u32) -> Transfer {
    Transfer { effect: Effect::Load { is_signed: false }, ..store(name, bytes) }
}

fn store(name: &'static str, bytes: u32) -> Transfer {
    Transfer { name: [name, ""], effect: Effect::Store, bytes, part: Part::Whole, values: 1 }
}

fn atomic(name: [&'static str; 2], bytes: u32, update: Update) -> Transfer {
    Transfer { name, effect: Effect::Atomic(update), ..store("", bytes) }
}

fn signed_min(bytes: u32) -> Update {
    match bytes {
        4 => |old, data, _| (old as i32).min(data as i32) as u64,
        _ => |old, data, _| (old as i64).min(data as i64) as u64,
    }
}

fn signed_max(bytes: u32) -> Update {
    match bytes {
        4 => |old, data, _| (old as i32).max(data as i32) as u64,
        _ => |old, data, _| (old as i64).max(data as i64) as u64,
    }
}

fn increment(old: u64, limit: u64, _: u64) -> u64 {
    if old >= limit { 0 } else { old + 1 }
}

fn decrement(old: u64, limit: u64, _: u64) -> u64 {
    if old == 0 || old > limit { limit } else { old - 1 }
}

fn of_f32(old: u64, data: u64, function: fn(f32, f32) -> f32) -> u64 {
    function(f32::from_bits(old as u32), f32::from_bits(data as u32)).to_bits().into()
}

fn add_f32(old: u64, data: u64, _: u64) -> u64 {
    of_f32(old, data, |old, data| old + data)
}

fn add_pairs(old: u64, data: u64, _: u64) -> u64 {
    let sum = |shift: u32| Format::F16.value(old >> shift) + Format::F16.value(data >> shift);
    Format::F16.encode(sum(0), Rounding::Nearest) | Format::F16.encode(sum(16), Rounding::Nearest) << 16
}

fn add_f64(old: u64, data: u64, _: u64) -> u64 {
    (f64::from_bits(old) + f64::from_bits(data)).to_bits()
}

fn min_f64(old: u64, data: u64, _: u64) -> u64 {
    f64::from_bits(old).min(f64::from_bits(data)).to_bits()
}

fn max_f64(old: u64, data: u64, _: u64) -> u64 {
    f64::from_bits(old).max(f64::from_bits(data)).to_bits()
}
