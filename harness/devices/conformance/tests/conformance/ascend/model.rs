//! How the virtual NPU follows its ledger, and what it chooses where the real one is not known.

use std::ffi::CStr;
use std::path::PathBuf;

use rankle_device_model::{CannInstallation, Config};

use super::hal::{back, reserve};
use super::{ACL, HAL, LARGE, allocate, start, try_write};
use crate::api::is_readable;
use crate::backend::{ledger, set_variable, use_devices};
use crate::{MIB, get, ok, pattern, status, this_program};

pub fn visible_devices_are_renumbered() {
    let ledger = use_devices(Config { devices: 16, ..Config::default() });
    set_variable("ASCEND_RT_VISIBLE_DEVICES", "8,9,16,10");
    start();
    assert_eq!(get!(u32: ACL.aclrtGetDeviceCount()), 2);
    allocate(LARGE);
    back(reserve(LARGE), LARGE);
    assert_eq!([0, 8].map(|device| ledger.used(device).unwrap()), [0, 2 * LARGE as u64]);
}

pub fn only_mapped_addresses_can_be_copied() {
    const DRIVER_ERROR: i32 = 507899;

    start();
    let (range, data) = (reserve(4 * MIB), pattern(2));
    back(range + 2 * MIB, 2 * MIB);
    let ends = [0, 2 * MIB - 1, 2 * MIB, 4 * MIB - 2, 4 * MIB - 1];
    assert_eq!(
        ends.map(|offset| try_write(range + offset, &data)),
        [DRIVER_ERROR, DRIVER_ERROR, 0, 0, DRIVER_ERROR]
    );
    assert!(!is_readable(range + 2 * MIB));
}

pub fn memory_that_is_never_unmapped_is_lost() {
    start();
    let range = reserve(2 * LARGE);
    ok!(HAL.halMemRelease(back(range + LARGE, LARGE)));
    ok!(HAL.halMemAddressFree(range));
    assert_eq!(ledger().used(0).unwrap(), LARGE as u64);
    assert_eq!(get!(usize: HAL.halMemAddressReserve(2 * LARGE, 0usize, range, 0u64)), range);
    back(range + LARGE, LARGE);
    ok!(ACL.aclrtResetDevice(0i32));
    assert_eq!(ledger().used(0).unwrap(), 0);
}

pub fn a_launch_is_refused_and_named() {
    start();
    assert_eq!((status!(ACL.aclrtLaunchKernelWithConfig()), status!(HAL.halSqTaskSend())), (207000, 0xfffe));
    let unsupported = ledger().snapshot().unwrap().unsupported;
    assert_eq!(Vec::from_iter(unsupported), ["aclrtLaunchKernelWithConfig", "halSqTaskSend"]);
}

pub fn usage_is_counted_by_module() {
    #[derive(Default)]
    #[repr(C)]
    struct Usage([u8; 32], usize, usize, [usize; 8]);

    start();
    ok!(ACL.aclrtFree(allocate(LARGE)));
    allocate(512);
    back(reserve(4 * MIB), 4 * MIB);
    let (mut rows, mut filled) = (<[Usage; 4]>::default(), 0usize);
    ok!(ACL.aclrtGetMemUsageInfo(0i32, &raw mut rows, 4usize, &raw mut filled));
    let rows = rows[..filled].iter().map(|row| (CStr::from_bytes_until_nul(&row.0).unwrap(), row.1, row.2));
    assert_eq!(Vec::from_iter(rows), [(c"APP", 512, LARGE + 512), (c"ASCENDCL", 4 * MIB, 4 * MIB)]);
}

pub fn a_preload_shows_the_installation() {
    let libraries = PathBuf::from(std::env::var_os("LD_LIBRARY_PATH").unwrap());
    let installation = CannInstallation::create(&ledger(), &libraries).unwrap();
    let mut command = this_program("ascend::model::reader_of_the_installation");
    assert!(command.env("LD_PRELOAD", installation.preload()).status().unwrap().success());
}

/// Goes the way that MemFabric does. `canonicalize` is `realpath`, here with no buffer.
pub fn reader_of_the_installation() {
    let value = |path: PathBuf, key: &str| {
        let text = std::fs::read_to_string(path.canonicalize().unwrap()).unwrap();
        text.lines().find_map(|line| line.strip_prefix(key)).unwrap().to_owned()
    };
    let home = PathBuf::from(value("/etc/ascend_install.info".into(), "Driver_Install_Path_Param="));
    assert!(value(home.join("driver/version.info"), "Innerversion=").starts_with("V100R001C23"));
    assert!(home.join("lib64/libascendcl.so").is_file());
    assert_eq!(std::fs::canonicalize("/etc/no such file").unwrap_err().kind(), std::io::ErrorKind::NotFound);
}
