//! The binary interface: symbol versions, layouts, and what changed with HIP 6.

use std::ffi::CStr;

use super::calls::{HIP, HSA, INVALID_VALUE};
use crate::api::Api;
use crate::{MIB, get, ok, status};

pub fn major(hip: &Api) -> i32 {
    get!(i32: hip.hipRuntimeGetVersion()) / 10_000_000
}

pub fn check_versions(hip: &Api) {
    let symbols = [
        (hip, c"hipMalloc", c"hip_4.2"),
        (hip, c"__hipRegisterFatBinary", c"hip_4.2"),
        (hip, c"hipGraphLaunch", c"hip_4.3"),
        (hip, c"hipPointerGetAttribute", c"hip_5.0"),
        (hip, c"hipMallocAsync", c"hip_5.1"),
        (&HSA, c"hsa_amd_ipc_memory_attach", c"ROCR_1"),
    ];
    for (library, name, version) in symbols {
        assert!(library.has(name, version), "{name:?} {version:?}");
        // A symbol without a version would match any version.
        assert!(!library.has(name, c"hip_4.5"), "{name:?}");
    }
    assert_eq!(hip.has(c"hipGetDevicePropertiesR0600", c"hip_6.0"), major(hip) >= 6);
}

/// `hipPointerAttribute_t`, and what follows it.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    memory_type: u32,
    device: i32,
    on_device: usize,
    on_host: usize,
    is_managed: i32,
    flags: u32,
    past: u64,
}

pub fn check_memory_types(hip: &Api) {
    let [host, device] = if major(hip) >= 6 { [1, 2] } else { [0, 1] };
    let buffer = get!(usize: hip.hipMalloc(MIB));
    let found = get!(Attributes: hip.hipPointerGetAttributes(buffer + 8));
    assert_eq!((found.memory_type, found.device, found.on_device, found.past), (device, 0, buffer + 8, 0));

    let pinned = get!(usize: hip.hipHostMalloc(MIB, 0u32));
    let found = get!(Attributes: hip.hipPointerGetAttributes(pinned));
    assert_eq!((found.memory_type, found.on_host, found.is_managed), (host, pinned, 0));
    let managed = get!(usize: hip.hipMallocManaged(MIB, 1u32));
    assert_eq!(get!(Attributes: hip.hipPointerGetAttributes(managed)).is_managed, 1);

    let (mut found, plain) = (Attributes { memory_type: 99, ..Attributes::default() }, 0u8);
    let status = status!(hip.hipPointerGetAttributes(&raw mut found, &raw const plain));
    if major(hip) >= 6 {
        assert_eq!((status, found.memory_type), (0, 0));
    } else {
        assert_eq!(status, INVALID_VALUE);
    }
}

/// The size of a `hipDeviceProp_t`, and the offsets of `totalGlobalMem`, `pciBusID` and `gcnArchName`.
type Layout = [usize; 4];

fn check_layout(hip: &Api, [size, memory, bus, architecture]: Layout, get: impl FnOnce(*mut u8)) {
    const UNTOUCHED: u8 = 0xA5;

    let mut bytes = [UNTOUCHED; 2048];
    get(bytes.as_mut_ptr());
    assert!(bytes[size..].iter().all(|byte| *byte == UNTOUCHED));
    assert_eq!(bytes[memory..][..8], get!(u64: hip.hipDeviceTotalMem(0i32)).to_ne_bytes());
    assert!(bytes[architecture..].starts_with(b"gfx"));
    let address = get!([u8; 32]: hip.hipDeviceGetPCIBusId(32i32, 0i32));
    let address = CStr::from_bytes_until_nul(&address).unwrap().to_str().unwrap();
    assert_eq!(bytes[bus..][..4], u32::from_str_radix(&address[5..7], 16).unwrap().to_ne_bytes());
}

pub fn check_properties(hip: &Api) {
    check_layout(hip, [792, 256, 368, 396], |place| ok!(hip.hipGetDeviceProperties(place, 0i32)));
    if major(hip) >= 6 {
        check_layout(hip, [1472, 288, 584, 1160], |place| ok!(hip.hipGetDevicePropertiesR0600(place, 0i32)));
    }
}

pub fn symbols_have_amds_versions() {
    check_versions(&HIP);
}

pub fn memory_types_are_those_of_the_release() {
    check_memory_types(&HIP);
}

pub fn properties_have_the_layouts_of_the_release() {
    check_properties(&HIP);
}
