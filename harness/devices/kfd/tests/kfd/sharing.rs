//! What keeps a buffer that is shared, in both modes of IPC.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use rankle_device_model::{Config, KernelDriver, RANK_VARIABLE};

use crate::driver::*;

/// A forked rank 1, which keeps what it has imported until it is killed.
struct Peer(libc::pid_t);

impl Peer {
    fn start(import: impl FnOnce(&Kfd)) -> Self {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        // SAFETY: the child has one thread, and never returns. The other threads are asleep, and hold no locks of libc.
        unsafe {
            let pid = libc::fork();
            if pid == 0 {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                std::env::set_var(RANK_VARIABLE, "1");
                let kfd = Kfd::open();
                if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| import(&kfd))).is_ok() {
                    writer.write_all(&[0]).unwrap();
                    libc::pause();
                }
                libc::_exit(1);
            }
            drop(writer);
            reader.read_exact(&mut [0]).expect("the peer succeeds");
            Self(pid)
        }
    }

    fn kill(self) {
        // SAFETY: the process is our child.
        unsafe {
            libc::kill(self.0, libc::SIGKILL);
            libc::waitpid(self.0, std::ptr::null_mut(), 0);
        }
    }
}

pub fn export_dmabuf(kfd: &Kfd, buffer: Buffer) -> Result<File, i32> {
    let descriptor = kfd.ioctl(0x24, [buffer.handle, libc::O_CLOEXEC as u64])?[1] >> 32;
    // SAFETY: the descriptor is new.
    Ok(unsafe { File::from_raw_fd(descriptor as i32) })
}

pub fn import_dmabuf(kfd: &Kfd, dmabuf: &File, bytes: u64) -> Buffer {
    let address = mmap(0, bytes, None);
    let [_, handle, _] = kfd.ioctl(0x1d, [address, 0, pair(gpu_id(0), dmabuf.as_raw_fd() as u32)]).unwrap();
    Buffer { handle, address, bytes, mmap_offset: 0 }
}

fn import_gem(render: &File, dmabuf: &File) -> u64 {
    ioctl(render, b'd', 0x2e, [0, dmabuf.as_raw_fd() as u64]).unwrap()[0]
}

fn export_legacy(kfd: &Kfd, buffer: Buffer) -> Result<[u64; 2], i32> {
    kfd.ioctl(0x81, [buffer.handle, 0, 0, pair(gpu_id(0), 0)]).map(|words| [words[1], words[2]])
}

fn import_legacy(kfd: &Kfd, [first, second]: [u64; 2], bytes: u64) -> Result<Buffer, i32> {
    let address = mmap(0, bytes, None);
    let [handle, _, mmap_offset, ..] = kfd.ioctl(0x80, [0, address, 0, first, second, pair(gpu_id(0), 0)])?;
    Ok(Buffer { handle, address, bytes, mmap_offset })
}

/// The owner of a buffer that has been freed, and its holders.
type Holding = (Option<u32>, Vec<u32>);

/// The buffers that are held, and the counts of exports and attaches.
fn held() -> (Vec<Holding>, [u64; 2]) {
    let snapshot = snapshot();
    let held = snapshot.held.into_iter().map(|it| (it.owner, it.holders)).collect();
    (held, [snapshot.counters.ipc_exports, snapshot.counters.ipc_attaches])
}

#[test]
fn a_dmabuf_keeps_its_buffer_until_its_last_descriptor_is_closed() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(4 * MIB, VRAM).unwrap();
        let mut copy = export_dmabuf(kfd, buffer).unwrap().try_clone().unwrap();
        kfd.free(buffer).unwrap();
        assert_eq!([used(), copy.seek(SeekFrom::End(0)).unwrap()], [4 * MIB; 2]);
        let description = kfd.ioctl(0x1c, [0, 0, 0, pair(0, copy.as_raw_fd() as u32)]).unwrap();
        assert_eq!([description[0], description[2] >> 32], [4 * MIB, gpu_id(0).into()]);
        drop(copy);
        assert_eq!(used(), 0);
    });
}

/// This is what ROCr 7 does with each buffer that it exports: https://github.com/ROCm/hip/issues/3886
#[test]
fn an_exporter_that_imports_its_own_buffer_holds_it() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(4 * MIB, VRAM).unwrap();
        let [handle, again] = [(); 2].map(|()| import_gem(&kfd.render, &export_dmabuf(kfd, buffer).unwrap()));
        kfd.free(buffer).unwrap();
        assert_eq!(handle, again);
        assert_eq!(held(), (vec![(Some(0), vec![0])], [2, 0]));
        ioctl(&kfd.render, b'd', 0x09, [handle]).unwrap();
        assert_eq!(used(), 0);
    });
}

