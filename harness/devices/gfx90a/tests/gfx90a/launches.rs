//! The state in which waves begin, and the names of kernels.

use rankle_device_model::KernelFaultKind;

use crate::gpu::{Kernel, finish};

#[test]
fn each_work_item_of_partial_workgroups_runs_once() {
    // It counts itself at x + 8 y + 64 z.
    let mut kernel = Kernel::new(
        "v_and_b32 v2, 0x3ff, v0; v_bfe_u32 v3, v0, 10, 10; v_bfe_u32 v4, v0, 20, 10
         v_mad_u32_u24 v2, s6, 5, v2; v_mad_u32_u24 v3, s7, 4, v3; v_mad_u32_u24 v4, s8, 6, v4
         v_lshl_add_u32 v2, v3, 3, v2; v_lshl_add_u32 v2, v4, 6, v2; v_lshlrev_b32 v2, 2, v2
         v_mov_b32 v1, 1; global_atomic_add v2, v1, s[4:5]; s_endpgm",
    );
    (kernel.dispatch.grid, kernel.dispatch.workgroup) = ([7, 5, 13], [5, 4, 6]);
    finish(kernel.start()).unwrap();
    let expected = (0..1024).map(|index| u32::from(index % 8 < 7 && index / 8 % 8 < 5 && index / 64 < 13));
    assert_eq!(kernel.gpu.read(kernel.buffer, 1024), Vec::from_iter(expected));
}

#[test]
fn arguments_are_preloaded_after_the_other_registers() {
    let kernel = Kernel::new("s_trap 2; .fill 62, 4, 0; v_lshlrev_b32 v99, 2, v0; v_mov_b32 v1, s6");
    kernel.gpu.write(kernel.buffer + 8, 77);
    // Seven registers are the user's, and the last has the third word of the arguments.
    kernel.gpu.write(kernel.dispatch.kernel_object + 52, 7 << 1);
    kernel.gpu.write(kernel.dispatch.kernel_object + 56, (2 << 7 | 1) << 16 | 0b1001);
    assert_eq!(kernel.run(), [77; 64]);
}

#[test]
fn a_workgroup_that_no_gpu_has_is_refused() {
    for work_items in [0, 1025] {
        assert_eq!(Kernel::new("s_nop 0").work_items(work_items).fault().kind, KernelFaultKind::Trap);
    }
}

#[test]
fn a_fault_has_the_name_from_the_loaded_code_object() {
    let mut kernel = Kernel::new("s_trap 2");
    assert_eq!(kernel.fault().kernel, format!("at {:#x}", kernel.dispatch.kernel_object));

    let mut image = vec![0; 0x2000];
    let mut put = |offset: usize, words: &[u64]| {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        image[offset..][..bytes.len()].copy_from_slice(&bytes);
    };
    // The header, a loadable and a dynamic segment, the latter's entries, and the symbols after the empty one.
    put(0, &[0x464c_457f, 0, 0, 0, 0x40]);
    put(0x40, &[1, 0, 0, 0, 0, 0, 0, 2, 0, 0x100]);
    put(0x100, &[6, 0x200, 5, 0x300]);
    put(0x218, &[1, 0x1000, 0, 10, 0x1040, 0]);
    put(0x1050, &[0x100]);
    put(0x1140, &[0xbf92_0002]);
    image[0x300..][..17].copy_from_slice(b"\0other.kd\0sum.kd\0");
    kernel.dispatch.kernel_object = kernel.gpu.buffer(&image) + 0x1040;
    assert_eq!(kernel.fault().kernel, "sum");
}
