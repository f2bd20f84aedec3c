//! Finds the binaries in files, folders and wheels, and maps them into memory.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::host::{self, Layout};
use super::{Error, Progress, Result, input, within, work};

const MAX_MEMBER_BYTES: u64 = 16 << 30;

/// An ELF file or a fat binary.
pub(crate) struct Binary {
    /// The path for messages. A member of a wheel has the wheel's path before its own.
    pub path: PathBuf,
    /// The file names that lead to it.
    pub names: Vec<String>,
    /// The content, which is empty if the file has no device code.
    pub bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    pub layout: Layout,
}

impl Binary {
    pub fn scan(path: PathBuf, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        let layout = host::scan(bytes.as_ref()).map_err(|error| error.in_file(&path))?;
        let bytes: Box<dyn AsRef<[u8]> + Send + Sync> =
            if layout.modules.is_empty() { Box::new([]) } else { Box::new(bytes) };
        Ok(Self { names: vec![file_name(&path)], path, bytes, layout })
    }

    pub fn bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    pub fn has_device_code(&self) -> bool {
        !self.layout.modules.is_empty()
    }
}

/// What a path on the command line leads to.
pub(crate) enum Found {
    Binary(Binary),
    /// The binaries of a folder or a wheel.
    Collection(Vec<Binary>),
}

pub(crate) fn find(path: &Path, progress: &dyn Progress) -> Result<Found> {
    let find = || {
        let kind = fs::metadata(path)?.file_type();
        if kind.is_dir() {
            return Ok(Found::Collection(in_folder(path, progress)?));
        } else if !kind.is_file() {
            return Err(Error::Foreign("a pipe or a device"));
        }
        let bytes = map(&File::open(path)?)?;
        if bytes.starts_with(b"PK") {
            return Ok(Found::Collection(in_wheel(path, progress)?));
        }
        Ok(Found::Binary(Binary::scan(path.to_owned(), bytes)?))
    };
    find().map_err(|error| error.in_file(path))
}

fn map(file: &File) -> Result<Mmap> {
    // SAFETY: the bytes are only read, and every index into them is checked. As with a linker, the
    // result means nothing if another process rewrites the file meanwhile.
    Ok(unsafe { Mmap::map(file) }?)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn start_of(file: &mut impl Read) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.take(host::MAGIC_BYTES).read_to_end(&mut start)?;
    Ok(start)
}

/// Scans a file from a folder. One without a section table, such as a core dump, is skipped instead of failing the
/// rest.
fn scan_candidate(path: &Path, file: &File) -> Result<Option<Binary>> {
    match Binary::scan(path.to_owned(), map(file)?) {
        Err(Error::InFile { cause, .. }) if matches!(*cause, Error::Foreign(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Finds the binaries under `folder`. Links to files are followed, and links to folders are not.
fn in_folder(folder: &Path, progress: &dyn Progress) -> Result<Vec<Binary>> {
    let mut links_by_file = HashMap::<_, Vec<PathBuf>>::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.map_err(|error| {
            let path = error.path().unwrap_or(folder).to_owned();
            let cause = error.into_io_error().unwrap_or_else(|| std::io::ErrorKind::Other.into());
            Error::Io(cause).in_file(&path)
        })?;
        // A link that leads nowhere has no metadata, and nothing to load.
        if let Some(file) = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file) {
            let links = links_by_file.entry((file.dev(), file.ino())).or_default();
            links.insert(if entry.path_is_symlink() { links.len() } else { 0 }, entry.into_path());
        }
    }
    let mut files = Vec::from_iter(links_by_file.into_values());
    files.sort();
    let (wheels, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|links| links[0].extension().is_some_and(|it| it == "whl"));
    let scanned = work::map(&others, |(), links| {
        let scan = || {
            let mut file = File::open(&links[0])?;
            if host::is_candidate(&start_of(&mut file)?) {
                scan_candidate(&links[0], &file)
            } else {
                Ok(None)
            }
        };
        let binary = scan().map_err(|error| error.in_file(&links[0]))?;
        Ok(binary
            .map(|binary| Binary { names: links.iter().map(|link| file_name(link)).collect(), ..binary }))
    });
    let mut binaries = scanned.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    for links in wheels {
        binaries.extend(in_wheel(&links[0], progress).map_err(|error| error.in_file(&links[0]))?);
    }
    Ok(binaries)
}

type Archive = ZipArchive<BufReader<File>>;

fn open_wheel(wheel: &Path) -> Result<Archive> {
    ZipArchive::new(BufReader::with_capacity(1 << 16, File::open(wheel)?)).map_err(bad_zip)
}

fn bad_zip(error: zip::result::ZipError) -> Error {
    Error::Damaged(format!("the wheel: {error}"))
}

fn in_wheel(wheel: &Path, progress: &dyn Progress) -> Result<Vec<Binary>> {
    let archive = open_wheel(wheel)?;
    let bytes = archive.decompressed_size().unwrap_or_default();
    progress.start("Unpacking", bytes.try_into().unwrap_or(u64::MAX));
    let indices = Vec::from_iter(0..archive.len());
    let scanned = work::map(&indices, |own: &mut Option<Archive>, &index| {
        // Each thread needs a position of its own in the file.
        let archive = match own {
            Some(archive) => archive,
            None => own.insert(open_wheel(wheel)?),
        };
        let mut member = archive.by_index(index).map_err(bad_zip)?;
        let path = wheel.join(member.name().map_err(bad_zip)?.trim_start_matches('/'));
        let size = member.size();
        let file = unpack(&mut member, size, progress).map_err(|error| error.in_file(&path))?;
        file.map_or(Ok(None), |file| scan_candidate(&path, &file))
    });
    scanned.into_iter().filter_map(Result::transpose).collect()
}

/// Copies a member that can hold device code to a temporary file, which has no name and so is
/// never left behind. A compressed member cannot be read in place, as its index is at its end.
fn unpack(member: &mut impl Read, size: u64, progress: &dyn Progress) -> Result<Option<File>> {
    const WHAT: &str = "a member of the wheel";
    let mut chunk = start_of(member).map_err(|error| input::failed(WHAT, error))?;
    if !host::is_candidate(&chunk) {
        progress.advance(size);
        return Ok(None);
    }
    within(size, MAX_MEMBER_BYTES, "bytes in one member of a wheel")?;
    let mut file = tempfile::tempfile().map_err(Error::Unpacking)?;
    let mut left = size;
    while !chunk.is_empty() {
        file.write_all(&chunk).map_err(Error::Unpacking)?;
        progress.advance(chunk.len() as u64);
        left = left.saturating_sub(chunk.len() as u64);
        input::fill(&mut chunk, member, left.min(1 << 20), WHAT)?;
    }
    input::expect_end(member, WHAT)?;
    Ok(Some(file))
}
