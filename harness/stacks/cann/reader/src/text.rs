//! Preparing a log's bytes for matching.

use std::borrow::Cow;

/// What a web page puts in place of a space.
pub(crate) const NO_BREAK_SPACE: &str = "\u{a0}";

/// Text with ordinary spaces and line breaks. Decoding leaves these alone, so that its line numbers
/// are `grep`'s even where a progress bar has filled a line with carriage returns.
pub(crate) fn plain(bytes: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(b'\r', NO_BREAK_SPACE.as_bytes()[0], bytes).is_none() {
        return bytes.into();
    }
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    text.replace(NO_BREAK_SPACE, " ").into_bytes().into()
}

/// Compiles one of this crate's own patterns, for bytes that need not be UTF-8.
pub(crate) fn pattern(text: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(text).unicode(false).build().expect("the tests run every pattern")
}
