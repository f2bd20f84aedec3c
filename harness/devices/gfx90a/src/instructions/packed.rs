//! The operations of the encoding VOP3P.

use super::float::dot_of_halves;
use super::formula::{Half, each};
use super::integer::dot;
use super::{Operation, VectorFormula, vector};

/// The operation that runs on each of two elements. It is that of another opcode, on single ones.
pub fn on_pairs(opcode: u32, clamps: bool) -> Option<Operation<VectorFormula>> {
    let (name, single) = match opcode {
        0 => ("v_pk_mad_i16", 0x205),
        1 => ("v_pk_mul_lo_u16", 0x129),
        2 => ("v_pk_add_i16", 0x29e),
        3 => ("v_pk_sub_i16", 0x29f),
        4 => ("v_pk_lshlrev_b16", 0x12a),
        5 => ("v_pk_lshrrev_b16", 0x12b),
        6 => ("v_pk_ashrrev_i16", 0x12c),
        7 => ("v_pk_max_i16", 0x130),
        8 => ("v_pk_min_i16", 0x132),
        9 => ("v_pk_mad_u16", 0x204),
        10 => ("v_pk_add_u16", 0x126),
        11 => ("v_pk_sub_u16", 0x127),
        12 => ("v_pk_max_u16", 0x12f),
        13 => ("v_pk_min_u16", 0x131),
        14 => ("v_pk_fma_f16", 0x206),
        15 => ("v_pk_add_f16", 0x11f),
        16 => ("v_pk_mul_f16", 0x122),
        17 => ("v_pk_min_f16", 0x12e),
        18 => ("v_pk_max_f16", 0x12d),
        48 => ("v_pk_fma_f32", 0x1cb),
        49 => ("v_pk_mul_f32", 0x105),
        50 => ("v_pk_add_f32", 0x101),
        // The decoder gives the second source to the upper element.
        MOVE => return Some(each("v_pk_mov_b32", |a: u32, _: u32| a)),
        _ => return None,
    };
    Some(vector(single, clamps)?.named([name, "", ""]))
}

pub const MOVE: u32 = 51;
pub const MIX_INTO_UPPER_HALF: u32 = 34;

/// A fused multiply-add of sources that have either 16 or 32 bits.
pub fn mixed(opcode: u32) -> Option<Operation<VectorFormula>> {
    let into_half = |name| each(name, |a: f32, b: f32, c: f32| Half(a.mul_add(b, c).into()));
    Some(match opcode {
        32 => each("v_fma_mix_f32", f32::mul_add),
        33 => into_half("v_fma_mixlo_f16"),
        MIX_INTO_UPPER_HALF => into_half("v_fma_mixhi_f16"),
        _ => return None,
    })
}

pub fn dot_product(opcode: u32) -> Option<Operation<VectorFormula>> {
    Some(match opcode {
        35 => each("v_dot2_f32_f16", dot_of_halves),
        38 => each("v_dot2_i32_i16", dot::<16, true>),
        39 => each("v_dot2_u32_u16", dot::<16, false>),
        40 => each("v_dot4_i32_i8", dot::<8, true>),
        41 => each("v_dot4_u32_u8", dot::<8, false>),
        42 => each("v_dot8_i32_i4", dot::<4, true>),
        43 => each("v_dot8_u32_u4", dot::<4, false>),
        _ => return None,
    })
}
