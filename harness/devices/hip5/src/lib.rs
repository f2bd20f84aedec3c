//! A virtual `libamdhip64.so.5`: HIP 5.7.

use rankle_virtual_hip::{MemoryTypes, Release, pointer, version};

rankle_device_model::ffi::export! {
    version::<Hip5> as hipRuntimeGetVersion hipDriverGetVersion,
    pointer::attributes::<Hip5> as hipPointerGetAttributes,
    pointer::attribute::<Hip5> as hipPointerGetAttribute,
}

struct Hip5;

impl Release for Hip5 {
    const VERSION: i32 = 50_700_000;
    const MEMORY_TYPES: MemoryTypes = MemoryTypes { unregistered: None, host: 0, device: 1, managed: 4 };
}
