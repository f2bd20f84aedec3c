//! The file system that a confined job sees.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use rankle_protocol::confinement::{Confinement, HOST_NAME, USER_NAME};
use rankle_protocol::units::Bytes;
use rustix::fs::StatVfsMountFlags;
use rustix::io::Errno;
use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind_recursive, mount_remount, unmount};

use crate::sandbox;

/// Where the host's root is mounted while the new one is being filled.
const OLD_ROOT: &str = "/.machine";
/// Folders that start empty and writable, and are discarded with the job.
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/var/log"];
/// Mounts that expose nothing of the host. `/proc/sys/net` shows the reader's own network namespace.
const OWN_MOUNTS: [&str; 4] = ["/dev/shm", "/dev/pts", "/proc", "/proc/sys/net"];
/// Folders that are hidden, because root could read kernel traces there without any capability.
const KERNEL_INTERNALS: [&str; 2] = ["/sys/kernel/debug", "/sys/kernel/tracing"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// Replaces the root file system. The caller must have its own mount namespace, and be PID 1 of a PID namespace.
pub fn build(confinement: &Confinement, shm_size: Option<Bytes>) -> Result<()> {
    let mut links = BTreeMap::from(DEVICE_LINKS.map(|(link, target)| (link.into(), target.into())));
    // Sorted, so that a folder is mounted before what is in it.
    let mut exposed = BTreeMap::new();
    for (paths, is_writable) in [(&confinement.readable, false), (&confinement.writable, true)] {
        exposed.extend(paths.iter().filter(|it| it.exists()).map(|it| (follow(it, &mut links), is_writable)));
    }

    // Build the new root on `/tmp`. `pivot_root` moves it away again, so the host's `/tmp` can still be mounted.
    sandbox::make_private("/tmp".as_ref())?;
    fs::create_dir(format!("/tmp{OLD_ROOT}"))?;
    rustix::process::pivot_root("/tmp", format!("/tmp{OLD_ROOT}"))?;
    std::env::set_current_dir("/")?;

    mount_own_folders(shm_size)?;
    for path in exposed.keys() {
        bind_from_host(path).with_context(|| format!("cannot mount {path:?} in it"))?;
    }
    for (link, target) in links.iter().filter(|(link, _)| link.symlink_metadata().is_err()) {
        fs::create_dir_all(link.parent().unwrap_or(link)).and_then(|()| symlink(target, link))?;
    }
    let mut internals = KERNEL_INTERNALS.iter().map(Path::new).filter(|folder| folder.is_dir());
    internals.try_for_each(sandbox::make_private)?;
    write_names(confinement)?;
    unmount(OLD_ROOT, UnmountFlags::DETACH)?;
    fs::remove_dir(OLD_ROOT)?;

    let is_own = |place: &Path| TEMPORARY.iter().chain(&OWN_MOUNTS).any(|own| place == Path::new(own));
    for place in mount_points()?.iter().filter(|it| !is_own(it) && exposed.get(*it) != Some(&true)) {
        make_read_only(place).with_context(|| format!("cannot make {place:?} read-only"))?;
    }
    Ok(())
}

/// Resolves the existing `path`, and adds each symbolic link on the way to `links`, to be recreated in the new root.
fn follow(path: &Path, links: &mut BTreeMap<PathBuf, PathBuf>) -> PathBuf {
    let mut place = PathBuf::from("/");
    for part in path.components() {
        match (part, place.join(part).read_link()) {
            (Component::ParentDir, _) => drop(place.pop()),
            (Component::Normal(_), Ok(target)) => {
                links.insert(place.join(part), target.clone());
                place = follow(&place.join(target), links);
            }
            _ => place.push(part),
        }
    }
    place
}

fn mount_own_folders(shm_size: Option<Bytes>) -> Result<()> {
    TEMPORARY.iter().chain(&OWN_MOUNTS[..3]).try_for_each(fs::create_dir_all)?;
    TEMPORARY.iter().try_for_each(|folder| sandbox::make_private(folder.as_ref()))?;
    sandbox::mount_shared_memory(shm_size)?;
    // Open MPI gives each rank a terminal.
    mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666")?;
    sandbox::mount_proc()?;
    // Root could write kernel settings there without any capability, so each entry gets a mount that is later made
    // read-only.
    for entry in fs::read_dir("/proc")?.collect::<io::Result<Vec<_>>>()? {
        if !entry.file_type()?.is_symlink() && entry.file_name() != "1" {
            mount_bind_recursive(entry.path(), entry.path())?;
        }
    }
    Ok(mount_bind_recursive("/proc/sys/net", "/proc/sys/net")?)
}

fn bind_from_host(path: &Path) -> io::Result<()> {
    let original = Path::new(OLD_ROOT).join(path.strip_prefix("/").unwrap_or(path));
    if original.is_dir() {
        fs::create_dir_all(path)?;
    } else if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        File::create_new(path)?;
    }
    Ok(mount_bind_recursive(original, path)?)
}

/// Writes minimal user and host databases, since launchers look both up and must not see the host's own.
fn write_names(confinement: &Confinement) -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let home = confinement.env.get("HOME").filter(|home| !home.contains([':', '\n'])).map_or("/tmp", |it| it);
    let files = [
        ("/etc/passwd", format!("{USER_NAME}:x:{user}:{group}::{home}:/bin/sh\n")),
        ("/etc/group", format!("{USER_NAME}:x:{group}:\n")),
        ("/etc/hosts", format!("127.0.0.1 {HOST_NAME}\n::1 {HOST_NAME}\n")),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n".into()),
    ];
    fs::create_dir_all("/etc")?;
    // A file that exists already is the host's, which the user chose to expose.
    files
        .iter()
        .filter(|(path, _)| !Path::new(path).exists())
        .try_for_each(|(path, text)| fs::write(path, text))
}

/// `procfs::mounts` leaves a space escaped, so a mount with one in its name would stay writable.
fn mount_points() -> io::Result<Vec<PathBuf>> {
    const ESCAPES: [(&str, &str); 4] = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let unescape =
        |place: &str| ESCAPES.iter().fold(place.to_owned(), |it, (code, plain)| it.replace(code, plain));
    let table = fs::read_to_string("/proc/self/mounts")?;
    Ok(table.lines().filter_map(|line| line.split(' ').nth(1)).map(|place| unescape(place).into()).collect())
}

/// Remounts `place` read-only. Devices on it stay usable; only their nodes cannot be changed.
fn make_read_only(place: &Path) -> rustix::io::Result<()> {
    let present = match rustix::fs::statvfs(place) {
        // A mount that we cannot reach is out of the job's reach too.
        Err(Errno::NOENT | Errno::ACCESS) => return Ok(()),
        status => status?.f_flag,
    };
    // In a user namespace, a remount may not clear these flags.
    let kept =
        [(StatVfsMountFlags::NODEV, MountFlags::NODEV), (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC)];
    let kept = kept.into_iter().filter(|(flag, _)| present.contains(*flag)).map(|(_, flag)| flag);
    mount_remount(
        place,
        MountFlags::from_iter(kept) | MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID,
        "",
    )
}
