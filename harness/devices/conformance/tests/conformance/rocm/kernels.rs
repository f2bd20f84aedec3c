//! Launching kernels on the virtual HIP.

use std::ffi::CStr;
use std::os::fd::AsRawFd;
use std::ptr::null;

use rankle_device_conformance::rocm::{INVALID_VALUE, read};
use rankle_device_model::KernelFaultKind;

use super::code_object::{FIXED_LDS_BYTES, GFX90A, GFX942, MOST_WORK_ITEMS, NUMBERS, bundle, code_object};
use super::{HIP, allocate};
use crate::backend::ledger;
use crate::{get, ok, status};

/// `dim3`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Sizes([u32; 3]);

pub fn words(address: usize, count: usize) -> Vec<u32> {
    read(address, 4 * count).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn function(name: &CStr) -> usize {
    let module = get!(usize: HIP.hipModuleLoadData(code_object().as_ptr()));
    get!(usize: HIP.hipModuleGetFunction(module, name.as_ptr()))
}

fn launch(function: usize, [x, y]: [u32; 2], work_items: u32, shared: u32, arguments: &[usize]) -> i32 {
    let each = Vec::from_iter(arguments.iter().map(std::ptr::from_ref));
    status!(HIP.hipModuleLaunchKernel(
        function,
        x,
        y,
        1u32,
        work_items,
        1u32,
        1u32,
        shared,
        0usize,
        each.as_ptr(),
        null::<u8>()
    ))
}

pub fn a_kernel_gets_its_own_and_the_hidden_arguments() {
    let (function, to) = (function(c"arguments"), allocate(64));
    assert_eq!(launch(function, [3, 2], 11, 128, &[to, 0x1107, 9 << 32 | 8]), 0);
    assert_eq!(words(to, 11)[2..], [7, 0, 8, 9, 3, 2, 11, 2, 128]);

    // The grid counts work-items here, and the arguments come in one buffer.
    let (buffer, bytes) = ([to, 5, 6], 24usize);
    let extra = [1, buffer.as_ptr() as usize, 2, &raw const bytes as usize, 3];
    let (before, after) = (get!(usize: HIP.hipEventCreate()), get!(usize: HIP.hipEventCreate()));
    ok!(HIP.hipExtModuleLaunchKernel(
        function,
        25u32,
        1u32,
        1u32,
        11u32,
        1u32,
        1u32,
        0usize,
        0usize,
        null::<u8>(),
        extra.as_ptr(),
        before,
        after,
        0u32
    ));
    assert_eq!(words(to, 11)[2..], [5, 0, 6, 0, 2, 1, 3 << 16 | 11, 1, 0]);
    assert!(get!(f32: HIP.hipEventElapsedTime(before, after)) >= 0.0);
}

pub fn a_kernel_reads_its_shape_from_its_packet() {
    let to = allocate(32);
    assert_eq!(launch(function(c"packet"), [3, 2], 8, 128, &[to]), 0);
    assert_eq!(words(to, 8), [2 << 16 | 2, 1 << 16 | 8, 1, 24, 2, 1, 16, FIXED_LDS_BYTES + 128]);
}

pub fn a_launch_must_fit_the_device_and_its_kernel() {
    const INVALID_CONFIGURATION: i32 = 9;
    const LAUNCH_FAILURE: i32 = 719;

    let (function, buffer) = (function(c"copy"), allocate(4096));
    let free_lds = (64 << 10) - FIXED_LDS_BYTES;
    let shapes = [
        (0, 1, 0, INVALID_CONFIGURATION),
        (1, 0, 0, INVALID_CONFIGURATION),
        (1, 1025, 0, INVALID_CONFIGURATION),
        (1 << 24, 256, 0, INVALID_CONFIGURATION),
        (1, MOST_WORK_ITEMS + 1, 0, LAUNCH_FAILURE),
        (1, 1, free_lds + 1, INVALID_VALUE),
        (1, MOST_WORK_ITEMS, free_lds, 0),
    ];
    for (workgroups, work_items, shared, expected) in shapes {
        let status = launch(function, [workgroups, 1], work_items, shared, &[buffer, buffer]);
        assert_eq!([status, status!(HIP.hipGetLastError())], [expected; 2], "{workgroups} of {work_items}");
    }
    ok!(HIP.hipDeviceSynchronize());
    assert_eq!(
        [0u32, 1, 8].map(|it| get!(u32: HIP.hipFuncGetAttribute(it, function))),
        [MOST_WORK_ITEMS, FIXED_LDS_BYTES, free_lds]
    );
    let resident = |shared: usize| get!(u32: HIP.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(function, 128i32, shared));
    assert_eq!([resident(0), resident(15 << 10)], [16, 4]);
}

pub fn a_kernel_that_leaves_its_buffer_stops_its_device() {
    const ILLEGAL_ADDRESS: i32 = 700;

    let (function, to, from) = (function(c"copy"), allocate(16), allocate(32));
    assert_eq!(launch(function, [1, 1], 5, 0, &[to, from]), 0);
    assert_eq!(status!(HIP.hipDeviceSynchronize()), ILLEGAL_ADDRESS);
    assert_eq!(launch(function, [1, 1], 4, 0, &[to, from]), ILLEGAL_ADDRESS);
    let fault = &ledger().snapshot().unwrap().kernel_faults[0].fault;
    assert_eq!((&*fault.kernel, fault.kind), ("copy", KernelFaultKind::InvalidWrite));
    assert!(fault.detail.contains("past the end of a device buffer of 16 B"), "{}", fault.detail);
}

pub fn a_kernel_reaches_host_memory_only_while_it_is_registered() {
    let (function, to, from) = (function(c"copy"), allocate(16), Box::new(NUMBERS));
    ok!(HIP.hipHostRegister(from.as_ptr(), 16usize, 0u32));
    assert_eq!(launch(function, [1, 1], 4, 0, &[to, from.as_ptr() as usize]), 0);
    assert_eq!(words(to, 4), NUMBERS);
    ok!(HIP.hipHostUnregister(from.as_ptr()));
    assert_eq!(launch(function, [1, 1], 4, 0, &[to, from.as_ptr() as usize]), 0);
    assert_ne!(status!(HIP.hipDeviceSynchronize()), 0);
    assert_eq!(ledger().snapshot().unwrap().kernel_faults[0].fault.kind, KernelFaultKind::InvalidRead);
}

/// That is how a kernel prints, and it is no fault of the kernel's.
pub fn the_buffer_for_calling_the_host_is_not_modelled() {
    let (copy, to) = (function(c"copy"), allocate(64));
    assert_eq!(launch(function(c"arguments"), [1, 1], 16, 0, &[to, 0, 0]), 0);
    let buffer = usize::from_le_bytes(read(to + 48, 8).try_into().unwrap());
    assert_eq!(launch(copy, [1, 1], 1, 0, &[to, buffer]), 0);
    assert_ne!(status!(HIP.hipDeviceSynchronize()), 0);
    assert_eq!(ledger().snapshot().unwrap().kernel_faults[0].fault.kind, KernelFaultKind::Unsupported);
}

/// Does what the code does that `hipcc` adds to a library, with the bundle in a mapped file.
pub fn a_library_registers_its_kernels_and_variables() {
    const INVALID_SYMBOL: i32 = 13;
    const INVALID_DEVICE_FUNCTION: i32 = 98;

    let (file, bytes) =
        (tempfile::NamedTempFile::new().unwrap(), bundle(&[(GFX942, b"other"), (GFX90A, &code_object())]));
    std::fs::write(&file, &bytes).unwrap();
    // SAFETY: the kernel chooses the address.
    let mapped =
        unsafe { libc::mmap(0 as _, bytes.len(), libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
    let wrapper = [1 << 32 | 0x4849_5046, mapped as usize, 0];
    // SAFETY: it has this type.
    let register: extern "C" fn(*const usize) -> usize =
        unsafe { std::mem::transmute(HIP.address("__hipRegisterFatBinary")) };
    let (handle, copy, numbers) = (register(wrapper.as_ptr()), 0x100_usize, 0x200_usize);
    let (mut managed, mut pointer) = ([5u32; 4], 0usize);
    status!(HIP.__hipRegisterFunction(handle, copy, c"copy".as_ptr(), c"copy".as_ptr()));
    status!(HIP.__hipRegisterVar(handle, numbers, c"numbers".as_ptr(), c"numbers".as_ptr()));
    status!(HIP.__hipRegisterManagedVar(
        handle,
        &raw mut pointer,
        &raw mut managed,
        c"managed".as_ptr(),
        16usize
    ));
    assert_eq!(pointer, &raw const managed as usize);

    ok!(HIP.hipMemcpyToSymbol(numbers, &99u32, 4usize, 12usize, 1u32));
    assert_eq!(status!(HIP.hipMemcpyToSymbol(numbers, &99u32, 4usize, 13usize, 1u32)), INVALID_VALUE);
    let from = get!(usize: HIP.hipGetSymbolAddress(numbers));
    ok!(HIP.hipMemset(from, 0i32, 4usize));
    let ([mut grid, mut workgroup], [mut shared, mut stream]) = ([Sizes::default(); 2], [9usize; 2]);
    ok!(HIP.__hipPushCallConfiguration(Sizes([1; 3]), Sizes([4, 1, 1]), 0usize, 0usize));
    ok!(HIP.__hipPopCallConfiguration(&raw mut grid, &raw mut workgroup, &raw mut shared, &raw mut stream));
    let each = [&raw const pointer, &raw const from];
    let launch = || status!(HIP.hipLaunchKernel(copy, grid, workgroup, each.as_ptr(), shared, stream));
    assert_eq!((launch(), words(pointer, 4)), (0, vec![0, 22, 33, 99]));

    // Each device has its own variables, and none of them counts as an allocation.
    ok!(HIP.hipSetDevice(1i32));
    assert_eq!(get!([u32; 4]: HIP.hipMemcpyFromSymbol(numbers, 16usize, 0usize, 2u32)), NUMBERS);
    let snapshot = ledger().snapshot().unwrap();
    assert_eq!(
        (snapshot.counters.allocations, snapshot.ran_kernels, snapshot.unsupported.len()),
        (0, true, 0)
    );

    status!(HIP.__hipUnregisterFatBinary(handle));
    assert_eq!(
        [launch(), status!(HIP.hipGetSymbolSize(&mut 0usize, numbers))],
        [INVALID_DEVICE_FUNCTION, INVALID_SYMBOL]
    );
}
