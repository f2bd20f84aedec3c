//! Each space of memory, and accesses that are outside it.

use rankle_device_model::KernelFaultKind;

use crate::gpu::{Expected, Kernel, check};

#[test]
fn a_flat_address_reaches_each_space() {
    let flat = |base| format!("s_mov_b64 s[10:11], {base}; v_mov_b32 v3, s11; v_add_u32 v2, s10, v99");
    check(&[
        (
            &format!(
                "{}; flat_store_dword v[2:3], v0 offset:4; global_load_dword v1, v99, s[4:5]",
                flat("s[4:5]")
            ),
            |lane| lane.saturating_sub(1),
        ),
        (&format!("{}; ds_write_b32 v99, v0; flat_load_dword v1, v[2:3]", flat("src_shared_base")), |lane| {
            lane
        }),
        // Lanes with one address in scratch each have their own memory. A scalar offset counts the bytes of all 64.
        (
            &format!(
                "{}; s_movk_i32 s12, 0x200; buffer_store_dword v0, off, s[0:3], s12 offset:4; v_mov_b32 v2, 12
                 flat_load_dword v1, v[2:3]",
                flat("src_private_base")
            ),
            |lane| lane,
        ),
        (
            "s_getreg_b32 s10, hwreg(HW_REG_SH_MEM_BASES, 16, 16); s_lshl_b32 s10, s10, 16; v_mov_b32 v3, s10
          ds_write_b32 v2, v0; flat_load_dword v1, v[2:3]",
            |_| 63,
        ),
    ]);
}

#[test]
fn narrow_and_unaligned_accesses() {
    let spaces = [
        ("global_store_dwordx2 v9, v[2:3], s[4:5] offset:1", "global_load_# v1, v9, s[4:5]"),
        ("scratch_store_dwordx2 v9, v[2:3], off offset:1", "scratch_load_# v1, v9, off"),
    ];
    let loads: [(&str, &str, Expected); 6] = [
        ("dword", "3", |_| 0x6655_8433),
        ("ubyte", "4", |_| 0x84),
        ("sbyte", "4", |_| 0xffff_ff84),
        ("sshort", "3", |_| 0xffff_8433),
        ("short_d16_hi", "1", |_| 0x2211_0007),
        ("sbyte_d16", "4", |_| 0xff84),
    ];
    for (store, load) in spaces {
        for (name, offset, expected) in loads {
            let values = "v_mov_b32 v1, 7; v_mov_b32 v2, 0x84332211; v_mov_b32 v3, 0x88776655";
            check(&[(&format!("{values}; {store}; {} offset:{offset}", load.replace('#', name)), expected)]);
        }
    }
    check(&[
        ("ds_write2_b32 v9, v9, v0 offset0:1 offset1:3; ds_read_b32 v1, v9 offset:12", |_| 63),
        ("ds_write_b32 v99, v0 offset:256; ds_read2st64_b32 v[0:1], v99 offset1:1", |lane| lane),
        ("v_lshlrev_b32 v2, 16, v0; ds_write_b8_d16_hi v0, v2; ds_read_u8 v1, v0", |lane| lane),
        ("global_store_dword v99, v0, s[4:5]; s_load_dwordx4 s[12:15], s[4:5], 8; v_mov_b32 v1, s15", |_| 5),
    ]);
}

#[test]
fn a_buffer_ends_at_the_size_in_its_descriptor() {
    let descriptor = "s_mov_b32 s6, 40; s_mov_b32 s7, 0; v_add_u32 v1, 1, v0";
    let expected = |lane| if lane < 10 { lane + 1 } else { 0 };
    check(&[
        (
            &format!(
                "{descriptor}; buffer_store_dword v1, v99, s[4:7], 0 offen; global_load_dword v1, v99, s[4:5]"
            ),
            expected,
        ),
        (
            &format!(
                "{descriptor}; global_store_dword v99, v1, s[4:5]; buffer_load_dword v1, v99, s[4:7], 0 offen"
            ),
            expected,
        ),
    ]);
}

/// All lanes use one word, in their order, and each gets the value before its own change.
#[test]
fn atomic_operations() {
    check(&[
        ("global_atomic_add v1, v9, v0, s[4:5] glc", |lane| (0..lane).sum()),
        ("v_sub_u32 v2, 0, v0; global_atomic_smin v1, v9, v2, s[4:5] glc", |lane| {
            lane.saturating_sub(1).wrapping_neg()
        }),
        ("v_mov_b32 v2, 2; global_atomic_inc v1, v9, v2, s[4:5] glc", |lane| lane % 3),
        ("v_mov_b32 v2, 1.0; ds_add_rtn_f32 v1, v9, v2", |lane| (lane as f32).to_bits()),
        ("v_mov_b32 v2, -1; global_atomic_add_x2 v[0:1], v9, v[2:3], s[4:5] glc", |lane| {
            lane.saturating_sub(1)
        }),
        // In global memory the new value comes first, and in LDS the expected one.
        ("v_add_u32 v2, 2, v0; v_mov_b32 v3, v0; global_atomic_cmpswap v1, v9, v[2:3], s[4:5] glc", |lane| {
            lane.next_multiple_of(2)
        }),
        ("v_add_u32 v2, 2, v0; ds_cmpst_rtn_b32 v1, v9, v0, v2", |lane| lane.next_multiple_of(2)),
    ]);
}

#[test]
fn a_fault_stops_the_kernel() {
    for (body, kind, detail) in [
        (
            "global_store_dword v99, v0, s[4:5] offset:3844",
            KernelFaultKind::InvalidWrite,
            "wrote 4 B in no buffer",
        ),
        ("global_load_ubyte v1, v[2:3], off", KernelFaultKind::InvalidRead, "read 1 B in no buffer"),
        ("s_setpc_b64 s[10:11]", KernelFaultKind::InvalidRead, "read 4 B in no buffer"),
        (
            "ds_write_b32 v99, v0 offset:772",
            KernelFaultKind::InvalidWrite,
            "at offset 1024, past the end of 1024 B of LDS",
        ),
        (
            "v_mov_b32 v2, -4; scratch_load_dword v1, v2, off",
            KernelFaultKind::InvalidRead,
            "past the end of any stack",
        ),
        ("global_atomic_or v9, v0, s[4:5] offset:2", KernelFaultKind::Misaligned, "an atomic access of 4 B"),
        ("s_trap 2", KernelFaultKind::Trap, "trap"),
        ("v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]", KernelFaultKind::Unsupported, "a matrix instruction"),
        ("s_sendmsg sendmsg(MSG_INTERRUPT)", KernelFaultKind::Unsupported, "printf"),
        ("v_cubeid_f32 v1, v2, v3, v4", KernelFaultKind::Unsupported, "D1C40001 04120702"),
        (
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3",
            KernelFaultKind::Unsupported,
            "lacks its instruction",
        ),
    ] {
        let fault = Kernel::new(body).fault();
        assert!(fault.kind == kind && fault.detail.contains(detail), "{body}: {fault:?}");
    }
    check(&[("s_branch end; v_cubeid_f32 v1, v2, v3, v4; end:; v_mov_b32 v1, 1", |_| 1)]);
}
