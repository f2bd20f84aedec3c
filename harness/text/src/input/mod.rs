//! Turns a file, however it was saved or captured, into a stream of plain UTF-8.

mod escapes;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use escapes::WithoutEscapes;

/// niffler reads this many bytes to tell the compression, and fails on a shorter file.
const HEAD: usize = 5;

/// Files that users pass by mistake, and in which a search would silently find nothing.
const NOT_TEXT: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it first"),
    (b"\x7fELF", "a program, library or core dump, not text"),
    (b"%PDF-", "a PDF file, not text"),
    (b"\x89PNG", "a picture, not text"),
    (b"\xff\xd8\xff", "a picture, not text"),
    (b"\xff\xfe\0\0", "UTF-32; save it as UTF-8 or UTF-16"),
];

/// Unpacks gzip and zstd, decodes UTF-16 that has a byte order mark, and drops the mark and terminal escapes.
/// Bytes that are not UTF-8 pass through.
pub fn decode<'a>(source: impl Read + 'a) -> io::Result<impl Read + 'a> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(unpack(source)?);
    Ok(WithoutEscapes::new(text))
}

fn unpack<'a>(mut source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut head = Vec::new();
    let length = source.by_ref().take(HEAD as u64).read_to_end(&mut head)?;
    if let Some((_, kind)) = NOT_TEXT.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(invalid(format!("it is {kind}")));
    }
    let source = Box::new(io::Cursor::new(head).chain(source));
    if length < HEAD {
        return Ok(source);
    }
    niffler::get_reader(source).map(|(unpacked, _)| unpacked).map_err(|error| match error {
        niffler::Error::IOError(error) => error,
        _ => invalid("it is compressed with xz or bzip2; unpack it first".into()),
    })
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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::empty(b"", "")]
    #[case::shorter_than_any_magic(b"ok\n", "ok\n")]
    #[case::utf_16(b"\xff\xfeo\0k\0", "ok")]
    #[case::colour_among_tabs(b"\x1b[31ma\tb\x1b[0m\r\n", "a\tb\r\n")]
    #[case::cut_off_title(b"a\x1b]0;root@\nb\n", "a\nb\n")]
    fn gives_plain_text(#[case] bytes: &[u8], #[case] text: &str) {
        assert_eq!(super::read(bytes, 100).unwrap(), text);
    }

    #[rstest]
    #[case(b"\xfd7zXZ\0", "it is compressed with xz or bzip2; unpack it first")]
    #[case(b"PK\x03\x04", "it is a zip archive; unpack it first")]
    fn names_what_it_cannot_read(#[case] bytes: &[u8], #[case] message: &str) {
        assert_eq!(super::read(bytes, 100).unwrap_err().to_string(), message);
    }
}
