//! The vector unit's operations on integers and bits.

use super::formula::each;
use super::{Operation, VectorFormula};

pub fn operation(opcode: u32) -> Option<Operation<VectorFormula>> {
    of_32_bits(opcode).or_else(|| on_bits(opcode)).or_else(|| of_16_bits(opcode))
}

/// What the operations become that can clamp their result.
pub fn saturating(opcode: u32) -> Option<Operation<VectorFormula>> {
    Some(match opcode {
        0x119 => each("v_add_co_u32", |a: u32, b: u32| (a.saturating_add(b), a.overflowing_add(b).1)),
        0x11a => each("v_sub_co_u32", |a: u32, b: u32| (a.saturating_sub(b), a < b)),
        0x126 => each("v_add_u16", u16::saturating_add),
        0x127 => each("v_sub_u16", u16::saturating_sub),
        0x128 => each("v_subrev_u16", |a: u16, b: u16| b.saturating_sub(a)),
        0x134 => each("v_add_u32", u32::saturating_add),
        0x135 => each("v_sub_u32", u32::saturating_sub),
        0x136 => each("v_subrev_u32", |a: u32, b: u32| b.saturating_sub(a)),
        0x29c => each("v_add_i32", i32::saturating_add),
        0x29d => each("v_sub_i32", i32::saturating_sub),
        0x29e => each("v_add_i16", i16::saturating_add),
        0x29f => each("v_sub_i16", i16::saturating_sub),
        _ => return None,
    })
}

