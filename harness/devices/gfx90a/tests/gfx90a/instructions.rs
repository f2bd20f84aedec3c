//! What the compiler does not make of plain arithmetic, with values from AMD's manual.

use crate::gpu::{Expected, check};

#[test]
fn only_active_lanes_compute() {
    check(&[
        ("v_cmp_gt_u32 vcc, 40, v0; s_and_saveexec_b64 s[10:11], vcc; v_mov_b32 v1, 7", |lane| {
            7 * u32::from(lane < 40)
        }),
        ("v_cmpx_eq_u32 vcc, 33, v0; v_add_u32 v1, 1, v0", |lane| if lane == 33 { 34 } else { 0 }),
        // Inactive lanes have no bit in a comparison or a carry.
        ("s_mov_b64 exec, 6; v_cmp_eq_u32 vcc, v0, v0; s_mov_b64 exec, -1; v_mov_b32 v1, vcc_lo", |_| 6),
        ("s_mov_b64 exec, 7; v_add_co_u32 v2, vcc, -1, v0; s_mov_b64 exec, -1; v_mov_b32 v1, vcc_lo", |_| 6),
        ("s_mov_b64 exec, 5; s_andn2_saveexec_b64 s[10:11], 15; v_mov_b32 v1, s10", |lane| {
            5 * u32::from(lane == 1 || lane == 3)
        }),
        ("v_mbcnt_lo_u32_b32 v1, -2, 0; v_mbcnt_hi_u32_b32 v1, -1, v1", |lane| lane.saturating_sub(1)),
    ]);
}

#[test]
fn parts_of_registers() {
    let ones = "v_mov_b32 v1, -1; v_mov_b32 v2, 0x80ff7f01";
    let rows: [(&str, Expected); 10] = [
        ("v_mov_b32_sdwa v1, sext(v2) src0_sel:BYTE_3", |_| 0xffff_ff80),
        ("v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", |_| 0xffff_01ff),
        ("v_mov_b32_sdwa v1, v2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_3", |_| 0xffff_8000),
        ("v_mov_b32_sdwa v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD", |_| 0x7f01_0000),
        // The older 16-bit instructions clear the upper half, and the newer ones keep it.
        ("v_add_u16 v1, 1, v2", |_| 0x7f02),
        ("v_mad_legacy_u16 v1, v2, 1, 1", |_| 0x7f02),
        ("v_mad_u16 v1, v2, 1, 1", |_| 0xffff_7f02),
        ("v_mad_u16 v1, v2, 1, 1 op_sel:[1,0,0,1]", |_| 0x8100_ffff),
        ("v_fma_mixhi_f16 v1, 2.0, 4.0, -1.0 op_sel_hi:[1,0,0]", |_| 0x4700_ffff),
        ("v_pk_sub_u16 v1, v2, 1 op_sel:[1,0] op_sel_hi:[0,0]", |_| 0x7f00_80fe),
    ];
    rows.into_iter().for_each(|(body, expected)| check(&[(&format!("{ones}; {body}"), expected)]));
}

