//! The start of every record: `[LEVEL] MODULE(pid,process):YYYY-MM-DD-HH:MM:SS.mmm.uuu`.

use memchr::{memchr_iter, memrchr_iter};

use super::Time;
use crate::cursor::Cursor;

pub(super) const ERROR: &str = "ERROR";
pub(super) const NON_ERROR_LEVELS: [&str; 6] = ["DEBUG", "INFO", "WARNING", "EVENT", "TRACE", "OPLOG"];
const LONGEST_PROCESS_NAME: usize = 64;

/// Who wrote a record, and when.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header<'a> {
    /// Such as `ERROR`; a number if CANN does not know the level.
    pub level: &'a str,
    /// Such as `HCCL`.
    pub module: &'a str,
    /// On a device's own log, a process of that device.
    pub pid: u32,
    /// May be empty, and need not be UTF-8.
    pub process: &'a [u8],
    /// `None` where it was blanked out, as in the vendor's manual.
    pub time: Option<Time>,
}

/// A header and where it starts and ends.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Located<'a> {
    pub header: Header<'a>,
    pub start: usize,
    pub end: usize,
}

/// Every header in `text`, wherever on its line it stands.
pub fn headers(text: &str) -> impl Iterator<Item = Header<'_>> {
    all(text.as_bytes()).map(|found| found.header)
}

pub(crate) fn all(text: &[u8]) -> impl Iterator<Item = Located<'_>> {
    memchr_iter(b'[', text).filter_map(|start| at(text, start))
}

/// The last header that starts before `limit`.
pub(super) fn before(text: &[u8], limit: usize) -> Option<Located<'_>> {
    memrchr_iter(b'[', &text[..limit]).find_map(|start| at(text, start))
}

pub(super) fn at(text: &[u8], start: usize) -> Option<Located<'_>> {
    let mut cursor = Cursor::new(text, start);
    cursor.expect("[")?;
    if !cursor.rest().first().is_some_and(|first| first.is_ascii_uppercase() || first.is_ascii_digit()) {
        return None;
    }
    let level = cursor.word()?;
    cursor.expect("]")?;
    after_level(text, cursor.at(), level).map(|(header, end)| Located { header, start, end })
}

/// The header whose module is at `start`, and its end.
pub(super) fn after_level<'a>(text: &'a [u8], start: usize, level: &'a str) -> Option<(Header<'a>, usize)> {
    let mut cursor = Cursor::new(text, start);
    let module = cursor.word()?;
    cursor.expect("(")?;
    let pid = cursor.number()?;
    cursor.expect(",")?;
    let (name_start, rest) = (cursor.at(), cursor.rest());
    let name = rest.iter().take(LONGEST_PROCESS_NAME).take_while(|byte| !b"\r\n".contains(byte));
    let (length, mut cursor) =
        name.enumerate().filter(|(_, byte)| **byte == b')').find_map(|(length, _)| {
            let mut cursor = Cursor::new(text, name_start + length + 1);
            cursor.eat(":").then_some((length, cursor))
        })?;
    let time = Time::read(&mut cursor);
    if time.is_none() {
        // Without a time, `[tid]Function(1,x):` in a message would pass for a header.
        if level != ERROR && !NON_ERROR_LEVELS.contains(&level) {
            return None;
        }
        cursor.take(|byte| !byte.is_ascii_whitespace() && byte != b'[');
    }
    Some((Header { level, module, pid, process: rest[..length].trim_ascii(), time }, cursor.at()))
}
