//! Capacity, and what keeps a buffer within one process.

use rankle_device_model::Config;

use crate::driver::{GTT, MIB, USERPTR, VRAM, gpu_id, mmap, munmap, pair, used, with_devices, with_driver};

#[test]
fn only_vram_takes_from_the_capacity() {
    with_devices(Config { capacity: 8 * MIB, ..Config::default() }, |kfd| {
        let available = |device| kfd.ioctl(0x23, [0, gpu_id(device).into()]).unwrap()[0];
        let first = kfd.allocate(6 * MIB, VRAM).unwrap();
        kfd.allocate(16 * MIB, GTT).unwrap();
        assert_eq!([available(0), available(1)], [2 * MIB, 8 * MIB]);
        assert_eq!(kfd.allocate(4 * MIB, VRAM).unwrap_err(), libc::ENOMEM);
        kfd.free(first).unwrap();
        assert_eq!(kfd.free(first), Err(libc::EINVAL));
        kfd.allocate(8 * MIB, VRAM).unwrap();
    });
}

#[test]
fn a_buffer_cannot_be_freed_while_a_gpu_has_it() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(2 * MIB, VRAM).unwrap();
        kfd.map(buffer, 1).unwrap();
        assert_eq!(kfd.free(buffer), Err(libc::EBUSY));
        assert_eq!(kfd.unmap(buffer, 0), Err(libc::EINVAL));
        kfd.unmap(buffer, 1).unwrap();
        kfd.free(buffer).unwrap();
        assert_eq!(used(), 0);
    });
}

#[test]
fn available_memory_is_rounded_down_to_blocks() {
    with_devices(Config { capacity: 8 * MIB, ..Config::default() }, |kfd| {
        kfd.allocate(MIB / 4, VRAM).unwrap();
        assert_eq!(kfd.ioctl(0x23, [0, gpu_id(0).into()]).unwrap()[0], 6 * MIB);
    });
}

#[test]
fn one_unmapping_undoes_any_number_of_mappings() {
    with_driver(|kfd| {
        let buffer = kfd.usable(MIB, VRAM);
        kfd.map(buffer, 0).unwrap();
        kfd.unmap(buffer, 0).unwrap();
        kfd.free(buffer).unwrap();
    });
}

#[test]
fn unknown_handles_have_linuxs_errors() {
    with_driver(|kfd| {
        let [freed, mut of_other_gpu] = [(); 2].map(|()| kfd.allocate(MIB, VRAM).unwrap());
        kfd.free(freed).unwrap();
        of_other_gpu.handle = pair(of_other_gpu.handle as u32, gpu_id(1));
        for buffer in [freed, of_other_gpu] {
            assert_eq!([kfd.map(buffer, 0), kfd.unmap(buffer, 0)], [Err(libc::ENOMEM); 2]);
            assert_eq!(kfd.free(buffer), Err(libc::EINVAL));
        }
    });
}

#[test]
fn a_user_pointer_must_be_the_start_of_a_mapped_page() {
    with_driver(|kfd| {
        let (start, never_mapped) = (mmap(0, 2 * MIB, None), 1 << 16);
        let register = |pointer| kfd.ioctl(0x16, [start, MIB, 0, pointer, pair(gpu_id(0), USERPTR)]).err();
        let errors = [0, start + 8, never_mapped, start].map(register);
        assert_eq!(errors, [Some(libc::EINVAL), Some(libc::EINVAL), Some(libc::EFAULT), None]);
    });
}

#[test]
fn any_part_of_a_cpu_mapping_keeps_a_buffer() {
    with_driver(|kfd| {
        let [buffer, other] = [VRAM, GTT].map(|flags| kfd.allocate(2 * MIB, flags).unwrap());
        kfd.map_to_cpu(buffer);
        kfd.free(buffer).unwrap();
        munmap(buffer.address, MIB);
        assert_eq!(used(), 2 * MIB);
        mmap(buffer.address + MIB, MIB, Some((&kfd.render, other.mmap_offset)));
        assert_eq!(used(), 0);
    });
}

#[test]
fn buffers_take_no_descriptors_or_threads() {
    with_driver(|kfd| {
        let counts =
            || ["fd", "task"].map(|it| std::fs::read_dir(format!("/proc/self/{it}")).unwrap().count());
        kfd.usable(MIB, VRAM);
        let before = counts();
        for flags in [VRAM, GTT].repeat(10) {
            kfd.usable(MIB, flags);
        }
        assert_eq!(counts(), before);
    });
}

#[test]
fn shared_virtual_memory_remembers_attributes_by_range() {
    const PREFERRED_LOCATION: u32 = 0;
    const ACCESS: u32 = 2;
    const NO_ACCESS: u32 = 4;
    with_driver(|kfd| {
        let (start, gpu) = (mmap(0, 2 * MIB, None), gpu_id(1));
        let svm = |operation, bytes, location| {
            let request =
                [start, bytes, pair(operation, 2), pair(PREFERRED_LOCATION, location), pair(ACCESS, gpu)];
            kfd.ioctl(0x20, request).map(|words| [words[3], words[4]])
        };
        svm(0, MIB, gpu).unwrap();
        assert_eq!(svm(1, MIB, 0), Ok([pair(PREFERRED_LOCATION, gpu), pair(ACCESS, gpu)]));
        assert_eq!(svm(1, 2 * MIB, 0), Ok([pair(PREFERRED_LOCATION, u32::MAX), pair(NO_ACCESS, gpu)]));
    });
}
