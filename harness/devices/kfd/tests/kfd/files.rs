//! Finding the device files.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use crate::driver::{ioctl, snapshot, with_driver};

#[test]
fn the_nodes_are_character_devices() {
    with_driver(|kfd| {
        assert!(fs::metadata("/dev/kfd").unwrap().file_type().is_char_device());
        assert_eq!(kfd.render.try_clone().unwrap().metadata().unwrap().rdev(), libc::makedev(226, 128));
        let mut names = Vec::from_iter(fs::read_dir("/dev/dri").unwrap().map(|it| it.unwrap().file_name()));
        names.sort();
        assert_eq!(names, ["card0", "card1", "renderD128", "renderD129"]);
        assert!(!fs::exists("/dev/dri/renderD130").unwrap());
    });
}

#[test]
fn other_files_are_left_alone() {
    with_driver(|kfd| {
        let file = tempfile::tempfile().unwrap();
        assert!(file.metadata().unwrap().is_file());
        assert_eq!(ioctl(&file, b'K', 0x01, [0]), Err(libc::ENOTTY));
        assert_eq!(kfd.ioctl(0x01, [0]), Ok([15 << 32 | 1]));
    });
}

#[test]
fn an_ioctl_that_is_not_modelled_is_refused_and_named() {
    with_driver(|kfd| {
        assert_eq!(kfd.ioctl(0x26, [0; 4]), Err(libc::EINVAL));
        assert_eq!(ioctl(&kfd.render, b'd', 0x44, [0; 3]), Err(libc::EINVAL));
        assert_eq!(Vec::from_iter(snapshot().unsupported), ["AMDKFD_IOC_DBG_TRAP", "ioctl 0x44 of /dev/dri"]);
    });
}
