//! The operations of the scalar unit. Their flag is the condition code, and so is a source that is a `bool`.

use super::formula::once;
use super::integer::{add_with_carry, first_bit_from_top, lowest_bit, subtract_with_borrow};
use super::{Operation, ScalarFormula, compare};

type Scalar = Operation<ScalarFormula>;

/// The names of the logical operations, in the order of their opcodes.
const LOGICAL: [&str; 8] = ["and", "or", "xor", "andn2", "orn2", "nand", "nor", "xnor"];

/// The encoding SOP2.
pub fn with_two_sources(opcode: u32) -> Option<Scalar> {
    Some(match opcode {
        0 => once("s_add_u32", u32::overflowing_add).sum(),
        1 => once("s_sub_u32", u32::overflowing_sub).sum(),
        2 => once("s_add_i32", i32::overflowing_add).sum(),
        3 => once("s_sub_i32", i32::overflowing_sub).sum(),
        4 => once("s_addc_u32", add_with_carry).sum(),
        5 => once("s_subb_u32", subtract_with_borrow).sum(),
        6 => once("s_min_i32", |a: i32, b: i32| (a.min(b), a < b)),
        7 => once("s_min_u32", |a: u32, b: u32| (a.min(b), a < b)),
        8 => once("s_max_i32", |a: i32, b: i32| (a.max(b), a > b)),
        9 => once("s_max_u32", |a: u32, b: u32| (a.max(b), a > b)),
        10 => once("s_cselect_b32", |a: u32, b: u32, first: bool| if first { a } else { b }).sum(),
        11 => once("s_cselect_b64", |a: u64, b: u64, first: bool| if first { a } else { b }).sum(),
        12..28 => {
            let which = (opcode - 12) / 2;
            let name = LOGICAL[which as usize];
            if opcode & 1 == 0 {
                once("", move |a: u32, b: u32| nonzero(logical(which, a.into(), b.into()) as u32))
                    .named(["s_", name, "_b32"])
            } else {
                once("", move |a: u64, b: u64| nonzero(logical(which, a, b))).named(["s_", name, "_b64"])
            }
        }
        28 => once("s_lshl_b32", |a: u32, b: u32| nonzero(a.wrapping_shl(b))),
        29 => once("s_lshl_b64", |a: u64, b: u32| nonzero(a.wrapping_shl(b))),
        30 => once("s_lshr_b32", |a: u32, b: u32| nonzero(a.wrapping_shr(b))),
        31 => once("s_lshr_b64", |a: u64, b: u32| nonzero(a.wrapping_shr(b))),
        32 => once("s_ashr_i32", |a: i32, b: u32| nonzero(a.wrapping_shr(b))),
        33 => once("s_ashr_i64", |a: i64, b: u32| nonzero(a.wrapping_shr(b))),
        34 => once("s_bfm_b32", |width: u32, at: u32| (1u32.wrapping_shl(width) - 1).wrapping_shl(at)),
        35 => once("s_bfm_b64", |width: u32, at: u32| (1u64.wrapping_shl(width) - 1).wrapping_shl(at)),
        36 => once("s_mul_i32", i32::wrapping_mul),
        37 => once("s_bfe_u32", |a: u32, b: u32| nonzero(field(a.wrapping_shr(b).into(), b, false) as u32)),
        38 => once("s_bfe_i32", |a: i32, b: u32| nonzero(field(a.wrapping_shr(b).into(), b, true) as i32)),
        39 => once("s_bfe_u64", |a: u64, b: u32| nonzero(field(a.wrapping_shr(b).into(), b, false) as u64)),
        40 => once("s_bfe_i64", |a: i64, b: u32| nonzero(field(a.wrapping_shr(b).into(), b, true) as i64)),
        42 => once("s_absdiff_i32", |a: i32, b: i32| nonzero(a.wrapping_sub(b).wrapping_abs())),
        44 => once("s_mul_hi_u32", |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        45 => once("s_mul_hi_i32", |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        46..50 => {
            let shift = opcode - 45;
            let sum = move |a: u32, b: u32| (u64::from(a) << shift) + u64::from(b);
            once("", move |a: u32, b: u32| (sum(a, b) as u32, sum(a, b) >> 32 != 0)).named([
                "s_lshl",
                ["1", "2", "3", "4"][shift as usize - 1],
                "_add_u32",
            ])
        }
        50 => once("s_pack_ll_b32_b16", |a: u32, b: u32| a & 0xffff | b << 16),
        51 => once("s_pack_lh_b32_b16", |a: u32, b: u32| a & 0xffff | b & 0xffff_0000),
        52 => once("s_pack_hh_b32_b16", |a: u32, b: u32| a >> 16 | b & 0xffff_0000),
        _ => return None,
    })
}

/// The encoding SOP1.
pub fn with_one_source(opcode: u32) -> Option<Scalar> {
    Some(match opcode {
        0 => once("s_mov_b32", |a: u32| a).sum(),
        1 => once("s_mov_b64", |a: u64| a).sum(),
        2 => once("s_cmov_b32", |a: u32, moves: bool, old: u32| if moves { a } else { old }).accumulating(),
        3 => once("s_cmov_b64", |a: u64, moves: bool, old: u64| if moves { a } else { old }).accumulating(),
        4 => once("s_not_b32", |a: u32| nonzero(!a)),
        5 => once("s_not_b64", |a: u64| nonzero(!a)),
        8 => once("s_brev_b32", u32::reverse_bits),
        9 => once("s_brev_b64", u64::reverse_bits),
        10 => once("s_bcnt0_i32_b32", |a: u32| nonzero(a.count_zeros())),
        11 => once("s_bcnt0_i32_b64", |a: u64| nonzero(a.count_zeros())),
        12 => once("s_bcnt1_i32_b32", |a: u32| nonzero(a.count_ones())),
        13 => once("s_bcnt1_i32_b64", |a: u64| nonzero(a.count_ones())),
        14 => once("s_ff0_i32_b32", |a: u32| lowest_bit((!a).into())),
        15 => once("s_ff0_i32_b64", |a: u64| lowest_bit(!a)),
        16 => once("s_ff1_i32_b32", |a: u32| lowest_bit(a.into())),
        17 => once("s_ff1_i32_b64", lowest_bit),
        18 => once("s_flbit_i32_b32", |a: u32| first_bit_from_top(u64::from(a) << 32)),
        19 => once("s_flbit_i32_b64", first_bit_from_top),
        20 => once("s_flbit_i32", |a: i32| first_bit_from_top(((a ^ a >> 31) as u64) << 32)),
        21 => once("s_flbit_i32_i64", |a: i64| first_bit_from_top((a ^ a >> 63) as u64)),
        22 => once("s_sext_i32_i8", |a: i32| i32::from(a as i8)),
        23 => once("s_sext_i32_i16", |a: i32| i32::from(a as i16)),
        24 => once("s_bitset0_b32", |bit: u32, old: u32| old & !1u32.wrapping_shl(bit)).accumulating(),
        25 => once("s_bitset0_b64", |bit: u32, old: u64| old & !1u64.wrapping_shl(bit)).accumulating(),
        26 => once("s_bitset1_b32", |bit: u32, old: u32| old | 1u32.wrapping_shl(bit)).accumulating(),
        27 => once("s_bitset1_b64", |bit: u32, old: u64| old | 1u64.wrapping_shl(bit)).accumulating(),
        48 => once("s_abs_i32", |a: i32| nonzero(a.wrapping_abs())),
        _ => return None,
    })
}

/// The opcodes of SOP1 whose second source is EXEC, and which give its new value.
pub fn saving_exec(opcode: u32) -> Option<Scalar> {
    Some(match opcode {
        32..40 => once("", move |a: u64, exec: u64| nonzero(logical(opcode - 32, a, exec))).named([
            "s_",
            LOGICAL[opcode as usize - 32],
            "_saveexec_b64",
        ]),
        51 => once("s_andn1_saveexec_b64", |a: u64, exec: u64| nonzero(!a & exec)),
        52 => once("s_orn1_saveexec_b64", |a: u64, exec: u64| nonzero(!a | exec)),
        _ => return None,
    })
}

/// The encoding SOPK, whose first source is a constant. In a comparison that is the second.
pub fn with_constant(opcode: u32) -> Option<Scalar> {
    Some(match opcode {
        0 => once("s_movk_i32", |a: u32| a),
        1 => once("s_cmovk_i32", |a: u32, moves: bool, old: u32| if moves { a } else { old }).accumulating(),
        2..14 => compare::scalar("s_cmpk_", opcode - 2)?,
        14 => once("s_addk_i32", i32::overflowing_add).accumulating().sum(),
        15 => once("s_mulk_i32", i32::wrapping_mul).accumulating(),
        _ => return None,
    })
}

/// The encoding SOPC.
pub fn comparison(opcode: u32) -> Option<Scalar> {
    Some(match opcode {
        12 => once("s_bitcmp0_b32", |a: u32, bit: u32| a.wrapping_shr(bit) & 1 == 0),
        13 => once("s_bitcmp1_b32", |a: u32, bit: u32| a.wrapping_shr(bit) & 1 == 1),
        14 => once("s_bitcmp0_b64", |a: u64, bit: u32| a.wrapping_shr(bit) & 1 == 0),
        15 => once("s_bitcmp1_b64", |a: u64, bit: u32| a.wrapping_shr(bit) & 1 == 1),
        _ => compare::scalar("s_cmp_", opcode)?,
    })
}

fn logical(which: u32, a: u64, b: u64) -> u64 {
    [a & b, a | b, a ^ b, a & !b, a | !b, !(a & b), !(a | b), !(a ^ b)][which as usize]
}

fn nonzero<T: Copy + Default + PartialEq>(value: T) -> (T, bool) {
    (value, value != T::default())
}

/// The lowest bits of `value`, of which the upper half of `control` has the number.
fn field(value: i128, control: u32, is_signed: bool) -> i128 {
    match control >> 16 & 0x7f {
        0 => 0,
        width if is_signed => value << (128 - width) >> (128 - width),
        width => value & i128::MAX >> (127 - width),
    }
}
