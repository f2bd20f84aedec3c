//! Unpacks a Debian package, with the toolchain's prefix in place of both `/` and `/usr`. No script of it is run.
//!
//! Its libraries go straight into `lib`, where the run paths and compiler wrappers of conda's packages find them.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{MtStreamBuilder, Stream};
use object::ReadCache;
use object::read::archive::ArchiveFile;
use rankle_toolchain::multiarch;

use super::glibc::lower_needs;
use crate::tar_entry::{links_outside, outside};

/// What no job needs. The `copyright` files in it are kept.
const DOCUMENTATION: [&str; 4] = ["share/doc", "share/info", "share/lintian", "share/man"];

/// Unpacks `package` into `prefix`, which must be a canonical path.
pub(crate) fn unpack(package: &Path, prefix: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(data(package)?).entries()? {
        let mut entry = entry?;
        let (name, kind) = (within_prefix(&entry.path()?)?, entry.header().entry_type());
        let is_documentation = DOCUMENTATION.iter().any(|folder| name.starts_with(folder));
        if kind.is_dir() || is_documentation && !(kind.is_file() && name.ends_with("copyright")) {
            continue;
        }
        let path = prefix.join(&name);
        // Each link is checked when it is made, so none on the way to `path` leads outside.
        fs::create_dir_all(prefix.join(name.parent().ok_or_else(|| outside(&name))?))?;
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        match entry.link_name()? {
            Some(target) if kind.is_hard_link() => {
                fs::hard_link(prefix.join(within_prefix(&target)?), &path)?
            }
            Some(target) if kind.is_symlink() => symlink(moved_target(&entry.path()?, &target)?, &path)?,
            _ => {
                entry.unpack(&path)?;
                lower_needs(&path)
                    .map_err(|error| io::Error::new(error.kind(), format!("{name:?}: {error}")))?;
            }
        }
        if links_outside(&path, prefix)? {
            return Err(outside(&name));
        }
    }
    Ok(())
}

/// Opens the tar file of the package's contents.
fn data(package: &Path) -> io::Result<Box<dyn Read>> {
    let reader = ReadCache::new(File::open(package)?);
    let members = ArchiveFile::parse(&reader).map_err(io::Error::other)?.members();
    let member = members.flatten().find(|member| member.name().starts_with(b"data.tar"));
    let member = member.ok_or_else(|| io::Error::other("it has no data.tar"))?;
    let (mut file, (start, length)) = (File::open(package)?, member.file_range());
    file.seek(SeekFrom::Start(start))?;
    let packed = BufReader::with_capacity(1 << 16, file.take(length));
    Ok(match member.name() {
        b"data.tar" => Box::new(packed),
        b"data.tar.gz" => Box::new(GzDecoder::new(packed)),
        b"data.tar.xz" => Box::new(XzDecoder::new_stream(packed, parallel_xz()?)),
        b"data.tar.zst" => Box::new(zstd::Decoder::with_buffer(packed)?),
        other => {
            return Err(io::Error::other(format!("{} has an unknown compression", other.escape_ascii())));
        }
    })
}

/// dpkg compresses a large package in blocks, which several cores can unpack.
fn parallel_xz() -> io::Result<Stream> {
    const MOST_MEMORY: u64 = 256 << 20;
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8) as u32);
    Ok(MtStreamBuilder::new()
        .threads(cores)
        .memlimit_threading(MOST_MEMORY)
        .memlimit_stop(u64::MAX)
        .decoder()?)
}

/// Where a path of the package lies, relative to the prefix.
fn within_prefix(path: &Path) -> io::Result<PathBuf> {
    let mut plain = PathBuf::new();
    for step in path.components() {
        match step {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir if !plain.pop() => return Err(outside(path)),
            _ => {}
        }
    }
    let plain = plain.strip_prefix("usr").unwrap_or(&plain);
    Ok(plain.strip_prefix(multiarch()).map_or_else(|_| plain.to_owned(), |rest| Path::new("lib").join(rest)))
}

/// The relative path that leads from `link` to `target`, once both are in the prefix.
fn moved_target(link: &Path, target: &Path) -> io::Result<PathBuf> {
    let folder = link.parent().unwrap_or(link);
    let (from, to) = (within_prefix(folder)?, within_prefix(&folder.join(target))?);
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    let path =
        PathBuf::from_iter(from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)));
    Ok(if path.as_os_str().is_empty() { ".".into() } else { path })
}
