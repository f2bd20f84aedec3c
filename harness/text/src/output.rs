//! Writing for terminals and pipes: safe text, sizes, tables and JSON lines.

use std::io::{self, Write};

use rankle_protocol::units::Bytes;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// The version of the JSON objects that [`json_line`] writes.
pub const SCHEMA: u32 = 1;

/// A writer that discards its output once the reader has gone, as under `| head`, so that the
/// work goes on and the exit status stays true.
#[derive(Debug)]
pub struct Pipe<W>(pub W);

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(otherwise),
        result => result,
    }
}

/// `eprintln!`, but a standard error that is closed or full is no reason to panic.
#[macro_export]
macro_rules! tell {
    ($($words:tt)*) => {{
        let _ = ::std::io::Write::write_fmt(&mut ::std::io::stderr(), format_args!("{}\n", format_args!($($words)*)));
    }};
}

/// Writes `value` as one line of JSON, with the schema version added.
pub fn json_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    #[derive(Serialize)]
    struct Line<'a, T> {
        schema: u32,
        #[serde(flatten)]
        value: &'a T,
    }
    let schema = SCHEMA;
    serde_json::to_writer(&mut *out, &Line { schema, value })?;
    writeln!(out)
}

/// Such as `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    Bytes(bytes).rounded()
}

/// The difference with its sign, such as `+1.5 MiB`.
pub fn size_change(before: u64, after: u64) -> String {
    let sign = if after < before { '-' } else { '+' };
    format!("{sign}{}", size(after.abs_diff(before)))
}

/// Makes untrusted text safe to show on one line of a terminal. Control characters, line breaks
/// among them, and the marks that reorder text become escapes such as `\n` and `\u{1b}`.
pub fn printable(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Writes aligned columns. A heading that starts with `>` aligns its column to the right.
pub fn table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    out.write_all(columns(&headings, rows.into_iter().map(Vec::from)).as_bytes())
}

/// The text of a [`table`] with any number of columns. Cells are as wide as a terminal shows them.
pub fn columns(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut lines =
        vec![Vec::from_iter(headings.iter().map(|heading| printable(heading.trim_start_matches('>'))))];
    lines.extend(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect()));
    let width = |column: usize| lines.iter().map(|line| line[column].width()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..headings.len()).map(width));
    let aligned = |line: &Vec<String>| {
        let cells = line.iter().zip(&widths).zip(headings).map(|((cell, width), heading)| {
            let padding = " ".repeat(width - cell.width());
            if heading.starts_with('>') { format!("{padding}{cell}  ") } else { format!("{cell}{padding}  ") }
        });
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    lines.iter().map(aligned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn wide_characters_keep_columns_aligned() {
        let rows = [["内存", "1"], ["heap", "1024"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(super::columns(&["a", ">b"], rows), "a        b\n内存     1\nheap  1024\n");
    }

    #[rstest::rstest]
    #[case("plain \"text\" 内存", "plain \"text\" 内存")]
    #[case("\x1b[2Ja\r\nb\u{9b}\x7f", r"\u{1b}[2Ja\r\nb\u{9b}\u{7f}")]
    #[case("a\u{202e}b", r"a\u{202e}b")]
    fn escapes_only_what_a_terminal_acts_on(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(super::printable(text), shown);
    }
}
