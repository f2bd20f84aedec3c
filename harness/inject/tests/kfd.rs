//! Reading the files of AMD's kernel driver, from a folder that is laid out like them.

// By path, because linking the library would put its hooks into this test.
#[path = "../src/device/kfd.rs"]
#[allow(dead_code, reason = "the real folder is not read")]
mod kfd;
#[path = "../src/device/users.rs"]
mod users;

use std::fs;

use rankle_protocol::device::DeviceSample;
use users::User;

fn driver_files() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("topology/nodes/0/gpu_id", "0\n"),
        ("topology/nodes/0/properties", "cpu_cores_count 64\nlocation_id 0\ndomain 0\n"),
        ("topology/nodes/1/gpu_id", "4101\n"),
        ("topology/nodes/1/properties", "simd_count 440\nlocation_id 49408\ndomain 0\n"),
        ("topology/nodes/2/gpu_id", "77\n"),
        ("topology/nodes/2/properties", "simd_count 440\nlocation_id 49408\ndomain 1\n"),
        ("proc/300/vram_4101", "2097152\n"),
        ("proc/300/vram_77", "0\n"),
        ("proc/301/vram_4101", "0\n"),
        ("proc/301/vram_77", "4096\n"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    folder
}

#[test]
fn each_gpu_has_its_own_figures() {
    let folder = driver_files();
    let figures = |address| {
        let mut users = kfd::users(folder.path(), address)?;
        users.sort();
        Some(Vec::from_iter(users.iter().map(|user| (user.pid, user.bytes))))
    };
    assert_eq!(figures("0000:c1:00.0"), Some(vec![(300, 2 << 20), (301, 0)]));
    assert_eq!(figures("0001:C1:00.0"), Some(vec![(300, 0), (301, 4096)]));
    for unknown in ["0000:c6:00.0", "0000:00:00.0", "c1:00", ""] {
        assert_eq!(figures(unknown), None, "{unknown}");
    }
}

#[test]
fn where_no_process_is_the_jobs_no_share_is_claimed() {
    let mut device = DeviceSample::default();
    users::add_shares(&mut device, &[User { pid: u32::MAX, bytes: 4096 }]);
    assert_eq!((device.own, device.foreign), (None, None));
}
