//! Finds the records that matter in a stream, and passes over all others without parsing them.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use memchr::{memchr_iter, memchr2, memchr2_iter, memrchr_iter, memrchr2};
use rankle_protocol::units::{ByteUnits, Bytes};
use regex::bytes::Regex;

use super::damaged::{self, Finding};
use super::header::{self, Header};
use super::record::MemoryRecord;
use super::repair::Repaired;
use super::statistics::{self, Parsed, Reason};
use super::table::{Line, Table};
use super::words;
use crate::cursor::Cursor;
use crate::errmsg::Message;
use crate::text::{NO_BREAK_SPACE, pattern, plain};

/// Small enough to stay in the processor's cache between the passes over it.
const BLOCK: usize = 128 << 10;
/// How far a record can reach on either side of a hit. CANN cuts its records at 1,024 bytes.
const REACH: usize = 2 << 10;
/// The most lines that a record is taken to be wrapped over, on either side of a hit.
const WRAPS: usize = 12;
const PAGE: usize = 4 << 10;
pub(super) const DAMAGED_HEADER: Reason = "its header is damaged";

pub(super) enum Entry<'a> {
    Memory(MemoryRecord<'a>, Option<Header<'a>>),
    Error(Header<'a>, &'a [u8]),
    Message(Message),
    HcclBuffer(Header<'a>, Bytes),
    Unreadable(&'a [u8], Reason),
}

/// Calls `found` with the line number of each entry, and with what stands before it on that line.
/// What was read before an error is still scanned.
pub(super) fn scan(mut source: impl Read, found: &mut dyn FnMut(u64, &[u8], Entry)) -> io::Result<()> {
    let mut scanner = Scanner {
        found,
        next: 0,
        floor: 0,
        no_memory_before: 0,
        no_message_before: 0,
        counted: 0,
        line: 1,
        line_break: None,
        unchecked: 0,
        is_at_line_start: true,
        table: None,
    };
    // The kernel can take twice as long to copy a file's pages to a place that is just off a page's start.
    let mut room = vec![0; PAGE + BLOCK];
    let start = room.as_ptr().addr().wrapping_neg() % PAGE;
    let buffer = &mut room[start..start + BLOCK];
    let mut filled = 0;
    loop {
        match source.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(read @ 1..) => filled += read,
            end => {
                scanner.scan(&buffer[..filled], filled);
                return end.map(drop);
            }
        }
        if filled == BLOCK {
            scanner.scan(buffer, BLOCK - REACH);
            let done = BLOCK - 2 * REACH;
            scanner.discard(buffer, done);
            buffer.copy_within(done.., 0);
            filled -= done;
        }
    }
}

struct Scanner<'f> {
    found: &'f mut dyn FnMut(u64, &[u8], Entry),
    /// The offset at which the search continues.
    next: usize,
    /// The end of the last memory record, which the next one cannot reach into.
    floor: usize,
    /// Hits before these offsets have been examined, so a long line of false hits is examined only once.
    no_memory_before: usize,
    no_message_before: usize,
    /// `line` is the number of the line that `counted` is on.
    counted: usize,
    line: u64,
    /// The byte that ends this log's lines.
    line_break: Option<u8>,
    /// The offset at which the check for damaged headers continues.
    unchecked: usize,
    is_at_line_start: bool,
    table: Option<Table>,
}