fn of_32_bits(opcode: u32) -> Option<Operation<VectorFormula>> {
    Some(match opcode {
        0x100 => each("v_cndmask_b32", |a: u32, b: u32, second: bool| if second { b } else { a }).sum(),
        0x106 => each("v_mul_i32_i24", |a: i32, b: i32| signed_24(a, b) as i32),
        0x107 => each("v_mul_hi_i32_i24", |a: i32, b: i32| (signed_24(a, b) >> 32) as i32),
        0x108 => each("v_mul_u32_u24", |a: u32, b: u32| unsigned_24(a, b) as u32),
        0x109 => each("v_mul_hi_u32_u24", |a: u32, b: u32| (unsigned_24(a, b) >> 32) as u32),
        0x10c => each("v_min_i32", i32::min),
        0x10d => each("v_max_i32", i32::max),
        0x10e => each("v_min_u32", u32::min),
        0x10f => each("v_max_u32", u32::max),
        0x119 => each("v_add_co_u32", |a: u32, b: u32| add_with_carry(a, b, false)).sum(),
        0x11a => each("v_sub_co_u32", |a: u32, b: u32| subtract_with_borrow(a, b, false)).sum(),
        0x11b => each("v_subrev_co_u32", |a: u32, b: u32| subtract_with_borrow(b, a, false)).sum(),
        0x11c => each("v_addc_co_u32", add_with_carry).sum(),
        0x11d => each("v_subb_co_u32", subtract_with_borrow).sum(),
        0x11e => each("v_subbrev_co_u32", |a: u32, b: u32, c: bool| subtract_with_borrow(b, a, c)).sum(),
        0x134 => each("v_add_u32", u32::wrapping_add).sum(),
        0x135 => each("v_sub_u32", u32::wrapping_sub).sum(),
        0x136 => each("v_subrev_u32", |a: u32, b: u32| b.wrapping_sub(a)).sum(),
        0x138 => each("v_dot2c_i32_i16", dot::<16, true>).accumulating(),
        0x139 => each("v_dot4c_i32_i8", dot::<8, true>).accumulating(),
        0x13a => each("v_dot8c_i32_i4", dot::<4, true>).accumulating(),
        0x141 => each("v_mov_b32", |a: u32| a).sum(),
        0x1c2 => each("v_mad_i32_i24", |a: i32, b: i32, c: i32| c.wrapping_add(signed_24(a, b) as i32)),
        0x1c3 => each("v_mad_u32_u24", |a: u32, b: u32, c: u32| c.wrapping_add(unsigned_24(a, b) as u32)),
        0x1d1 => each("v_min3_i32", |a: i32, b: i32, c: i32| a.min(b).min(c)),
        0x1d2 => each("v_min3_u32", |a: u32, b: u32, c: u32| a.min(b).min(c)),
        0x1d4 => each("v_max3_i32", |a: i32, b: i32, c: i32| a.max(b).max(c)),
        0x1d5 => each("v_max3_u32", |a: u32, b: u32, c: u32| a.max(b).max(c)),
        0x1d7 => each("v_med3_i32", median::<i32>),
        0x1d8 => each("v_med3_u32", median::<u32>),
        0x1dc => each("v_sad_u32", |a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c)),
        0x1e8 => {
            each("v_mad_u64_u32", |a: u32, b: u32, c: u64| c.overflowing_add(u64::from(a) * u64::from(b)))
        }
        0x1e9 => each("v_mad_i64_i32", |a: i32, b: i32, c: i64| {
            let sum = i128::from(i64::from(a) * i64::from(b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        0x1f3 => each("v_xad_u32", |a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        0x1fd => each("v_lshl_add_u32", |a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        0x1fe => each("v_add_lshl_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        0x1ff => each("v_add3_u32", |a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)).sum(),
        0x285 => each("v_mul_lo_u32", u32::wrapping_mul),
        0x286 => each("v_mul_hi_u32", |a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        0x287 => each("v_mul_hi_i32", |a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        0x29c => each("v_add_i32", i32::wrapping_add).sum(),
        0x29d => each("v_sub_i32", i32::wrapping_sub).sum(),
        _ => return None,
    })
}

fn on_bits(opcode: u32) -> Option<Operation<VectorFormula>> {
    Some(match opcode {
        0x110 => each("v_lshrrev_b32", |a: u32, b: u32| b.wrapping_shr(a)),
        0x111 => each("v_ashrrev_i32", |a: u32, b: i32| b.wrapping_shr(a)),
        0x112 => each("v_lshlrev_b32", |a: u32, b: u32| b.wrapping_shl(a)),
        0x113 => each("v_and_b32", |a: u32, b: u32| a & b),
        0x114 => each("v_or_b32", |a: u32, b: u32| a | b),
        0x115 => each("v_xor_b32", |a: u32, b: u32| a ^ b),
        0x13d => each("v_xnor_b32", |a: u32, b: u32| !(a ^ b)),
        0x16b => each("v_not_b32", |a: u32| !a),
        0x16c => each("v_bfrev_b32", u32::reverse_bits),
        0x16d => each("v_ffbh_u32", |a: u32| first_bit_from_top(u64::from(a) << 32)),
        0x16e => each("v_ffbl_b32", |a: u32| lowest_bit(a.into())),
        0x16f => each("v_ffbh_i32", |a: i32| first_bit_from_top(((a ^ a >> 31) as u64) << 32)),
        0x1c8 => each("v_bfe_u32", |a: u32, at: u32, width: u32| a.wrapping_shr(at) & low_bits(width)),
        0x1c9 => each("v_bfe_i32", |a: i32, at: u32, width: u32| match width % 32 {
            0 => 0,
            width => a.wrapping_shr(at) << (32 - width) >> (32 - width),
        }),
        0x1ca => each("v_bfi_b32", |mask: u32, a: u32, b: u32| mask & a | !mask & b),
        0x1ce => each("v_alignbit_b32", |a: u32, b: u32, c: u32| (join(a, b) >> (c % 32)) as u32),
        0x1cf => each("v_alignbyte_b32", |a: u32, b: u32, c: u32| (join(a, b) >> (c % 4 * 8)) as u32),
        0x1ed => each("v_perm_b32", |a: u32, b: u32, c: u32| {
            u32::from_le_bytes(c.to_le_bytes().map(|choice| chosen_byte(join(a, b), choice)))
        }),
        0x200 => each("v_lshl_or_b32", |a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        0x201 => each("v_and_or_b32", |a: u32, b: u32, c: u32| a & b | c),
        0x202 => each("v_or3_b32", |a: u32, b: u32, c: u32| a | b | c),
        0x28b => each("v_bcnt_u32_b32", |a: u32, b: u32| a.count_ones().wrapping_add(b)),
        0x28c => each("v_mbcnt_lo_u32_b32", |a: u32, b: u32, lane: u32| count_below(join(0, a), lane, b)),
        0x28d => each("v_mbcnt_hi_u32_b32", |a: u32, b: u32, lane: u32| count_below(join(a, 0), lane, b)),
        0x28f => each("v_lshlrev_b64", |a: u32, b: u64| b.wrapping_shl(a)),
        0x290 => each("v_lshrrev_b64", |a: u32, b: u64| b.wrapping_shr(a)),
        0x291 => each("v_ashrrev_i64", |a: u32, b: i64| b.wrapping_shr(a)),
        0x293 => each("v_bfm_b32", |width: u32, at: u32| low_bits(width).wrapping_shl(at)),
        0x297 => each("v_cvt_pk_u16_u32", |a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        0x298 => each("v_cvt_pk_i16_i32", |a: i32, b: i32| {
            a.clamp(-0x8000, 0x7fff) & 0xffff | b.clamp(-0x8000, 0x7fff) << 16
        }),
        0x2a0 => each("v_pack_b32_f16", |a: u16, b: u16| u32::from(a) | u32::from(b) << 16),
        _ => return None,
    })
}

fn of_16_bits(opcode: u32) -> Option<Operation<VectorFormula>> {
    let multiply_add = |name| each(name, |a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c));
    Some(match opcode {
        0x126 => each("v_add_u16", u16::wrapping_add),
        0x127 => each("v_sub_u16", u16::wrapping_sub),
        0x128 => each("v_subrev_u16", |a: u16, b: u16| b.wrapping_sub(a)),
        0x129 => each("v_mul_lo_u16", u16::wrapping_mul),
        0x12a => each("v_lshlrev_b16", |a: u16, b: u16| b.wrapping_shl(a.into())),
        0x12b => each("v_lshrrev_b16", |a: u16, b: u16| b.wrapping_shr(a.into())),
        0x12c => each("v_ashrrev_i16", |a: u16, b: i16| b.wrapping_shr(a.into())),
        0x12f => each("v_max_u16", u16::max),
        0x130 => each("v_max_i16", i16::max),
        0x131 => each("v_min_u16", u16::min),
        0x132 => each("v_min_i16", i16::min),
        0x1eb => multiply_add("v_mad_legacy_u16"),
        0x1ec => multiply_add("v_mad_legacy_i16"),
        0x1f1 => each("v_mad_u32_u16", |a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        0x1f2 => each("v_mad_i32_i16", |a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        0x1f5 => each("v_min3_i16", |a: i16, b: i16, c: i16| a.min(b).min(c)),
        0x1f6 => each("v_min3_u16", |a: u16, b: u16, c: u16| a.min(b).min(c)),
        0x1f8 => each("v_max3_i16", |a: i16, b: i16, c: i16| a.max(b).max(c)),
        0x1f9 => each("v_max3_u16", |a: u16, b: u16, c: u16| a.max(b).max(c)),
        0x1fb => each("v_med3_i16", median::<i16>),
        0x1fc => each("v_med3_u16", median::<u16>),
        0x204 => multiply_add("v_mad_u16"),
        0x205 => multiply_add("v_mad_i16"),
        0x29e => each("v_add_i16", i16::wrapping_add),
        0x29f => each("v_sub_i16", i16::wrapping_sub),
        _ => return None,
    })
}

pub fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let (partial, sum) = (a.wrapping_add(b), a.wrapping_add(b).wrapping_add(carry.into()));
    (sum, (partial < a) | (sum < partial))
}

pub fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    (a.wrapping_sub(b).wrapping_sub(borrow.into()), (a < b) | (a == b) & borrow)
}

pub fn lowest_bit(value: u64) -> i32 {
    if value == 0 { -1 } else { value.trailing_zeros() as i32 }
}

pub fn first_bit_from_top(value: u64) -> i32 {
    if value == 0 { -1 } else { value.leading_zeros() as i32 }
}

/// Adds the products of the elements of `BITS` in `a` and `b` to `sum`.
pub fn dot<const BITS: u32, const SIGNED: bool>(a: u32, b: u32, sum: u32) -> u32 {
    let element = |value: u32, number: u32| {
        let on_top = value << (BITS * number);
        if SIGNED { (on_top as i32 >> (32 - BITS)) as u32 } else { on_top >> (32 - BITS) }
    };
    (0..32 / BITS)
        .fold(sum, |sum, number| sum.wrapping_add(element(a, number).wrapping_mul(element(b, number))))
}

fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

fn signed_24(a: i32, b: i32) -> i64 {
    i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8)
}

fn unsigned_24(a: u32, b: u32) -> u64 {
    u64::from(a & 0xff_ffff) * u64::from(b & 0xff_ffff)
}

fn low_bits(width: u32) -> u32 {
    1u32.wrapping_shl(width) - 1
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn count_below(mask: u64, lane: u32, start: u32) -> u32 {
    (mask & (1u64.wrapping_shl(lane) - 1)).count_ones().wrapping_add(start)
}

/// After the eight bytes, the choices are the signs of the four halves, then zeros, and then ones.
fn chosen_byte(bytes: u64, choice: u8) -> u8 {
    match choice {
        0..8 => (bytes >> (8 * choice)) as u8,
        8..12 => ((bytes >> (16 * (choice - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}