#[test]
fn gem_handles_end_with_the_last_descriptor_of_their_file() {
    with_driver(|kfd| {
        let (buffer, render) = (kfd.allocate(2 * MIB, VRAM).unwrap(), open("/dev/dri/renderD129"));
        import_gem(&render, &export_dmabuf(kfd, buffer).unwrap());
        kfd.free(buffer).unwrap();
        let copy = render.try_clone().unwrap();
        drop(render);
        assert_eq!(used(), 2 * MIB);
        drop(copy);
        assert_eq!(used(), 0);
    });
}

#[test]
fn a_killed_importer_of_a_dmabuf_lets_go() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(2 * MIB, VRAM).unwrap();
        let dmabuf = export_dmabuf(kfd, buffer).unwrap();
        let peer = Peer::start(move |kfd| {
            import_dmabuf(kfd, &dmabuf, 2 * MIB);
        });
        kfd.free(buffer).unwrap();
        assert_eq!(held(), (vec![(Some(0), vec![1])], [1, 1]));
        peer.kill();
        assert_eq!(used(), 0);
    });
}

#[test]
fn a_legacy_handle_works_for_as_long_as_an_importer_keeps_its_buffer() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(2 * MIB, VRAM).unwrap();
        let handle = export_legacy(kfd, buffer).unwrap();
        let peer = Peer::start(|kfd| {
            let imported = import_legacy(kfd, handle, 2 * MIB).unwrap();
            kfd.map_to_cpu(imported);
            store(imported.address + MIB, 7_u32);
        });
        kfd.free(buffer).unwrap();
        assert_eq!(held(), (vec![(Some(0), vec![1])], [1, 1]));

        let again = import_legacy(kfd, handle, 2 * MIB).unwrap();
        kfd.map_to_cpu(again);
        assert_eq!(load::<u32>(again.address + MIB), 7);
        munmap(again.address, again.bytes);
        kfd.free(again).unwrap();
        peer.kill();
        assert_eq!(used(), 0);
        assert_eq!(import_legacy(kfd, handle, 2 * MIB).unwrap_err(), libc::EINVAL);
    });
}

#[test]
fn a_legacy_handle_ends_with_its_exporters_free_even_if_the_buffer_lives_on() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(2 * MIB, VRAM).unwrap();
        let (handle, dmabuf) = (export_legacy(kfd, buffer).unwrap(), export_dmabuf(kfd, buffer).unwrap());
        let imported = import_dmabuf(kfd, &dmabuf, 2 * MIB);
        kfd.map_to_cpu(buffer);
        kfd.free(buffer).unwrap();
        assert_eq!(import_legacy(kfd, handle, 2 * MIB).unwrap_err(), libc::EINVAL);

        let new_handle = export_legacy(kfd, imported).unwrap();
        assert_ne!(new_handle, handle);
        import_legacy(kfd, new_handle, 2 * MIB).unwrap();
    });
}

#[test]
fn a_legacy_handle_outlives_its_exporter_only_if_it_was_imported() {
    with_driver(|kfd| {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        let peer = Peer::start(|kfd| {
            for _ in 0..2 {
                let handle = export_legacy(kfd, kfd.allocate(2 * MIB, VRAM).unwrap()).unwrap();
                writer.write_all(handle.map(u64::to_le_bytes).as_flattened()).unwrap();
            }
        });
        let mut words = [[0; 8]; 4];
        reader.read_exact(words.as_flattened_mut()).unwrap();
        let [imported, unused] = [0, 2].map(|at| [words[at], words[at + 1]].map(u64::from_le_bytes));
        import_legacy(kfd, imported, 2 * MIB).unwrap();
        peer.kill();
        assert_eq!(used(), 2 * MIB);
        import_legacy(kfd, imported, 2 * MIB).unwrap();
        assert_eq!(import_legacy(kfd, unused, 2 * MIB).unwrap_err(), libc::EINVAL);
    });
}