impl Scanner<'_> {
    /// Handles the hits that start before `limit`.
    fn scan(&mut self, text: &[u8], limit: usize) {
        // Choose the line break. If there are line feeds, carriage returns come from a progress bar, and `grep -n`
        // ignores them too.
        self.line_break.get_or_insert_with(|| {
            let inner = text.trim_ascii_end();
            if inner.contains(&b'\r') && !inner.contains(&b'\n') { b'\r' } else { b'\n' }
        });
        while self.next < limit {
            if self.table.is_some() {
                self.table_line(text);
                continue;
            }
            let Some(hit) = words::find(text, self.next).filter(|hit| hit.start < limit) else {
                self.next = limit;
                break;
            };
            self.check_headers(text, hit.start);
            self.next = hit.end;
            let text = &text[..text.len().min(hit.start + REACH)];
            match &text[hit.clone()] {
                b"ERROR]" => self.error(text, hit.start),
                b"BUFFSIZE set" => self.hccl_buffer(text, hit),
                [b'[' | b'E' | b'9', ..] => self.message(text, hit.start),
                _ => self.memory(text, hit.start),
            }
        }
        self.check_headers(text, limit);
    }

    /// Looks for a damaged header on each line that starts before `limit`.
    fn check_headers(&mut self, text: &[u8], limit: usize) {
        let from = self.unchecked;
        if from >= limit {
            return;
        }
        let later = memchr2_iter(b'\n', b'\r', &text[from..limit - 1]).map(|at| from + at + 1);
        let starts = self.is_at_line_start.then_some(from).into_iter().chain(later);
        for start in starts.filter(|&start| !damaged::is_non_error(&text[start..])) {
            let text = &text[..text.len().min(start + REACH)];
            let end = line_end(text, start);
            damaged::examine(text, start..end, |finding| match finding {
                Finding::Error(header, message) => self.report_error(text, start, header, message),
                Finding::Unreadable => {
                    self.report(text, start, Entry::Unreadable(&text[start..end], DAMAGED_HEADER))
                }
            });
        }
        (self.unchecked, self.is_at_line_start) = (limit, b"\r\n".contains(&text[limit - 1]));
    }

    fn discard(&mut self, text: &[u8], length: usize) {
        self.count_lines(text, self.counted.max(length));
        for place in [&mut self.next, &mut self.counted, &mut self.unchecked] {
            *place -= length;
        }
        for place in [&mut self.floor, &mut self.no_memory_before, &mut self.no_message_before] {
            *place = place.saturating_sub(length);
        }
    }

    fn count_lines(&mut self, text: &[u8], to: usize) {
        let breaks = |range| bytecount::count(&text[range], self.line_break.unwrap_or(b'\n')) as u64;
        if to >= self.counted {
            self.line += breaks(self.counted..to);
        } else {
            self.line -= breaks(to..self.counted);
        }
        self.counted = to;
    }

    fn report(&mut self, text: &[u8], at: usize, entry: Entry) {
        self.count_lines(text, at);
        let before = &text[at.saturating_sub(REACH)..at];
        let prefix = &before[memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1)..];
        (self.found)(self.line, prefix, entry);
    }

    fn earliest(&self, hit: usize) -> usize {
        self.floor.max(hit.saturating_sub(REACH)).min(hit)
    }

    fn line_around(&self, text: &[u8], hit: usize) -> Range<usize> {
        let earliest = self.earliest(hit);
        let start = memrchr2(b'\n', b'\r', &text[earliest..hit]).map_or(earliest, |at| earliest + at + 1);
        start..line_end(text, hit)
    }

    fn repaired_around(&self, text: &[u8], hit: usize) -> Repaired {
        let earliest = self.earliest(hit);
        let start = memrchr_iter(b'\n', &text[earliest..hit]).nth(WRAPS).map_or(earliest, |at| earliest + at);
        let end = memchr_iter(b'\n', &text[hit..]).nth(WRAPS).map_or(text.len(), |at| hit + at);
        Repaired::new(text, start..end)
    }

    fn memory(&mut self, text: &[u8], hit: usize) {
        if hit < self.no_memory_before {
            return;
        }
        let line = self.line_around(text, hit);
        let on_line = statistics::covering(&text[line.clone()], hit - line.start);
        let on_line =
            on_line.map(|it| Parsed { span: line.start + it.span.start..line.start + it.span.end, ..it });
        let repaired;
        let parsed = match on_line {
            Ok(whole) if whole.header.is_some_and(|header| header.time.is_some()) => Ok(whole),
            on_line => {
                repaired = self.repaired_around(text, hit);
                let joined = statistics::covering(&repaired.text, repaired.place_of(hit));
                match (joined.map(|it| Parsed { span: repaired.origin_of(it.span), ..it }), on_line) {
                    (Ok(joined), Ok(alone)) if joined.record.pid.is_none() => Ok(alone),
                    (joined, on_line) => joined.or(on_line),
                }
            }
        };
        match parsed {
            Ok(Parsed { record, header, span }) => {
                self.report(text, span.start, Entry::Memory(record, header));
                (self.next, self.floor) = (self.next.max(span.end), span.end);
            }
            Err(reason) => self.no_record(text, hit, line, reason),
        }
    }

    fn no_record(&mut self, text: &[u8], hit: usize, line: Range<usize>, reason: Reason) {
        let own_header = header::before(&text[line.clone()], hit - line.start);
        let start = line.start + own_header.map_or(0, |found| found.start);
        let end = record_end(text, hit);
        self.table = Table::under(&text[line.clone()]);
        if self.table.is_some() {
            self.next = self.next.max(line.end);
        } else if statistics::claimed(&text[start..end]) {
            self.report(text, start, Entry::Unreadable(&text[start..end], reason));
            (self.next, self.floor) = (self.next.max(end), end);
        } else {
            self.no_memory_before = end.min(hit + REACH / 2);
        }
    }

    fn table_line(&mut self, text: &[u8]) {
        let start = self.next;
        let line = &text[start..line_end(&text[..text.len().min(start + REACH)], start)];
        match self.table.as_mut().map_or(Line::AfterTable, |table| table.read(line)) {
            Line::Row(record) => self.report(text, start, Entry::Memory(record, None)),
            Line::BadRow => {
                self.report(text, start, Entry::Unreadable(line, "it does not fill the table's columns"))
            }
            Line::NoRow => {}
            Line::AfterTable => return self.table = None,
        }
        self.next = start + line.len().max(1);
        self.floor = self.next;
    }

    fn error(&mut self, text: &[u8], hit: usize) {
        static BROKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ERROR\]\s*[A-Z]+\(\d"));
        let whole = hit.checked_sub(1).and_then(|start| header::at(text, start));
        let repaired;
        let found = match whole.filter(|found| found.header.time.is_some()) {
            Some(found) => Some((found.header, found.end)),
            None => {
                const LONGEST_HEADER: usize = 256;
                repaired = Repaired::new(
                    text,
                    self.earliest(hit).max(hit.saturating_sub(32))..text.len().min(hit + LONGEST_HEADER),
                );
                let joined =
                    repaired.place_of(hit).checked_sub(1).and_then(|start| header::at(&repaired.text, start));
                let joined = joined.filter(|found| found.header.time.is_some());
                let joined =
                    joined.map(|found| (found.header, repaired.origin_of(found.start..found.end).end));
                joined.or(whole.map(|found| (found.header, found.end)))
            }
        };
        let without_bracket = || header::after_level(text, hit + "ERROR]".len(), header::ERROR);
        if let Some((header, message)) =
            found.or_else(|| without_bracket().filter(|(it, _)| it.time.is_some()))
        {
            return self.report_error(text, hit, header, message);
        }
        let record =
            &text[self.line_around(text, hit).start.max(hit.saturating_sub(1))..record_end(text, hit)];
        if BROKEN.is_match(&text[hit..]) || damaged::has_header_fragment(record) {
            self.report(text, hit, Entry::Unreadable(record, DAMAGED_HEADER));
        }
    }

    fn report_error(&mut self, text: &[u8], at: usize, header: Header, message: usize) {
        let mut end = record_end(text, message);
        while let Some(further) = indented_line_after(text, end) {
            end = further;
        }
        self.report(text, at, Entry::Error(header, &plain(&text[message..end])));
    }

    fn message(&mut self, text: &[u8], hit: usize) {
        if hit < self.no_message_before {
            return;
        }
        let line = self.line_around(text, hit);
        if let Some(message) = Message::starting_on_first_line(&plain(&text[line.start..])) {
            self.report(text, hit, Entry::Message(message));
            self.next = self.next.max(record_end(text, hit));
        } else {
            self.no_message_before = line.end.min(hit + REACH / 2);
        }
    }

    /// `HCCL_BUFFSIZE set by environment to [200]M`
    fn hccl_buffer(&mut self, text: &[u8], hit: Range<usize>) {
        let line = self.line_around(text, hit.start);
        let mut cursor = Cursor::new(&text[..line.end], hit.end);
        let size =
            cursor.skip_past("to [").and_then(|()| cursor.number::<u32>()).filter(|_| cursor.eat("]M"));
        let found = header::before(&text[line.clone()], hit.start - line.start);
        if let Some((found, size)) = found.zip(size) {
            self.report(
                text,
                line.start + found.start,
                Entry::HcclBuffer(found.header, u64::from(size).mib()),
            );
        }
    }
}

fn line_end(text: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |at| from + at)
}

/// The end of the line, or the next header where two records share one.
fn record_end(text: &[u8], from: usize) -> usize {
    let end = line_end(text, from);
    header::all(&text[from..end]).next().map_or(end, |found| from + found.start)
}

/// The end of the line after `end`, if that continues a wrapped record.
fn indented_line_after(text: &[u8], end: usize) -> Option<usize> {
    let rest = ["\r\n", "\n", "\r"]
        .iter()
        .find_map(|end_of_line| text[end..].strip_prefix(end_of_line.as_bytes()))?;
    let start = text.len() - rest.len();
    [" ", "\t", NO_BREAK_SPACE]
        .iter()
        .any(|blank| rest.starts_with(blank.as_bytes()))
        .then(|| line_end(text, start))
        .filter(|&end| record_end(text, start) == end && !text[start..end].trim_ascii().is_empty())
}
