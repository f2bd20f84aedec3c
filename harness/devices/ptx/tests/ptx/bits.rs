//! Logic, shifts, bit fields and moves.

use crate::kernel::evaluate;
use crate::table::{check, s};

const NONE: i128 = 0xFFFF_FFFF;

#[test]
fn logic_works_bit_by_bit() {
    check(&[
        ("and.b16", &[0b1100, 0b1010], 0b1000),
        ("or.b32", &[0b1100, 0b1010], 0b1110),
        ("xor.b64", &[0b1100 << 60, 0b1010 << 60], 0b0110 << 60),
        ("not.b32", &[0xF0], 0xFFFF_FF0F),
        ("cnot.b16", &[0], 1),
        ("cnot.b64", &[1 << 63], 0),
        ("lop3.b32", &[0xF0, 0xCC, 0xAA, 0x1A], 0x1A),
        ("lop3.b32", &[0xF0, 0xCC, 0xAA, 0x81], 0xFFFF_FF81),
    ]);
    for (statement, expected) in [
        ("and.pred p, p, q;", [0, 0, 0, 1]),
        ("or.pred p, p, q;", [0, 1, 1, 1]),
        ("xor.pred p, p, q;", [0, 1, 1, 0]),
        ("not.pred p, q;", [1, 0, 1, 0]),
        ("mov.pred p, q;", [0, 1, 0, 1]),
        ("mov.pred p, 0;", [0; 4]),
        ("mov.pred p, -1;", [1; 4]),
        ("@!q not.pred p, p;", [1, 0, 0, 1]),
    ] {
        let body = format!("setp.ne.u32 p, a, 0; setp.ne.u32 q, b, 0; {statement} selp.u64 d, 1, 0, p;");
        assert_eq!(evaluate(&body, &[[0, 0], [0, 1], [1, 0], [1, 1]]), expected, "{statement}");
    }
}

#[test]
fn shifts_are_clamped_to_the_width() {
    check(&[
        ("shl.b16", &[0x8001, 1], 2),
        ("shl.b16", &[1, 0x1_0000], 0),
        ("shl.b32", &[1, 31], 1 << 31),
        ("shl.b32", &[1, 32], 0),
        ("shl.b64", &[1, 63], 1 << 63),
        ("shl.b64", &[1, 64], 0),
        ("shr.b32", &[-1, 4], 0x0FFF_FFFF),
        ("shr.u16", &[-1, 15], 1),
        ("shr.u32", &[-1, 32], 0),
        ("shr.u64", &[-1, -1], 0),
        ("shr.s16", &[-16, 2], -4),
        ("shr.s32", &[-16, 200], -1),
        ("shr.s32", &[16, 32], 0),
        ("shr.s64", &[-16, 64], -1),
        ("shf.l.wrap.b32", &[0x89AB_CDEF, 0x0123_4567, 8], 0x2345_6789),
        ("shf.l.wrap.b32", &[0x89AB_CDEF, 0x0123_4567, 32], 0x0123_4567),
        ("shf.l.clamp.b32", &[0x89AB_CDEF, 0x0123_4567, 40], 0x89AB_CDEF),
        ("shf.r.wrap.b32", &[0x89AB_CDEF, 0x0123_4567, 40], 0x6789_ABCD),
        ("shf.r.clamp.b32", &[0x89AB_CDEF, 0x0123_4567, 0], 0x89AB_CDEF),
        ("shf.r.clamp.b32", &[0x89AB_CDEF, 0x0123_4567, 40], 0x0123_4567),
    ]);
}

#[test]
fn bits_are_counted_and_found() {
    check(&[
        ("popc.b32", &[0x8000_0101], 3),
        ("popc.b64", &[-1], 64),
        ("clz.b32", &[0], 32),
        ("clz.b32", &[0x1_0000], 15),
        ("clz.b64", &[1], 63),
        ("brev.b32", &[0b1011], 0xD000_0000),
        ("brev.b64", &[0b1011], 0xD << 60),
        ("bfind.u32", &[0], NONE),
        ("bfind.u32", &[-1], 31),
        ("bfind.s32", &[-1], NONE),
        ("bfind.s32", &[-5], 2),
        ("bfind.s64", &[1 << 40], 40),
        ("bfind.shiftamt.u32", &[0x10], 27),
        ("bfind.shiftamt.u64", &[0], NONE),
        ("bfind.shiftamt.s64", &[-2], 63),
        ("fns.b32", &[0xAAAA_AAAA, 3, 1], 3),
        ("fns.b32", &[0xAAAA_AAAA, 2, 3], 7),
        ("fns.b32", &[0xAAAA_AAAA, 2, -1], 1),
        ("fns.b32", &[0xAAAA_AAAA, 2, -2], NONE),
        ("fns.b32", &[0xAAAA_AAAA, 2, 0], NONE),
        ("fns.b32", &[0xAAAA_AAAA, 3, 0], 3),
    ]);
}

