//! Reads that trust no size in the file.

use std::io::{self, BufRead, Read, Take};

use super::{Error, Result, within};

/// The largest cubin or code object. One is in memory at a time.
const MAX_IMAGE_BYTES: u64 = 512 << 20;

pub(super) fn check_image_size(size: u64) -> Result<()> {
    within(size, MAX_IMAGE_BYTES, "bytes in one device image")
}

pub(super) fn ends_early(what: &str) -> Error {
    Error::Damaged(format!("{what} ends early"))
}

/// Decoders report bad data as I/O errors; only those of the system have a code.
fn failed(what: &str, error: io::Error) -> Error {
    match error.kind() {
        _ if error.raw_os_error().is_some() => Error::Io(error),
        io::ErrorKind::UnexpectedEof => ends_early(what),
        _ => Error::Damaged(format!("{what}: {error}")),
    }
}

pub(super) fn array<const N: usize>(input: &mut impl Read, what: &str) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map_err(|e| failed(what, e))?;
    Ok(bytes)
}

/// The little-endian integer of up to eight bytes.
pub(super) fn integer(bytes: &[u8]) -> u64 {
    let push = |value, &byte| value << 8 | u64::from(byte);
    bytes.iter().rev().fold(0, push)
}

/// Reads exactly `size` bytes. Memory follows the bytes that arrive, not the claim.
pub(super) fn bytes(input: &mut impl Read, size: u64, what: &str) -> Result<Vec<u8>> {
    check_image_size(size)?;
    let mut bytes = Vec::new();
    match input.take(size).read_to_end(&mut bytes) {
        Ok(read) if read as u64 == size => Ok(bytes),
        Ok(_) => Err(ends_early(what)),
        Err(error) => Err(failed(what, error)),
    }
}

/// Reads a device image, and gives up after four bytes if it is none.
pub(super) fn image(input: &mut impl Read, size: u64, what: &str) -> Result<Vec<u8>> {
    check_image_size(size)?;
    let magic = array::<4>(input, what)?;
    if magic != object::elf::ELFMAG || size < 4 {
        return Err(Error::Damaged(format!("{what} is no ELF image")));
    }
    bytes(&mut magic.chain(input), size, what)
}

pub(super) fn skip(input: &mut impl Read, size: u64, what: &str) -> Result<()> {
    match io::copy(&mut input.take(size), &mut io::sink()) {
        Ok(skipped) if skipped == size => Ok(()),
        Ok(_) => Err(ends_early(what)),
        Err(error) => Err(failed(what, error)),
    }
}

/// Checks that a decoder has nothing more to give, which also makes it verify its checksum.
pub(super) fn expect_end(decoder: &mut impl Read, what: &str) -> Result<()> {
    match decoder.read(&mut [0]).map_err(|e| failed(what, e))? {
        0 => Ok(()),
        _ => Err(Error::Damaged(format!("{what} is longer than it claims"))),
    }
}

/// The next `size` bytes of `input`, which must hold as many.
pub(super) fn part<'a, R: Read>(
    input: &'a mut Take<R>,
    size: u64,
    what: &str,
) -> Result<Take<&'a mut Take<R>>> {
    if size > input.limit() {
        return Err(ends_early(what));
    }
    Ok(input.take(size))
}

/// Skips the zeros with which linkers align. Returns whether anything follows.
pub(super) fn skip_padding(input: &mut impl BufRead) -> Result<bool> {
    loop {
        let buffer = input.fill_buf()?;
        let length = buffer.len();
        let zeros = buffer.iter().take_while(|&&byte| byte == 0).count();
        input.consume(zeros);
        if zeros < length || length == 0 {
            return Ok(length > 0);
        }
    }
}
