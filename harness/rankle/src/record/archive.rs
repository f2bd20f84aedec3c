//! The one compressed file that holds those of a record's files that people seldom open.
//!
//! Each file and folder takes a whole disk block, and the ranks' events and histories compress well together. Paths
//! in the archive are relative to the record, so `tar -xf` in that folder restores the files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::files::open_plain;

/// The archive's file name in the record's folder.
pub const FILE: &str = "packed.tar.gz";
/// An archive is read into memory, so the files beyond this many bytes stay outside it.
const MOST_BYTES: u64 = 256 << 20;
/// The bytes that are counted for each file besides its content: its header, a long name and padding.
const OVERHEAD: u64 = 8 << 10;

/// The content of each file, by its path from the record's folder.
pub type Packed = BTreeMap<PathBuf, Vec<u8>>;

/// Reads the whole archive of the record in `folder`.
pub fn read(folder: &Path) -> io::Result<Packed> {
    read_at_most(folder, MOST_BYTES)
}

fn read_at_most(folder: &Path, most_bytes: u64) -> io::Result<Packed> {
    let mut archive = tar::Archive::new(GzDecoder::new(open_plain(&folder.join(FILE))?).take(most_bytes));
    let mut packed = Packed::new();
    for entry in archive.entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        let name = entry.path()?.into_owned();
        // Somebody else's archive could name any path, and a bundle would reuse these names.
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || !entry.header().entry_type().is_file() {
            return Err(io::Error::other(format!("{name:?} is not a plain file of the record")));
        }
        entry.read_to_end(&mut bytes)?;
        packed.insert(name, bytes);
    }
    // Read to the end, where the gzip checksum is.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    if rest.limit() == 0 {
        Err(io::Error::other("it holds more than a record's archive may"))
    } else {
        Ok(packed)
    }
}

/// Rewrites the archive in `folder` with its earlier content, `packed`, and the regular files among `paths`. Those
/// files are removed only once the archive is complete, so a failure loses nothing.
pub fn write(folder: &Path, packed: &Packed, paths: &[PathBuf]) -> io::Result<()> {
    let fill = |sink: &mut File| write_to(sink, folder, packed, paths, MOST_BYTES);
    for path in rankle_protocol::atomic_file::write_with(&folder.join(FILE), fill)? {
        // A file that stays does no harm, since readers prefer the archive's.
        let _ = fs::remove_file(path);
    }
    Ok(())
}

/// Writes the archive to `sink`, and returns those of `paths` for which there was room.
fn write_to<'a>(
    sink: impl io::Write,
    folder: &Path,
    packed: &Packed,
    paths: &'a [PathBuf],
    most_bytes: u64,
) -> io::Result<Vec<&'a PathBuf>> {
    let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(sink), Compression::default()));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let mut append = |name: &Path, bytes: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(now);
        archive.append_data(&mut header, name, bytes)
    };
    packed.iter().try_for_each(|(name, bytes)| append(name, bytes))?;
    // The mark at the archive's end counts as one more file.
    let mut used = OVERHEAD + packed.values().map(|bytes| bytes.len() as u64 + OVERHEAD).sum::<u64>();
    let mut taken = Vec::new();
    for path in paths {
        let cost = path.symlink_metadata().ok().filter(|it| it.is_file()).map(|it| it.len() + OVERHEAD);
        if let Some(cost) = cost.filter(|cost| used + cost <= most_bytes) {
            append(path.strip_prefix(folder).map_err(io::Error::other)?, &fs::read(path)?)?;
            used += cost;
            taken.push(path);
        }
    }
    archive.into_inner()?.finish()?.into_inner()?;
    Ok(taken)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use tar::EntryType;

    use super::*;

    fn folder_with(files: &[(&str, &[u8])]) -> (tempfile::TempDir, Vec<PathBuf>) {
        let folder = tempfile::tempdir().unwrap();
        let paths = Vec::from_iter(files.iter().map(|(name, _)| folder.path().join(name)));
        paths.iter().zip(files).for_each(|(path, (_, bytes))| fs::write(path, bytes).unwrap());
        (folder, paths)
    }

    #[test]
    fn files_move_in_beside_the_earlier_ones_and_links_stay_out() {
        let long = "long name ".repeat(20);
        let (folder, mut paths) = folder_with(&[("empty", b""), (&long, b"\0\xff")]);
        paths.push(folder.path().join("link"));
        std::os::unix::fs::symlink(&paths[1], &paths[2]).unwrap();
        let mut packed = Packed::from([("rank-0/earlier".into(), b"text".into())]);
        write(folder.path(), &packed, &paths).unwrap();

        packed.extend([("empty".into(), vec![]), (long.into(), vec![0, 0xff])]);
        assert_eq!(read(folder.path()).unwrap(), packed);
        assert!(!paths[0].exists() && !paths[1].exists() && paths[2].is_symlink());
    }

    #[test]
    fn no_more_is_packed_than_will_be_read() {
        let (folder, paths) = folder_with(&[("a", &[1; 50_000]), ("b", &[2; 50_000]), ("c", b"3")]);
        let sink = File::create(folder.path().join(FILE)).unwrap();
        let taken = write_to(sink, folder.path(), &Packed::new(), &paths, 100_000).unwrap();
        assert_eq!(taken, [&paths[0], &paths[2]]);
        assert_eq!(read_at_most(folder.path(), 100_000).unwrap().len(), 2);
        for too_few in [512, 20_000, 50_688] {
            assert!(read_at_most(folder.path(), too_few).is_err(), "{too_few}");
        }
    }

    #[test]
    fn damage_is_never_read_as_other_content() {
        let (folder, paths) = folder_with(&[("a", b"first"), ("b", b"second")]);
        write(folder.path(), &Packed::new(), &paths).unwrap();
        let (packed, whole) = (read(folder.path()).unwrap(), fs::read(folder.path().join(FILE)).unwrap());
        let read_as =
            |bytes: &[u8]| fs::write(folder.path().join(FILE), bytes).and_then(|()| read(folder.path()));
        for place in 0..whole.len() {
            assert!(read_as(&whole[..place]).is_err(), "cut at {place}");
            let mut flipped = whole.clone();
            flipped[place] ^= 0x10;
            assert!(read_as(&flipped).ok().is_none_or(|read| read == packed), "flipped at {place}");
        }
    }

    #[rstest]
    #[case("rank-0/../../x", EntryType::Regular)]
    #[case("/x", EntryType::Regular)]
    #[case("rank-0/stdout.log", EntryType::Symlink)]
    fn what_leads_out_of_the_record_is_refused(#[case] name: &str, #[case] kind: EntryType) {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        let mut zipped = Vec::new();
        flate2::read::GzEncoder::new(&header.as_bytes()[..], Compression::fast())
            .read_to_end(&mut zipped)
            .unwrap();
        let error = read(folder_with(&[(FILE, &zipped)]).0.path()).unwrap_err().to_string();
        assert!(error.contains("is not a plain file of the record"), "{error}");
    }
}