#[test]
fn fields_are_cut_at_the_top_bit() {
    check(&[
        ("bfe.u32", &[0xABCD_1234, 8, 12], 0xD12),
        ("bfe.s32", &[0xABCD_1234, 8, 12], 0xFFFF_FD12),
        ("bfe.s32", &[0xABCD_1234, 8, 8], 0x12),
        ("bfe.u32", &[0xABCD_1234, 28, 12], 0xA),
        ("bfe.s32", &[0xABCD_1234, 28, 12], 0xFFFF_FFFA),
        ("bfe.s32", &[-1, 4, 0], 0),
        ("bfe.u32", &[-1, 32, 4], 0),
        ("bfe.s32", &[1 << 31, 200, 4], -1),
        ("bfe.u32", &[0xABCD_1234, 0x104, 0x108], 0x23),
        ("bfe.u64", &[-1, 1, 255], (1 << 63) - 1),
        ("bfe.s64", &[1 << 63, 60, 64], -8),
        ("bfi.b32", &[0xFFAB, 0x1111_1111, 8, 8], 0x1111_AB11),
        ("bfi.b32", &[0xAB, 0x1111_1111, 28, 8], 0xB111_1111),
        ("bfi.b32", &[-1, 5, 32, 8], 5),
        ("bfi.b32", &[-1, 5, 4, 0], 5),
        ("bfi.b64", &[-1, 0, 0x104, 0x1FF], -16),
        ("bmsk.wrap.b32", &[1, 2], 0b110),
        ("bmsk.wrap.b32", &[36, 32], 0),
        ("bmsk.wrap.b32", &[60, 8], 0xF000_0000),
        ("bmsk.clamp.b32", &[4, 32], 0xFFFF_FFF0),
        ("bmsk.clamp.b32", &[32, 4], 0),
        ("szext.wrap.u32", &[-1, 36], 0xF),
        ("szext.wrap.s32", &[0x18, 4], -8),
        ("szext.wrap.s32", &[-1, 32], 0),
        ("szext.clamp.s32", &[0x1234_5678, 40], 0x1234_5678),
    ]);
}

#[test]
fn bytes_are_permuted() {
    check(&[
        ("prmt.b32", &[0x3322_1100, 0x7766_5544, 0xFFFF_0527], 0x0055_2277),
        ("prmt.b32", &[0x0000_807F, 0x8000_0000, 0xF981], 0xFFFF_0080),
    ]);
    // Each byte holds its own number, so these are the rows of the manual's table.
    for (mode, rows) in [
        ("f4e", [0x0302_0100, 0x0403_0201, 0x0504_0302, 0x0605_0403]),
        ("b4e", [0x0506_0700, 0x0607_0001, 0x0700_0102, 0x0001_0203]),
        ("rc8", [0x0000_0000, 0x0101_0101, 0x0202_0202, 0x0303_0303]),
        ("ecl", [0x0302_0100, 0x0302_0101, 0x0302_0202, 0x0303_0303]),
        ("ecr", [0x0000_0000, 0x0101_0100, 0x0202_0100, 0x0302_0100]),
        ("rc16", [0x0100_0100, 0x0302_0302, 0x0100_0100, 0x0302_0302]),
    ] {
        let body = format!("prmt.b32.{mode} d, 0x03020100, 0x07060504, a; cvt.u64.u32 d, d;");
        assert_eq!(evaluate(&body, &[[0], [1], [2], [0xFF]]), rows, "{mode}");
    }
}

#[test]
fn moves_pack_unpack_and_choose() {
    check(&[
        ("mov.b16", &[0x1234], 0x1234),
        ("mov.f64", &[-1], -1),
        ("mov.b64 d, {a, b};", &[-2, 7], 0x7_FFFF_FFFE),
        ("mov.b32 d, {a, 7};", &[-2], 0x7_FFFE),
        ("mov.b64 d, {a, b, c, e};", &[-1, 2, -3, 4], 0x0004_FFFD_0002_FFFF),
        ("mov.b32 d, {a, b, c, e};", &[-1, 2, -3, 4], 0x04FD_02FF),
        ("mov.b64 {a, b}, a; mov.b64 d, {b, a};", &[0x1_0000_0002], 0x2_0000_0001),
        ("mov.b32 {_, d}, a; mov.b16 d, d;", &[0x1234_5678], 0x1234),
        ("mov.b32 {a, b, c, e}, a; mov.b32 d, {e, c, b, a};", &[0x1234_5678], 0x7856_3412),
        ("setp.ne.u32 p, c, 0; selp.b64 d, a, b, p;", &[-1, 2, 1], -1),
        ("setp.ne.u32 p, c, 0; selp.f32 d, a, 0f40000000, p;", &[-1, 0, 0], s(2.0)),
        ("slct.b64.s32", &[1 << 40, 2, 0], 1 << 40),
        ("slct.u16.s32", &[1, 2, -1], 2),
        ("slct.b32.f32", &[1, 2, s(-0.0)], 1),
        ("slct.b32.f32", &[1, 2, s(f32::NAN)], 2),
        ("slct.b32.f32", &[1, 2, s(-1e-40)], 2),
        ("slct.ftz.b32.f32", &[1, 2, s(-1e-40)], 1),
    ]);
}