#[test]
fn rarer_arithmetic() {
    check(&[
        ("v_cvt_f32_u32 v2, v0; v_add_f32 v1, v2, -0.5 clamp", |lane| {
            (lane as f32 - 0.5).clamp(0.0, 1.0).to_bits()
        }),
        ("v_cvt_f32_u32 v2, v0; v_sqrt_f32 v1, v2", |lane| (lane as f32).sqrt().to_bits()),
        ("v_cvt_f32_u32 v2, v0; v_exp_f32 v1, -v2", |lane| (127 - lane) << 23),
        ("v_mov_b32 v2, 0.25; v_sin_f32 v1, v2", |_| 1f32.to_bits()),
        ("v_mov_b32 v2, 0xb0000000; v_fract_f32 v1, v2", |_| 0x3f7f_ffff),
        ("v_cvt_f32_u32 v2, v0; v_frexp_exp_i32_f32 v1, v2", |lane| 32 - lane.leading_zeros()),
        ("v_mov_b32 v2, 1; v_mad_f32 v1, v2, 1.0, 0", |_| 0),
        ("v_mov_b32 v2, 0x80000000; v_min_f32 v1, 0, v2", |_| 0x8000_0000),
        ("v_mov_b32 v2, 0x01fe0203; v_dot4_i32_i8 v1, v2, v2, v0", |lane| 18 + lane),
        ("v_mov_b32 v2, 0x0c0d0b00; v_perm_b32 v1, -1, v0, v2", |lane| 0x00ff_ff00 | lane),
        (
            "v_lshlrev_b32 v2, v0, 1; v_mov_b32 v3, 0x80000001; v_cmp_class_f32 vcc, v3, v2; v_mov_b32 v1, vcc_lo",
            |_| 1 << 4,
        ),
        ("s_mov_b64 s[10:11], 0x80000000; v_mov_b32 v1, s11", |_| 0),
        ("s_mov_b64 s[10:11], -2; v_mov_b32 v1, s11", |_| u32::MAX),
        ("s_bfe_i32 s10, 48, 0x20004; v_mov_b32 v1, s10", |_| u32::MAX),
        ("s_bfe_u64 s[10:11], -1, 0x240004; v_mov_b32 v1, s11", |_| 15),
    ]);
}

#[test]
fn values_move_between_lanes() {
    let dpp = |control| format!("v_mov_b32 v1, 99; v_mov_b32_dpp v1, v0 {control}");
    check(&[
        ("s_mov_b64 exec, 48; v_readfirstlane_b32 s10, v0; s_mov_b64 exec, -1; v_mov_b32 v1, s10", |_| 4),
        ("s_mov_b64 exec, 0; v_readlane_b32 s10, v0, 41; v_writelane_b32 v1, s10, 2", |lane| {
            41 * u32::from(lane == 2)
        }),
        ("v_mov_b32 v2, v0; v_swap_b32 v1, v2; v_add_u32 v1, v1, v2", |lane| lane),
        ("v_accvgpr_write_b32 a7, v0; v_accvgpr_mov_b32 a1, a7; v_accvgpr_read_b32 v1, a1", |lane| lane),
        ("ds_bpermute_b32 v1, v99, v0 offset:8", |lane| (lane + 2) % 64),
        ("ds_permute_b32 v1, v99, v0 offset:8", |lane| (lane + 62) % 64),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4)", |lane| lane ^ 4),
        ("ds_swizzle_b32 v1, v0 offset:swizzle(BROADCAST,8,3)", |lane| lane & !7 | 3),
        (&dpp("quad_perm:[3,2,1,0]"), |lane| lane ^ 3),
        (&dpp("row_shr:2"), |lane| if lane % 16 < 2 { 99 } else { lane - 2 }),
        (&dpp("row_shl:1 bound_ctrl:1"), |lane| if lane % 16 == 15 { 0 } else { lane + 1 }),
        (&dpp("row_bcast:15 row_mask:0xa"), |lane| if lane & 16 == 0 { 99 } else { lane / 16 * 16 - 1 }),
        (&dpp("wave_ror:1 bank_mask:0x1"), |lane| if lane % 16 < 4 { (lane + 63) % 64 } else { 99 }),
    ]);
}

#[test]
fn calls_return() {
    check(&[
        ("s_call_b64 s[10:11], callee; s_branch end; callee:; v_mov_b32 v1, 5; s_setpc_b64 s[10:11]; end:", |_| 5),
        (
            "s_getpc_b64 s[10:11]; s_add_u32 s10, s10, 16; s_addc_u32 s11, s11, 0; s_swappc_b64 s[10:11], s[10:11]
             s_branch end; v_mov_b32 v1, 6; s_setpc_b64 s[10:11]; end:",
            |_| 6,
        ),
    ]);
}
