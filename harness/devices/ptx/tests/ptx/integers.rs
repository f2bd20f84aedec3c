//! Integer arithmetic, with and without a carry.

use crate::table::check;

const MAX: i128 = i32::MAX as i128;
const MIN: i128 = i32::MIN as i128;
const MAX64: i128 = i64::MAX as i128;
const MIN64: i128 = i64::MIN as i128;

#[test]
fn sums_wrap_or_saturate() {
    check(&[
        ("add.u16", &[0xFFFF, 2], 1),
        ("add.s32", &[MAX, 1], MIN),
        ("add.u64", &[0xFFFF_FFFF, 1], 1 << 32),
        ("add.sat.s32", &[MAX, 1], MAX),
        ("add.sat.s32", &[MIN, -1], MIN),
        ("add.sat.s32", &[-5, 3], -2),
        ("add.u16x2", &[0x0001_FFFF, 0x0002_0002], 0x0003_0001),
        ("sub.s16", &[-0x8000, 1], 0x7FFF),
        ("sub.u32", &[0, 1], -1),
        ("sub.s64", &[1 << 32, 1], 0xFFFF_FFFF),
        ("sub.sat.s32", &[MIN, 1], MIN),
        ("sub.sat.s32", &[0, MIN], MAX),
        ("neg.s16", &[1], -1),
        ("neg.s32", &[MIN], MIN),
        ("neg.s64", &[-7], 7),
        ("abs.s16", &[-7], 7),
        ("abs.s32", &[7], 7),
        ("abs.s32", &[MIN], MIN),
        ("abs.s64", &[MIN64 + 1], MAX64),
        ("sad.u32", &[1, -1, 1], -1),
        ("sad.s32", &[1, -1, 1], 3),
        ("sad.s16", &[-3, 4, 10], 17),
        ("vabsdiff4.u32.u32.u32", &[0x0102_FF04, 0x0502_0101, -1], 0x0400_FE03),
        ("vabsdiff4.s32.s32.s32.add", &[0x0102_FF04, 0x0502_0101, 100], 109),
    ]);
}

#[test]
fn extremes_depend_on_the_sign() {
    check(&[
        ("min.u16", &[-1, 1], 1),
        ("min.s16", &[-1, 1], -1),
        ("min.u32", &[MIN, MAX], MAX),
        ("min.s32", &[MAX, MIN], MIN),
        ("min.s64", &[MIN64, 0], MIN64),
        ("max.s16", &[-1, 1], 1),
        ("max.u32", &[MIN, MAX], MIN),
        ("max.s32", &[MIN, MAX], MAX),
        ("max.u64", &[1, -1], -1),
        ("min.relu.s32", &[-4, 3], 0),
        ("max.relu.s32", &[-4, 3], 3),
        ("min.u16x2", &[0xFFFF_0001, 0x0002_0003], 0x0002_0001),
        ("max.s16x2", &[0xFFFF_0005, 0x0002_0003], 0x0002_0005),
        ("min.relu.s16x2", &[0xFFFF_0005, 0x0002_0003], 0x0000_0003),
    ]);
}

