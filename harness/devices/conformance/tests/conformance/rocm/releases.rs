//! The three releases of the virtual HIP.

use rankle_device_conformance::rocm::releases::{
    check_memory_types, check_properties, check_versions, major,
};

use super::HIP;
use crate::api::Api;

static HIP_5: Api = Api::new("libamdhip64.so.5");
static HIP_6: Api = Api::new("libamdhip64.so.6");

pub fn hip_5_is_the_older_interface() {
    assert_eq!(major(&HIP_5), 5);
    check_versions(&HIP_5);
    check_memory_types(&HIP_5);
    check_properties(&HIP_5);
}

pub fn hip_6_is_the_newer_interface() {
    assert_eq!(major(&HIP_6), 6);
    check_versions(&HIP_6);
    check_memory_types(&HIP_6);
    check_properties(&HIP_6);
}

/// The common checks run on it, and go by its version.
pub fn hip_7_has_the_symbols_of_later_releases() {
    assert_eq!(major(&HIP), 7);
    assert!(HIP.has(c"hipGetProcAddress", c"hip_6.1") && HIP.has(c"hipLibraryLoadData", c"hip_7.2"));
}

/// Without that, UCX takes device memory for the host's and no IPC case shows anything.
pub fn hip_imports_the_allocator_of_hsa() {
    use object::{NameOrOrdinal, Object};

    for built in [5, 6, 7].map(|major| format!("librankle_virtual_hip{major}.so")) {
        let bytes = std::fs::read(std::env::current_exe().unwrap().with_file_name(&built)).unwrap();
        let file = object::File::parse(&bytes[..]).unwrap();
        for name in ["hsa_amd_memory_pool_allocate", "hsa_amd_memory_pool_free"] {
            let import = file
                .imports()
                .unwrap()
                .flatten()
                .find(|it| it.name() == NameOrOrdinal::Name(name.as_bytes()));
            assert_eq!(
                import.map(|it| it.library()),
                Some(&b"libhsa-runtime64.so.1"[..]),
                "{name} in {built}"
            );
        }
    }
}
