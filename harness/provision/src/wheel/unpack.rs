use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

/// Unpacks `wheel` as it is, except that the copies of a library become links again.
///
/// A wheel cannot hold links, and a process that opened `libucs.so` beside `libucs.so.0` would get two.
pub(crate) fn unpack(wheel: &Path, folder: &Path) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(BufReader::new(File::open(wheel)?))?;
    let mut members = Vec::new();
    for index in 0..zip.len() {
        let member = zip.by_index(index)?;
        let name = String::from_utf8_lossy(member.name_raw());
        let outside = || io::Error::other(format!("{name:?} leads outside the toolchain"));
        if !member.is_dir() {
            members.push((folder.join(member.enclosed_name().ok_or_else(outside)?), index));
        }
    }
    // The longest name of a library sorts first and becomes the file. The others become links.
    members.sort_by(|a, b| b.cmp(a));
    let mut libraries: HashMap<(PathBuf, u64, u32), PathBuf> = HashMap::new();
    for (path, index) in members {
        let mut member = zip.by_index(index)?;
        let (parent, name) = (path.parent().unwrap_or(folder), path.file_name().unwrap_or_default());
        fs::create_dir_all(parent)?;
        if let Some((stem, _)) = name.to_str().and_then(|name| name.split_once(".so")) {
            let key = (parent.join(stem), member.size(), member.crc32());
            if let Some(original) = libraries.get(&key) {
                symlink(original, &path)?;
                continue;
            }
            libraries.insert(key, name.into());
        }
        let is_program = member.unix_mode().is_some_and(|mode| mode & 0o111 != 0) || parent.ends_with("bin");
        let mode = if is_program { 0o755 } else { 0o644 };
        io::copy(&mut member, &mut File::options().write(true).create_new(true).mode(mode).open(&path)?)?;
    }
    Ok(())
}