#[test]
fn products_give_the_chosen_part() {
    check(&[
        ("mul.lo.s16", &[0x101, 0x101], 0x201),
        ("mul.lo.s32", &[-3, 5], -15),
        ("mul.lo.u64", &[(1 << 32) + 1, (1 << 32) + 1], (1 << 33) + 1),
        ("mul.hi.u16", &[-1, -1], 0xFFFE),
        ("mul.hi.s16", &[-1, 1], -1),
        ("mul.hi.u32", &[-1, -1], 0xFFFF_FFFE),
        ("mul.hi.s32", &[-1, -1], 0),
        ("mul.hi.s32", &[MIN, MIN], 1 << 30),
        ("mul.hi.u64", &[-1, -1], -2),
        ("mul.hi.s64", &[MIN64, MAX64], -(1 << 62)),
        ("mul.wide.u16", &[-1, -1], 0xFFFE_0001),
        ("mul.wide.s16", &[-2, 0x7FFF], -0xFFFE),
        ("mul.wide.u32", &[-1, 2], 0x1_FFFF_FFFE),
        ("mul.wide.s32", &[MIN, 2], -(1 << 32)),
        ("mad.lo.s32", &[MAX, 2, 3], 1),
        ("mad.hi.u32", &[-1, -1, 3], 1),
        ("mad.hi.s64", &[-1, 1, 5], 4),
        ("mad.hi.sat.s32", &[MAX, MAX, MAX], MAX),
        ("mad.hi.sat.s32", &[-1, 1, MIN], MIN),
        ("mad.wide.s32", &[-1, 1, 1 << 40], (1 << 40) - 1),
        ("mad.wide.u16", &[-1, 2, 0x1_0000], 0x2_FFFE),
        ("mul24.lo.u32", &[0x7F00_0003, 0x80_0000], 0x180_0000),
        ("mul24.lo.s32", &[0xFF_FFFF, 5], -5),
        ("mul24.hi.u32", &[0xFF_FFFF, 0xFF_FFFF], 0xFFFF_FE00),
        ("mul24.hi.s32", &[0x80_0000, 0x100], -0x8000),
        ("mad24.lo.s32", &[0xFF_FFFF, 5, 7], 2),
        ("mad24.hi.u32", &[0x1_0000, 0x1_0000, 1], 0x1_0001),
        ("mad24.hi.sat.s32", &[0x1_0000, 0x1_0000, MAX], MAX),
        ("dp4a.u32.u32", &[0x0102_03FF, 0x0101_0102, 10], 526),
        ("dp4a.s32.u32", &[0x0102_03FF, 0x0101_0180, 10], -112),
        ("dp4a.s32.s32", &[0x0102_03FF, 0x0101_0180, 10], 144),
        ("dp2a.lo.s32.u32", &[0xFFFF_0100, 0x0403_0201, 1], 255),
        ("dp2a.hi.u32.s32", &[0xFFFF_0100, 0xFF03_0201, 1], 769 - 0xFFFF),
    ]);
}

#[test]
fn quotients_round_towards_zero() {
    check(&[
        ("div.u16", &[-1, 2], 0x7FFF),
        ("div.s16", &[-7, 2], -3),
        ("div.u32", &[-7, 2], 0x7FFF_FFFC),
        ("div.s32", &[7, -2], -3),
        ("div.s32", &[MIN, -1], MIN),
        ("div.u64", &[-1, 3], 0x5555_5555_5555_5555),
        ("div.s64", &[MIN64, -1], MIN64),
        ("rem.u16", &[-1, 10], 5),
        ("rem.s32", &[-7, 2], -1),
        ("rem.s32", &[7, -2], 1),
        ("rem.u64", &[-1, 10], 5),
        ("rem.s64", &[MIN64, -1], 0),
        // The manual leaves these results open, but the thread must go on.
        ("div.u32 c, a, b; rem.s64 c, a, b; mov.u32 d, a;", &[1, 0], 1),
    ]);
}

#[test]
fn a_carry_passes_from_word_to_word() {
    check(&[
        ("add.cc.u32", &[-1, 3], 2),
        ("add.cc.u32 d, a, b; addc.u32 d, c, e;", &[-1, 1, 10, 20], 31),
        ("add.cc.s32 d, a, b; addc.s32 d, c, e;", &[MAX, 1, 10, 20], 30),
        ("add.cc.s64 d, a, a; addc.cc.s64 d, a, 0; addc.s64 d, 0, 0;", &[-1], 1),
        ("add.cc.u32 d, a, a; addc.cc.u32 d, 0, 0; addc.u32 d, 0, 0;", &[-1], 0),
        // Only `.cc` changes the carry.
        ("add.cc.u32 d, a, a; add.u32 d, 0, 0; addc.u32 d, 0, 0; addc.u32 d, d, 0;", &[-1], 2),
        ("sub.cc.u32", &[1, 3], -2),
        ("sub.cc.u64 d, a, b; subc.u64 d, c, e;", &[0, 1, 10, 3], 6),
        ("sub.cc.s32 d, a, b; subc.s32 d, c, e;", &[-1, 1, 10, 3], 7),
        ("sub.cc.u32 d, 0, 1; subc.cc.u32 d, a, a; subc.u32 d, 0, 0;", &[5], -1),
        // The manual does not say this, but nvcc's division of 128 bits relies on it.
        ("sub.cc.u32 d, a, b; addc.u32 d, 0, 0;", &[5, 5], 1),
        ("sub.cc.u32 d, a, b; addc.u32 d, 0, 0;", &[4, 5], 0),
        ("mad.lo.cc.u32 d, a, a, b; madc.hi.u32 d, a, a, 0;", &[-1, -1], 0xFFFF_FFFF),
        ("mad.hi.cc.u64 d, a, a, 2; madc.lo.cc.u64 d, a, 1, 0; addc.u64 d, d, 4;", &[-1], 5),
    ]);
}
