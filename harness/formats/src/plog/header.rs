//! The start of every record: `[LEVEL] MODULE(pid,process):YYYY-MM-DD-HH:MM:SS.mmm.uuu`.

use std::fmt;

use memchr::{memchr_iter, memrchr_iter};

use crate::text::Cursor;

const LEVELS: [&str; 5] = ["DEBUG", "INFO", "WARNING", "ERROR", "EVENT"];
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
    let module = cursor.word()?;
    cursor.expect("(")?;
    let pid = cursor.number()?;
    cursor.expect(",")?;
    let rest = cursor.rest();
    let mut pairs = rest.windows(2).take(LONGEST_PROCESS_NAME).take_while(|pair| pair[0] != b'\n');
    let length = pairs.position(|pair| pair == b"):")?;
    let mut cursor = Cursor::new(text, cursor.at() + length + 2);
    let time = Time::read(&mut cursor);
    if time.is_none() {
        // Without a time, `[tid]Function(1,x):` in a message would pass for a header.
        if !LEVELS.contains(&level) {
            return None;
        }
        cursor.take(|byte| !byte.is_ascii_whitespace() && byte != b'[');
    }
    let header = Header { level, module, pid, process: rest[..length].trim_ascii(), time };
    Some(Located { header, start, end: cursor.at() })
}

/// The writer's local time, to the microsecond. CANN gives no time zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time([u16; 8]);

impl Time {
    /// Each part's digits and the mark before it.
    const PARTS: [(usize, &str); 8] =
        [(4, ""), (2, "-"), (2, "-"), (2, "-"), (2, ":"), (2, ":"), (3, "."), (3, ".")];

    /// Leaves the cursor alone if no time comes next.
    pub(crate) fn read(cursor: &mut Cursor) -> Option<Self> {
        let mut ahead = *cursor;
        let mut parts = [0; 8];
        for (part, (digits, mark)) in parts.iter_mut().zip(Self::PARTS) {
            // Web pages and word processors put other hyphens in.
            let other_hyphen = |ahead: &mut Cursor| ["‐", "‑", "–"].iter().any(|hyphen| ahead.eat(hyphen));
            if !(ahead.eat(mark) || mark == "-" && other_hyphen(&mut ahead)) {
                return None;
            }
            *part = ahead.digits(digits)?;
        }
        *cursor = ahead;
        Some(Self(parts))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.0.iter().zip(Self::PARTS);
        parts.try_for_each(|(part, (digits, mark))| write!(f, "{mark}{part:0digits$}"))
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