#[test]
fn exporting_again_gives_the_same_legacy_handle_with_its_first_flags() {
    with_driver(|kfd| {
        let buffer = kfd.allocate(2 * MIB, VRAM).unwrap();
        let [_, first, second, _] = kfd.ioctl(0x81, [buffer.handle, 0, 0, pair(gpu_id(0), 5)]).unwrap();
        let handle = [first, second];
        assert_eq!(export_legacy(kfd, buffer), Ok(handle));
        assert_eq!(snapshot().ranks[0].imported, 0);
        assert_eq!(export_legacy(kfd, import_legacy(kfd, handle, 2 * MIB).unwrap()), Ok(handle));
        let import = kfd.ioctl(0x80, [0, 0, 0, first, second, pair(gpu_id(1), 0)]).unwrap();
        assert_eq!([import[0] >> 32, import[5] >> 32], [gpu_id(1).into(), 5]);
        assert_eq!(kfd.ioctl(0x81, [buffer.handle, 0, 0, 0]), Err(libc::EINVAL), "there is no such GPU");
    });
}

#[test]
fn a_forked_child_cannot_use_its_parents_descriptor() {
    with_driver(|parents| {
        let buffer = parents.allocate(2 * MIB, VRAM).unwrap();
        let peer = Peer::start(|own| {
            assert_eq!([parents.free(buffer), own.free(buffer)], [Err(libc::EBADF), Err(libc::EINVAL)]);
        });
        parents.free(buffer).unwrap();
        assert_eq!(used(), 0);
        peer.kill();
    });
}

#[test]
fn kfd_acquires_one_file_for_a_gpu_and_keeps_its_gem_handles() {
    with_driver(|kfd| {
        let (buffer, render) = (kfd.allocate(2 * MIB, VRAM).unwrap(), open("/dev/dri/renderD128"));
        let acquire = |file: &File| kfd.ioctl(0x15, [pair(file.as_raw_fd() as u32, gpu_id(0))]).map(drop);
        let results = [&render, &render.try_clone().unwrap(), &kfd.render].map(acquire);
        assert_eq!(results, [Ok(()), Ok(()), Err(libc::EBUSY)]);
        import_gem(&render, &export_dmabuf(kfd, buffer).unwrap());
        kfd.free(buffer).unwrap();
        drop(render);
        assert_eq!(used(), 2 * MIB);
    });
}

#[test]
fn mappings_through_drm_never_overlap_and_end_one_by_one() {
    const MAP: u32 = 1;
    const UNMAP: u32 = 2;
    with_driver(|kfd| {
        let buffer = kfd.allocate(4 * MIB, VRAM).unwrap();
        let handle = import_gem(&kfd.render, &export_dmabuf(kfd, buffer).unwrap());
        let change = |operation, offset| {
            let request = [handle, pair(operation, 0), buffer.address + offset, offset, 2 * MIB];
            ioctl(&kfd.render, b'd', 0x48, request).map(drop)
        };
        let mapped = [0, 2 * MIB, 0].map(|offset| change(MAP, offset));
        assert_eq!(mapped, [Ok(()), Ok(()), Err(libc::EINVAL)]);
        let unmapped = [MIB, 0, 2 * MIB].map(|offset| change(UNMAP, offset));
        assert_eq!(unmapped, [Err(libc::ENOENT), Ok(()), Ok(())]);
    });
}

#[test]
fn bad_descriptors_and_flags_of_dmabufs_have_linuxs_errors() {
    with_driver(|kfd| {
        for (descriptor, error) in [(u32::MAX, libc::EBADF), (kfd.render.as_raw_fd() as u32, libc::EINVAL)] {
            assert_eq!(kfd.ioctl(0x1c, [0, 0, 0, pair(0, descriptor)]), Err(error));
            assert_eq!(kfd.ioctl(0x1d, [0, 0, pair(gpu_id(0), descriptor)]), Err(error));
            assert_eq!(ioctl(&kfd.render, b'd', 0x2e, [0, descriptor.into()]), Err(error));
        }
        let handle = import_gem(&kfd.render, &export_dmabuf(kfd, kfd.allocate(MIB, VRAM).unwrap()).unwrap());
        let export = ioctl(&kfd.render, b'd', 0x2d, [pair(handle as u32, libc::O_APPEND as u32), 0]);
        assert_eq!(export, Err(libc::EINVAL));
    });
}

#[test]
fn linux_has_only_dmabufs() {
    with_devices(Config { kernel_driver: KernelDriver::Linux, ..Config::default() }, |kfd| {
        let buffer = kfd.allocate(2 * MIB, VRAM).unwrap();
        assert_eq!(export_legacy(kfd, buffer), Err(libc::EINVAL));
        export_dmabuf(kfd, buffer).unwrap();
        assert!(snapshot().unsupported.is_empty());
    });
}

#[test]
fn the_programs_own_memory_cannot_be_exported() {
    with_driver(|kfd| assert_eq!(export_dmabuf(kfd, kfd.usable(MIB, USERPTR)).unwrap_err(), libc::EPERM));
}
