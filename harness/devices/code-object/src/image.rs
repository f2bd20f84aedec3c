//! The bytes of a bundle or a code object, wherever they are.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

/// A bundle or a code object. Programs hand these over without a size, so only their own headers say where they end.
#[derive(Debug)]
pub struct Image {
    place: Place,
    /// Where it begins in its place.
    start: u64,
}

#[derive(Debug)]
enum Place {
    Memory,
    Bytes(Vec<u8>),
    File(File),
}

impl Image {
    /// The image that begins at `address`.
    ///
    /// # Safety
    /// All that its headers describe must be readable while the result lives.
    pub unsafe fn in_memory(address: usize) -> Self {
        Self { place: Place::Memory, start: address as u64 }
    }

    /// Like [`Image::in_memory`], for a constant of a loaded program or library. It is read from that file if possible,
    /// so that its code can be mapped instead of copied.
    ///
    /// # Safety
    /// As for [`Image::in_memory`].
    pub unsafe fn in_library(address: usize) -> Self {
        let maps = fs::read("/proc/self/maps").unwrap_or_default();
        let in_file = String::from_utf8_lossy(&maps).lines().find_map(|line| mapped_at(line, address as u64));
        // SAFETY: the caller vouches for the memory.
        in_file.unwrap_or_else(|| unsafe { Self::in_memory(address) })
    }

    /// Its file and its offset there, if it is in one. That file must not be changed.
    pub fn file(&self) -> Option<(&File, u64)> {
        if let Place::File(file) = &self.place { Some((file, self.start)) } else { None }
    }

    /// The image that begins at `offset` in this one.
    pub(crate) fn skip(self, offset: u64) -> Self {
        Self { start: self.start.saturating_add(offset), ..self }
    }

    /// Fills `buffer` with the bytes at `offset`.
    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = self.start.checked_add(offset).filter(|&start| start <= i64::MAX as u64 / 2);
        let start = start.ok_or(io::ErrorKind::UnexpectedEof)?;
        match &self.place {
            Place::Memory => {
                // SAFETY: whoever made the image has vouched for what its headers describe.
                unsafe { buffer.as_mut_ptr().copy_from(start as *const u8, buffer.len()) };
                Ok(())
            }
            Place::Bytes(bytes) => bytes.get(start as usize..).unwrap_or_default().read_exact(buffer),
            Place::File(file) => file.read_exact_at(buffer, start),
        }
    }

    /// Reads it from its start. The reader must not be buffered, since it cannot tell where the image ends.
    pub(crate) fn reader(&self) -> impl Read {
        Reader { image: self, offset: 0 }
    }
}

impl From<Vec<u8>> for Image {
    fn from(bytes: Vec<u8>) -> Self {
        Self { place: Place::Bytes(bytes), start: 0 }
    }
}

impl From<File> for Image {
    fn from(file: File) -> Self {
        Self { place: Place::File(file), start: 0 }
    }
}

/// The image at `address`, if this `line` of `/proc/self/maps` shows a file there that the process cannot have changed.
/// The path of a file that has been replaced ends in `(deleted)`, and cannot be opened.
fn mapped_at(line: &str, address: u64) -> Option<Image> {
    let number = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.split(' ');
    let ((start, end), permissions, offset) =
        (fields.next()?.split_once('-')?, fields.next()?, fields.next()?);
    if !(number(start)?..number(end)?).contains(&address) || permissions.contains('w') {
        return None;
    }
    let file = File::open(&line[line.find('/')?..]).ok()?;
    Some(Image::from(file).skip(number(offset)? + (address - number(start)?)))
}

struct Reader<'a> {
    image: &'a Image,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.image.read_at(self.offset, buffer)?;
        self.offset += buffer.len() as u64;
        Ok(buffer.len())
    }
}
