//! Reads the TOML files that people write, and reports a mistake with its line and in plain words.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rankle_protocol::names::UnknownName;
use rankle_protocol::units::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};

use crate::{Error, Result};

/// What is wrong in a text, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Mistake {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub message: String,
}

impl Mistake {
    /// A mistake at the byte `offset` of `text`, such as the start of a [`toml::Spanned`].
    pub fn at(text: impl AsRef<[u8]>, offset: usize, message: impl ToString) -> Self {
        let line = 1 + text.as_ref().iter().take(offset).filter(|&&byte| byte == b'\n').count();
        Self { line, message: message.to_string() }
    }

    /// The mistake that the parser found in `text`.
    pub fn of_parser(text: &str, error: &toml::de::Error) -> Self {
        let mut mistake = Self::at(text, error.span().map_or(0, |span| span.start), describe(error));
        if let Some(advice) = advice_on_pasted_text(mistake.line_in(text))
            && text.parse::<toml::Table>().is_err()
        {
            mistake.message += advice;
        }
        mistake
    }

    /// If the mistake is in a top-level key of a `T` that was written below a table's header, says that instead.
    /// TOML takes such a key for part of the table, so the parser complains of something else.
    pub fn or_misplaced_key<T: DeserializeOwned>(self, text: &str) -> Self {
        let Ok(top) = DeTable::parse(text).map(Spanned::into_inner) else { return self };
        let line_start: usize = text.split_inclusive('\n').take(self.line - 1).map(str::len).sum();
        let line_end = line_start + self.line_in(text).len();
        let mut pending = Vec::from_iter(top.values());
        while let Some(value) = pending.pop() {
            match value.get_ref() {
                DeValue::Array(items) => pending.extend(items.iter()),
                // The keys of an inline table are where they were meant to be.
                DeValue::Table(table) if !text[value.span().start..].starts_with('{') => {
                    for (key, inner) in table {
                        let name = &**key.get_ref();
                        let is_here = key.span().start < line_end && line_start < inner.span().end;
                        let starts_line =
                            || text[..key.span().start].trim_end_matches([' ', '\t']).ends_with('\n');
                        if is_here
                            && starts_line()
                            && !top.contains_key(name)
                            && is_valid_alone::<T>(key, inner)
                        {
                            let message = format!(
                                "{name:?} belongs above the file's first [table]; here it is part of a table"
                            );
                            return Self::at(text, key.span().start, message);
                        }
                        pending.push(inner);
                    }
                }
                _ => {}
            }
        }
        self
    }

    /// The line of `text` that has the mistake.
    pub fn line_in<'a>(&self, text: &'a str) -> &'a str {
        text.lines().nth(self.line - 1).unwrap_or_default()
    }

    /// The error that names the file too.
    pub fn in_file(self, file: &Path) -> Error {
        Error::Config { file: file.to_owned(), line: self.line, message: self.message }
    }
}

/// Whether a `T` can have this key with this value, whichever other keys it needs.
fn is_valid_alone<'a, T: DeserializeOwned>(
    key: &Spanned<DeString<'a>>,
    value: &Spanned<DeValue<'a>>,
) -> bool {
    let table = DeValue::Table([(key.clone(), value.clone())].into_iter().collect());
    let error = T::deserialize(ValueDeserializer::from(Spanned::new(0..0, table))).err();
    // A key that is missing inside the value is reported at the value's place.
    error.is_none_or(|it| {
        it.message().starts_with("missing field") && it.span().is_none_or(|span| span.is_empty())
    })
}

/// The text of `file`, which must be UTF-8 and no larger than `limit`.
pub fn read(file: &Path, limit: Bytes) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|file| file.take(limit.0 + 1).read_to_end(&mut bytes))
        .map_err(Error::io("read", file))?;
    if bytes.len() as u64 > limit.0 {
        let message = format!("the file is larger than the limit of {} MiB", limit.0 >> 20);
        return Err(Mistake { line: 1, message }.in_file(file));
    }
    String::from_utf8(bytes).map_err(|error| {
        let offset = error.utf8_error().valid_up_to();
        Mistake::at(error.as_bytes(), offset, "save this file as UTF-8").in_file(file)
    })
}

/// Deserializes `text`, which may start with a byte order mark.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Mistake> {
    toml::from_str(text).map_err(|error| Mistake::of_parser(text, &error))
}

/// The message of `error`, with the nearest valid name for a misspelt one, and without the names of Rust's types.
pub fn describe(error: &toml::de::Error) -> String {
    let message = error.message().trim();
    for (serde_word, what) in [("field", "key"), ("variant", "value")] {
        if let Some((given, valid)) = unknown(serde_word, message) {
            return UnknownName::new(what, given, valid.split('`').skip(1).step_by(2)).to_string();
        }
    }
    match message.rsplit_once(", expected ") {
        Some((given, "u16" | "u32" | "u64" | "usize" | "i32" | "i64"))
            if given.starts_with("invalid type") =>
        {
            format!("{given}, expected a whole number without quotes")
        }
        _ => message.to_owned(),
    }
}

/// The key that `error` rejects as unknown, if that is what it says.
pub fn unknown_key(error: &toml::de::Error) -> Option<&str> {
    unknown("field", error.message()).map(|(given, _)| given)
}

/// serde gives a name and those that it expected only as text: "unknown field `a`, expected one of `b`, `c`".
fn unknown<'a>(serde_word: &str, message: &'a str) -> Option<(&'a str, &'a str)> {
    message.strip_prefix(&format!("unknown {serde_word} `"))?.rsplit_once("`, expected ")
}

/// Web pages and word processors add characters that are hard to see, and that the parser does not name.
fn advice_on_pasted_text(line: &str) -> Option<&'static str> {
    let line = line.strip_prefix('\u{feff}').unwrap_or(line);
    if line.trim_start().starts_with("```") {
        Some("; leave out Markdown's fence")
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{200b}', '\u{3000}', '\u{feff}']) {
        Some("; this line has a no-break or invisible space, so type it anew")
    } else {
        line.contains(['“', '”', '„', '‘', '’'])
            .then_some("; this line has curly quotes, and TOML needs straight ones")
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Document {
        ranks: u32,
    }

    #[rstest]
    #[case("\nrank = 1", "line 2: unknown key \"rank\"; did you mean \"ranks\"?")]
    #[case(
        "\u{feff}\r\n\r\nranks = '1'\r\n",
        "line 3: invalid type: string \"1\", expected a whole number without quotes"
    )]
    #[case("```toml\nranks = 1", "; leave out Markdown's fence")]
    #[case("ranks = “1”", "curly quotes, and TOML needs straight ones")]
    #[case("ranks = -1 # it’s few", "expected u32")]
    fn a_mistake_is_in_plain_words(#[case] text: &str, #[case] end: &str) {
        let message = parse::<Document>(text).unwrap_err().to_string();
        assert!(message.ends_with(end), "{message}");
    }

    #[test]
    fn a_file_from_windows_reads_like_any_other() {
        assert_eq!(parse("\u{feff}ranks = 2\r\n"), Ok(Document { ranks: 2 }));
    }
}
