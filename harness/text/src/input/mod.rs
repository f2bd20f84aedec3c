//! Turns a file, however it was saved or captured, into a stream of plain UTF-8.

mod escapes;
mod walk;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use escapes::WithoutEscapes;
pub use walk::{Visitor, walk};

/// So many bytes tell the kind of a file.
const HEAD: u64 = 10;
const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// Files that users pass by mistake, and in which a search would silently find nothing.
const NOT_TEXT: [(&[u8], &str); 8] = [
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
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
    source.by_ref().take(HEAD).read_to_end(&mut head)?;
    if let Some((_, kind)) = NOT_TEXT.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(invalid(format!("it is {kind}")));
    }
    if is_bzip2(&head) {
        return Err(invalid("it is compressed with bzip2; unpack it first".into()));
    }
    let (is_gzip, is_zstd) = (head.starts_with(GZIP), head.starts_with(ZSTD));
    let source = io::Cursor::new(head).chain(source);
    Ok(if is_gzip {
        Box::new(flate2::read::MultiGzDecoder::new(source))
    } else if is_zstd {
        Box::new(zstd::Decoder::new(source)?)
    } else {
        Box::new(source)
    })
}

/// bzip2's own mark is letters that can start any text, so the mark of its first block, or of its end, must follow.
fn is_bzip2(head: &[u8]) -> bool {
    matches!(head, [b'B', b'Z', b'h', b'1'..=b'9', block @ ..] if block == b"1AY&SY" || block == b"\x17rE8P\x90")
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
    #[case::starts_like_bzip2(b"BZ-node1: error\n", "BZ-node1: error\n")]
    #[case::has_the_whole_mark_of_bzip2(b"BZh9 is the host\n", "BZh9 is the host\n")]
    #[case::utf_16(b"\xff\xfeo\0k\0", "ok")]
    #[case::colour_among_tabs(b"\x1b[31ma\tb\x1b[0m\r\n", "a\tb\r\n")]
    #[case::cut_off_title(b"a\x1b]0;root@\nb\n", "a\nb\n")]
    fn gives_plain_text(#[case] bytes: &[u8], #[case] text: &str) {
        assert_eq!(super::read(bytes, 100).unwrap(), text);
    }

    #[rstest]
    #[case(b"\xfd7zXZ\0", "it is compressed with xz; unpack it first")]
    #[case(b"BZh91AY&SY\xc1\xc0", "it is compressed with bzip2; unpack it first")]
    #[case(b"PK\x03\x04", "it is a zip archive; unpack it first")]
    fn names_what_it_cannot_read(#[case] bytes: &[u8], #[case] message: &str) {
        assert_eq!(super::read(bytes, 100).unwrap_err().to_string(), message);
    }
}
