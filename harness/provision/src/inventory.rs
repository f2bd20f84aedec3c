//! The list of an installation's files, by which damage is found later.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use flate2::CrcReader;
use rankle_toolchain::packaged::share;
use serde::{Deserialize, Serialize};

const FILE: &str = "rankle-files.json";
const SCHEMA: u32 = 1;

/// How closely to look.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    Sizes,
    Contents,
}

#[derive(Serialize, Deserialize)]
struct Inventory {
    schema: u32,
    files: BTreeMap<PathBuf, Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry {
    File { bytes: u64, crc: u32 },
    Link(PathBuf),
}

/// Lists what is under `prefix`, and makes all of it readable by everyone.
pub(crate) fn take(prefix: &Path) -> io::Result<()> {
    let mut files = BTreeMap::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(prefix.join(&folder))? {
            let entry = entry?;
            let (path, relative, metadata) =
                (entry.path(), folder.join(entry.file_name()), entry.metadata()?);
            if metadata.is_symlink() {
                files.insert(relative, Entry::Link(fs::read_link(path)?));
                continue;
            }
            share(&path)?;
            if metadata.is_dir() {
                folders.push(relative);
            } else {
                files.insert(relative, Entry::File { bytes: metadata.len(), crc: crc(&path)? });
            }
        }
    }
    fs::write(prefix.join(FILE), serde_json::to_vec(&Inventory { schema: SCHEMA, files })?)?;
    share(&prefix.join(FILE))
}

/// The first thing under `prefix` that is not as it was installed.
pub(crate) fn damage(prefix: &Path, depth: Depth) -> Option<String> {
    let stored = fs::read(prefix.join(FILE)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    let Some(Inventory { schema: SCHEMA, files }) = stored else {
        return Some(format!("{FILE} is missing or changed"));
    };
    let is_intact = |path: &Path, entry: &Entry| match entry {
        Entry::Link(target) => fs::read_link(path).is_ok_and(|found| found == *target),
        Entry::File { bytes, crc: expected } => {
            path.metadata().is_ok_and(|found| found.len() == *bytes)
                && (depth == Depth::Sizes || crc(path).is_ok_and(|found| found == *expected))
        }
    };
    let (path, _) = files.iter().find(|(path, entry)| !is_intact(&prefix.join(path), entry))?;
    Some(format!("{path:?} is missing or changed"))
}

/// Enough against accidents. Whoever can change a file can change this list too.
fn crc(path: &Path) -> io::Result<u32> {
    let mut reader = BufReader::with_capacity(1 << 16, CrcReader::new(File::open(path)?));
    io::copy(&mut reader, &mut io::sink())?;
    Ok(reader.get_ref().crc().sum())
}
