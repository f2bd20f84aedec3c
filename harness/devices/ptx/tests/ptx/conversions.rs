//! `cvt`. Its small formats have tests of their own.

use crate::table::{NAN, check, d, s};

#[test]
fn integers_are_extended_by_their_own_sign() {
    check(&[
        ("cvt.u64.u32", &[-1], 0xFFFF_FFFF),
        ("cvt.u64.s32", &[-1], -1),
        ("cvt.s64.u16", &[-1], 0xFFFF),
        ("cvt.s32.s8", &[0x80], -128),
        ("cvt.u16.u8", &[0x80], 0x80),
        ("cvt.u32.u64", &[0x1_0000_0002], 2),
        // A register that is wider than the result is filled by the result's sign.
        ("cvt.s8.u32 d, a; mov.b32 d, d;", &[0x180], -128),
        ("cvt.u8.s32 d, a; mov.b32 d, d;", &[-1], 0xFF),
        ("cvt.sat.u8.s32", &[-1], 0),
        ("cvt.sat.u8.s32", &[256], 255),
        ("cvt.sat.s8.s16", &[-200], -128),
        ("cvt.sat.s32.u32", &[-1], 0x7FFF_FFFF),
        ("cvt.sat.s64.u64", &[-1], (1 << 63) - 1),
        ("cvt.sat.u64.s8", &[-1], 0),
    ]);
}

#[test]
fn integers_round_to_floats() {
    const TIE: i128 = (1 << 24) + 1;

    check(&[
        ("cvt.rn.f32.s32", &[TIE], s(16_777_216.0)),
        ("cvt.rn.f32.s32", &[TIE + 2], s(16_777_220.0)),
        ("cvt.rp.f32.s32", &[TIE], s(16_777_218.0)),
        ("cvt.rm.f32.s32", &[-TIE], s(-16_777_218.0)),
        ("cvt.rz.f32.s32", &[-TIE - 2], s(-16_777_218.0)),
        ("cvt.rm.f32.s32", &[0], 0),
        ("cvt.rn.f32.u32", &[-1], s(4_294_967_296.0)),
        ("cvt.rn.f32.s8", &[-1], s(-1.0)),
        // By way of an `f64`, this would be a tie that goes down.
        ("cvt.rn.f32.u64", &[(TIE << 39) + 1], 0x5F00_0001),
        ("cvt.rn.f64.u64", &[-1], 0x43F0_0000_0000_0000),
        ("cvt.rz.f64.u64", &[-1], 0x43EF_FFFF_FFFF_FFFF),
        ("cvt.rn.f64.s64", &[1 << 63], 0xC3E0_0000_0000_0000),
        ("cvt.rn.f16.u32", &[65_520], 0x7C00),
        ("cvt.rz.f16.u32", &[100_000], 0x7BFF),
        ("cvt.rn.bf16.s16", &[-257], 0xC380),
        ("cvt.rn.sat.f32.s32", &[5], s(1.0)),
    ]);
}

#[test]
fn floats_round_and_saturate_to_integers() {
    check(&[
        ("cvt.rni.s32.f32", &[s(2.5)], 2),
        ("cvt.rni.s32.f32", &[s(-3.5)], -4),
        ("cvt.rzi.s32.f32", &[s(-3.9)], -3),
        ("cvt.rmi.s32.f32", &[s(-1e-40)], -1),
        ("cvt.rmi.ftz.s32.f32", &[s(-1e-40)], 0),
        ("cvt.rpi.s32.f64", &[d(3.1)], 4),
        ("cvt.rzi.s32.f32", &[s(3e9)], 0x7FFF_FFFF),
        ("cvt.rzi.u32.f32", &[s(3e9)], 3_000_000_000),
        ("cvt.rzi.u32.f32", &[s(-1.0)], 0),
        ("cvt.rzi.sat.s8.f32", &[s(-200.0)], -128),
        ("cvt.rzi.u64.f64", &[d(1e300)], -1),
        ("cvt.rzi.s64.f32", &[s(f32::NEG_INFINITY)], 1 << 63),
        ("cvt.rzi.s16.f16", &[0x7BFF], 0x7FFF),
        ("cvt.rni.u32.bf16", &[0x4060], 4),
        ("cvt.rzi.s32.f32", &[NAN], 0),
        ("cvt.rzi.u16.f16", &[0x7E00], 0),
        ("cvt.rzi.u64.f32", &[NAN], 1 << 63),
        ("cvt.rzi.s32.f64", &[d(f64::NAN)], 1 << 31),
    ]);
}

#[test]
fn floats_round_to_floats() {
    check(&[
        ("cvt.f64.f32", &[s(1e-40)], d(1e-40_f32.into())),
        ("cvt.ftz.f64.f32", &[s(-1e-40)], d(-0.0)),
        ("cvt.rn.f32.f64", &[d(0.1)], 0x3DCC_CCCD),
        ("cvt.rz.f32.f64", &[d(0.1)], 0x3DCC_CCCC),
        ("cvt.rm.f32.f64", &[d(-1e300)], s(f32::NEG_INFINITY)),
        ("cvt.rp.f32.f64", &[d(-1e300)], s(f32::MIN)),
        ("cvt.rp.f32.f64", &[1], 1),
        ("cvt.rn.ftz.f32.f64", &[d(1e-40)], 0),
        ("cvt.rni.f32.f32", &[s(-0.5)], s(-0.0)),
        ("cvt.rzi.f64.f64", &[d(-2.9)], d(-2.0)),
        ("cvt.rmi.f16.f16", &[0xBE00], 0xC000),
        ("cvt.rpi.f32.f32", &[s(1e-40)], s(1.0)),
        ("cvt.rpi.ftz.f32.f32", &[s(1e-40)], 0),
        ("cvt.sat.f32.f32", &[s(1.5)], s(1.0)),
        ("cvt.sat.f32.f32", &[NAN], 0),
        ("cvt.sat.f64.f64", &[d(-1.5)], 0),
        // By way of an `f32`, this would be a tie that goes down.
        ("cvt.rn.f16.f64", &[d(2_049.000_000_1)], 0x6801),
        ("cvt.rn.ftz.f16.f32", &[s(6e-8)], 1),
        ("cvt.rn.bf16.f16", &[0x3C0C], 0x3F82),
        ("cvt.rn.relu.f16.f32", &[s(-1.0)], 0),
        ("cvt.rn.relu.f16.f32", &[NAN], 0x7FFF),
        ("cvt.rn.satfinite.f16.f32", &[s(f32::NEG_INFINITY)], 0xFBFF),
        ("cvt.rn.satfinite.bf16.f32", &[s(f32::MAX)], 0x7F7F),
        ("cvt.rn.f16x2.f32", &[s(1.0), s(-2.0)], 0x3C00_C000),
        ("cvt.rz.relu.bf16x2.f32", &[s(-1.0), s(1.999)], 0x0000_3FFF),
        ("cvt.rn.satfinite.e4m3x2.f32", &[s(1e9), s(-1.0)], 0x7EB8),
        ("cvt.rn.satfinite.relu.e5m2x2.f32", &[NAN, s(-1.0)], 0x7F00),
    ]);
}
