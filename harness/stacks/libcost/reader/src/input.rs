//! Checked reads, which never trust a size that the file claims.

use std::io::{self, Read};

use super::{Error, Result, within};

/// The largest cubin or code object. Each thread has one in memory at a time.
const MAX_IMAGE_BYTES: u64 = 512 << 20;

pub(crate) fn check_image_size(size: u64) -> Result<()> {
    within(size, MAX_IMAGE_BYTES, "bytes in one device image")
}

pub(crate) fn ends_early(what: &str) -> Error {
    Error::Damaged(format!("{what} ends early"))
}

/// Classifies a read error. Decoders report bad data as I/O errors, but only the system's errors have a code.
pub(crate) fn failed(what: &str, error: io::Error) -> Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => Error::Io(error),
        io::ErrorKind::UnexpectedEof => ends_early(what),
        _ => Error::Damaged(format!("{what}: {error}")),
    }
}

fn array<const N: usize>(input: &mut impl Read, what: &str) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map_err(|e| failed(what, e))?;
    Ok(bytes)
}

/// Replaces `buffer` with exactly `size` bytes. Memory grows with the bytes that arrive, not with the claimed size.
pub(crate) fn fill(buffer: &mut Vec<u8>, input: &mut impl Read, size: u64, what: &str) -> Result<()> {
    check_image_size(size)?;
    buffer.clear();
    match input.take(size).read_to_end(buffer) {
        Ok(read) if read as u64 == size => Ok(()),
        Ok(_) => Err(ends_early(what)),
        Err(error) => Err(failed(what, error)),
    }
}

/// As [`fill`], but gives up after four bytes if they do not start an ELF image.
pub(crate) fn fill_elf(buffer: &mut Vec<u8>, input: &mut impl Read, size: u64, what: &str) -> Result<()> {
    check_image_size(size)?;
    let magic = array::<4>(input, what)?;
    check_elf_image(&magic, what)?;
    fill(buffer, &mut magic.chain(input), size, what)
}

pub(crate) fn check_elf_image(image: &[u8], what: &str) -> Result<()> {
    if !image.starts_with(&object::elf::ELFMAG) {
        return Err(Error::Damaged(format!("{what} is not an ELF image")));
    }
    Ok(())
}

pub(crate) fn skip(input: &mut impl Read, size: u64, what: &str) -> Result<()> {
    match io::copy(&mut input.take(size), &mut io::sink()) {
        Ok(skipped) if skipped == size => Ok(()),
        Ok(_) => Err(ends_early(what)),
        Err(error) => Err(failed(what, error)),
    }
}

/// Checks that a decoder has nothing more to give, which also makes it verify its checksum.
pub(crate) fn expect_end(decoder: &mut impl Read, what: &str) -> Result<()> {
    match decoder.read(&mut [0]).map_err(|e| failed(what, e))? {
        0 => Ok(()),
        _ => Err(Error::Damaged(format!("{what} is longer than it claims"))),
    }
}

/// Splits off the next `size` bytes of `input`, which must hold as many.
pub(crate) fn take<'a>(input: &mut &'a [u8], size: u64, what: &str) -> Result<&'a [u8]> {
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    input.split_off(..size).ok_or_else(|| ends_early(what))
}

/// Skips the zeros with which linkers align. Returns whether anything follows.
pub(crate) fn skip_padding(input: &mut &[u8]) -> bool {
    *input = &input[input.iter().take_while(|&&byte| byte == 0).count()..];
    !input.is_empty()
}
