//! Reads and writes a bundle's tar archive: regular files under one folder, within size limits.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::EntryType;

/// The folder that holds every file, so that `tar -x` makes only one.
const ROOT: &str = "rankle-bundle";
const MOST_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 50_000;
const TOO_LARGE: &str = "a bundle holds at most 256 MiB, unpacked, in 50,000 files";
/// The allowance for tar headers, padding and long names, which are limited too so that they cannot exhaust memory.
const OVERHEAD: u64 = MOST_FILES as u64 * 2048;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

impl From<String> for File {
    fn from(text: String) -> Self {
        Self { bytes: text.into_bytes(), is_executable: false }
    }
}

pub type Files = BTreeMap<PathBuf, File>;

/// Files that are being gathered from the disk, within the limits of a bundle.
#[derive(Default)]
pub struct Collection {
    pub files: Files,
    bytes: u64,
}

impl Collection {
    /// Reads the file at `path`, if the bundle has room for it.
    pub fn read(&self, path: &Path) -> Result<File> {
        let cannot_read = || format!("cannot read {path:?}");
        let metadata = path.metadata().with_context(cannot_read)?;
        ensure!(metadata.is_file(), "{path:?} is not a regular file");
        ensure!(self.bytes + metadata.len() <= MOST_BYTES, TOO_LARGE);
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        Ok(File { bytes: fs::read(path).with_context(cannot_read)?, is_executable })
    }

    pub fn insert(&mut self, name: PathBuf, file: File) -> Result<()> {
        self.bytes += file.bytes.len() as u64;
        ensure!(self.files.len() < MOST_FILES, TOO_LARGE);
        ensure!(!self.files.contains_key(&name), "two files would both be {name:?} in the bundle");
        self.files.insert(name, file);
        Ok(())
    }
}

/// Reads the regular files under `folder`.
pub fn read_folder(folder: &Path) -> Result<Files> {
    let mut collection = Collection::default();
    for entry in walkdir::WalkDir::new(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            collection.insert(entry.path().strip_prefix(folder)?.into(), collection.read(entry.path())?)?;
        }
    }
    Ok(collection.files)
}

pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

pub fn write(files: &Files, sink: impl Write) -> Result<()> {
    let total: u64 = files.values().map(|file| file.bytes.len() as u64).sum();
    ensure!(total <= MOST_BYTES && files.len() <= MOST_FILES, TOO_LARGE);
    let mut archive = tar::Builder::new(GzEncoder::new(sink, Compression::default()));
    for (path, file) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.bytes.len() as u64);
        header.set_mode(if file.is_executable { 0o755 } else { 0o644 });
        // GNU tar warns of the time 0.
        header.set_mtime(1_000_000_000);
        archive.append_data(&mut header, Path::new(ROOT).join(path), &file.bytes[..])?;
    }
    Ok(archive.into_inner()?.finish()?.flush()?)
}

pub fn read(source: impl Read) -> Result<Files> {
    const DAMAGED: &str = "it is damaged or cut short";
    let mut archive = tar::Archive::new(GzDecoder::new(source).take(MOST_BYTES + OVERHEAD));
    let (mut files, mut room) = (Files::new(), MOST_BYTES);
    for entry in archive.entries().context(DAMAGED)? {
        let mut entry = entry.context(DAMAGED)?;
        let path = entry.path().context(DAMAGED)?.into_owned();
        let inner = path.strip_prefix(ROOT).ok().filter(|inner| stays_inside(inner));
        let inner = inner.with_context(|| format!("{path:?} is outside its folder {ROOT}"))?;
        match entry.header().entry_type() {
            EntryType::Directory => continue,
            EntryType::Regular if inner.file_name().is_some() => {}
            _ => bail!("{path:?} is not a regular file"),
        }
        room = room.checked_sub(entry.size()).filter(|_| files.len() < MOST_FILES).context(TOO_LARGE)?;
        let is_executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
        let mut bytes = Vec::new();
        ensure!(entry.read_to_end(&mut bytes).context(DAMAGED)? as u64 == entry.size(), DAMAGED);
        ensure!(
            files.insert(inner.into(), File { bytes, is_executable }).is_none(),
            "it holds {path:?} twice"
        );
    }
    // Read to the end, where the gzip checksum is.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink()).context(DAMAGED)?;
    ensure!(rest.limit() > 0, TOO_LARGE);
    Ok(files)
}

pub fn unpack(files: &Files, folder: &Path) -> Result<()> {
    files.iter().try_for_each(|(inner, file)| {
        let (path, mode) = (folder.join(inner), if file.is_executable { 0o755 } else { 0o644 });
        let created = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::File::options().write(true).create_new(true).mode(mode).open(&path));
        created.and_then(|mut it| it.write_all(&file.bytes)).with_context(|| format!("cannot write {path:?}"))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    /// A header as it is given, which `tar::Builder` would refuse to write.
    fn with_entry(name: &str, kind: EntryType, size: u64) -> Vec<u8> {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
        zipped.write_all(&[header.as_bytes(), &[0; 1024][..]].concat()).unwrap();
        zipped.finish().unwrap()
    }

    #[rstest]
    #[case("rankle-bundle/../x", EntryType::Regular, 0, "outside its folder")]
    #[case("/rankle-bundle/x", EntryType::Regular, 0, "outside its folder")]
    #[case("other/x", EntryType::Regular, 0, "outside its folder")]
    #[case("rankle-bundle/x", EntryType::Symlink, 0, "not a regular file")]
    #[case("rankle-bundle/x", EntryType::Link, 0, "not a regular file")]
    #[case("rankle-bundle/x", EntryType::Fifo, 0, "not a regular file")]
    #[case("rankle-bundle/x", EntryType::Regular, MOST_BYTES + 1, "at most 256 MiB")]
    #[case("rankle-bundle/x", EntryType::Regular, 5000, "cut short")]
    fn is_refused(#[case] name: &str, #[case] kind: EntryType, #[case] size: u64, #[case] why: &str) {
        let error = read(&with_entry(name, kind, size)[..]).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn damage_is_never_read_as_other_content(
            contents in proptest::collection::vec(any::<(Vec<u8>, bool)>(), 1..4),
            place: proptest::sample::Index,
            flip in 1..=255u8,
        ) {
            let name = |number: usize| PathBuf::from(format!("{}/{number}", "long name ".repeat(5 * number + 1)));
            let files = contents.into_iter().enumerate();
            let files: Files = files.map(|(number, (bytes, is_executable))| (name(number), File { bytes, is_executable })).collect();
            let mut bytes = Vec::new();
            write(&files, &mut bytes).unwrap();
            prop_assert_eq!(&read(&bytes[..]).unwrap(), &files);

            let place = place.index(bytes.len());
            prop_assert!(read(&bytes[..place]).is_err());
            bytes[place] ^= flip;
            prop_assert!(read(&bytes[..]).ok().is_none_or(|read| read == files));
        }
    }
}
