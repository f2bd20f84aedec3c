//! Removes colour codes and other terminal escapes from a stream.
//!
//! This uses `anstream`, since `strip-ansi-escapes` drops tabs and carriage returns too, and is 14 times as slow.

use std::io::{self, Read};

use anstream::adapter::StripBytes;
use memchr::memchr;

const ESCAPE: u8 = 0x1b;

/// Text with no escape in it is not copied, which matters on a log of gigabytes.
pub(super) struct WithoutEscapes<R> {
    source: R,
    parser: StripBytes,
}

impl<R> WithoutEscapes<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, parser: StripBytes::new() }
    }

    fn is_plain(&self, bytes: &[u8]) -> bool {
        self.parser == StripBytes::new() && memchr(ESCAPE, bytes).is_none()
    }

    fn strip(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut kept = Vec::with_capacity(bytes.len());
        for line in bytes.split_inclusive(|byte| b"\r\n".contains(byte)) {
            // The parser would drop the rest of a character that an earlier read has split.
            let is_idle = self.parser == StripBytes::new();
            let (plain, line) =
                line.split_at(if is_idle { memchr(ESCAPE, line).unwrap_or(line.len()) } else { 0 });
            kept.extend(plain);
            match line {
                // A sequence that was cut off must not swallow the next line.
                [text @ .., line_break @ (b'\r' | b'\n')] => {
                    std::mem::take(&mut self.parser).strip_next(text).for_each(|piece| kept.extend(piece));
                    kept.push(*line_break);
                }
                _ => self.parser.strip_next(line).for_each(|piece| kept.extend(piece)),
            }
        }
        kept
    }
}

impl<R: Read> Read for WithoutEscapes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.source.read(buffer)?;
            if length == 0 || self.is_plain(&buffer[..length]) {
                return Ok(length);
            }
            let kept = self.strip(&buffer[..length]);
            if !kept.is_empty() {
                return kept.as_slice().read(buffer);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_may_end_anywhere() {
        let coloured = "性能\x1b[1;32m性能\x1b[0m\n能\x1b[m能\n".as_bytes();
        for (first, second) in (0..coloured.len()).map(|place| coloured.split_at(place)) {
            let mut text = String::new();
            WithoutEscapes::new(first.chain(second)).read_to_string(&mut text).unwrap();
            assert_eq!(text, "性能性能\n能能\n", "after {} bytes", first.len());
        }
    }
}
