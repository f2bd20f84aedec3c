//! Turns a file, however it was saved or captured, into a stream of plain UTF-8.

mod escapes;

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use escapes::WithoutEscapes;

/// Enough to tell the kind and the encoding of a file.
const HEAD: u64 = 64;
/// 16 MiB, twice the window of `zstd -19`.
const ZSTD_WINDOW_LOG: u32 = 24;

const NOT_TEXT: [(&[u8], &str); 8] = [
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"\xfd7zXZ\0", "compressed with xz; unpack it first"),
    (b"BZh91AY", "compressed with bzip2; unpack it first"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it first"),
    (b"\x7fELF", "a program, library or core dump, not text"),
    (b"%PDF-", "a PDF file, not text"),
    (b"\x89PNG", "a picture, not text"),
    (b"\xff\xd8\xff", "a picture, not text"),
];

/// Unpacks gzip and zstd, decodes UTF-16, and drops the byte-order mark and terminal escapes.
/// Bytes that are not UTF-8 pass through.
pub fn decode<'a>(source: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let (head, source) = peek(source)?;
    let unpacked: Box<dyn Read> = match head[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(source)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            let mut decoder = zstd::Decoder::new(source)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        _ => Box::new(source),
    };
    let (head, source) = peek(unpacked)?;
    if let Some((_, kind)) = NOT_TEXT.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(invalid(format!("it is {kind}")));
    }
    if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
        return Err(invalid("it is UTF-32; save it as UTF-8 or UTF-16".into()));
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(unmarked_utf16(&head)).utf8_passthru(true).strip_bom(true);
    Ok(WithoutEscapes::new(decoder.build(source)))
}

/// [`decode`]s all of a small file, and refuses one that holds more than `limit` bytes of text.
pub fn read(source: impl Read, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    decode(source)?.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(invalid(format!("it is larger than the limit of {}", crate::output::size(limit))));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

fn peek(mut source: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    source.by_ref().take(HEAD).read_to_end(&mut head)?;
    Ok((head.clone(), io::Cursor::new(head).chain(source)))
}

/// ASCII text in UTF-16 has a zero in every other byte.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let mostly_ascii = |low: usize| {
        let ascii = head.chunks_exact(2).filter(|unit| unit[low] != 0 && unit[1 - low] == 0);
        ascii.count() > head.len() / 4
    };
    [UTF_16LE, UTF_16BE].into_iter().enumerate().find(|(low, _)| mostly_ascii(*low)).map(|(_, it)| it)
}

/// At most `limit` bytes of text, with the cut marked.
pub fn excerpt(bytes: &[u8], limit: usize) -> String {
    let mut text = String::from_utf8_lossy(bytes.trim_ascii()).into_owned();
    if text.len() > limit {
        text.truncate((0..=limit).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0));
        text.push_str("...");
        text.shrink_to_fit();
    }
    text
}
