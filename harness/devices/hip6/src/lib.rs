//! A virtual `libamdhip64.so.6`: HIP 6.1.

use rankle_virtual_hip::status::{Status, refuse};
use rankle_virtual_hip::{MemoryTypes, Release, pointer, properties, version};

rankle_device_model::ffi::export! {
    version::<Hip6> as hipRuntimeGetVersion hipDriverGetVersion,
    pointer::attributes::<Hip6> as hipPointerGetAttributes,
    pointer::attribute::<Hip6> as hipPointerGetAttribute,
    properties::first_layout as hipGetDevicePropertiesR0000,
    properties::second_layout as hipGetDevicePropertiesR0600,
}

rankle_device_model::ffi::unsupported!(refuse => Status: hipChooseDeviceR0000 hipChooseDeviceR0600);

struct Hip6;

impl Release for Hip6 {
    const VERSION: i32 = 60_100_000;
    const MEMORY_TYPES: MemoryTypes = MemoryTypes { unregistered: Some(0), host: 1, device: 2, managed: 3 };
}
