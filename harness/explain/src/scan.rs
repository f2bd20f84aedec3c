//! Reads one log in blocks, and notes where each phrase first stands in it.

use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr, memchr2, memrchr2};
use rankle_text::input::excerpt;

use crate::phrases::Matches;
use crate::tables::Tables;
use crate::time::Time;

/// Small enough to stay in the processor's cache between the passes over it.
const BLOCK: usize = 256 << 10;
/// The end of a log, which gets the slower searches. It holds all of a paste, and most of what a failing job prints.
const TAIL: usize = 64 << 10;
/// How far a phrase and its line are followed on either side of a hit.
const REACH: usize = 2 << 10;
/// The most of a line that is looked at, and quoted, before a phrase. A log may have no line breaks at all.
const LEAD: usize = 300;
const LONGEST_QUOTE: usize = 600;
const PAGE: usize = 4 << 10;

/// A line that has a phrase or an error.
#[derive(Debug, Clone)]
pub struct Line {
    pub number: u64,
    pub text: String,
    pub time: Option<Time>,
}

/// The first place of a phrase in a log.
#[derive(Clone)]
struct Hit {
    extent: Range<u64>,
    line: Line,
}

pub struct Scan<'a> {
    tables: &'a Tables<'a>,
    /// By the number of the phrase. Once a phrase is found, its repetitions cost next to nothing.
    hits: Vec<Option<Hit>>,
    /// What has left the buffer.
    bytes_before: u64,
    lines_before: u64,
    /// The byte that ends this log's lines.
    line_break: u8,
    /// How many lines were read.
    pub lines: u64,
    /// The first error line of the tail and its stack, if one was wanted.
    pub error: Option<(&'a str, Line)>,
}

impl<'a> Scan<'a> {
    pub fn new(tables: &'a Tables<'a>) -> Self {
        let hits = vec![None; tables.entries.len()];
        Self { tables, hits, bytes_before: 0, lines_before: 0, line_break: b'\n', lines: 0, error: None }
    }

    /// Searches all of `source`, with `room` as its buffer. What was read before an error is still searched.
    pub fn read(&mut self, mut source: impl Read, room: &mut Vec<u8>, wants_error: bool) -> io::Result<()> {
        // The kernel can take twice as long to copy a file's pages to a place that is just off a page's start.
        room.resize(PAGE + TAIL + BLOCK, 0);
        let start = room.as_ptr().addr().wrapping_neg() % PAGE;
        let buffer = &mut room[start..start + TAIL + BLOCK];
        let (mut filled, mut searched) = (0, 0);
        loop {
            match source.read(&mut buffer[filled..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(read @ 1..) => filled += read,
                end => {
                    self.finish(&buffer[..filled], searched, wants_error);
                    return end.map(drop);
                }
            }
            if filled == buffer.len() {
                self.search(buffer, searched..BLOCK + REACH);
                self.bytes_before += BLOCK as u64;
                self.lines_before += self.count_lines(&buffer[..BLOCK]);
                buffer.copy_within(BLOCK.., 0);
                (filled, searched) = (TAIL, REACH);
            }
        }
    }

    fn search(&mut self, text: &[u8], range: Range<usize>) {
        // Beside line feeds, carriage returns come from a progress bar, and `grep -n` ignores them too.
        let inner = text.trim_ascii_end();
        if self.bytes_before == 0 && memchr(b'\n', inner).is_none() && memchr(b'\r', inner).is_some() {
            self.line_break = b'\r';
        }
        self.tables.phrases.search(text, range, self);
    }

    fn finish(&mut self, text: &[u8], searched: usize, wants_error: bool) {
        // The two searches overlap, for the sake of a phrase that lies across the tail's start.
        let tail = text.len().saturating_sub(TAIL);
        self.search(text, searched..if tail == 0 { searched } else { tail + REACH });
        self.tables.phrases.search_wrapped(text, tail, self);
        if wants_error && let Some((found, stack)) = self.tables.first_error(&text[tail..]) {
            self.error = Some((stack, self.line(text, tail + found.start..tail + found.end)));
        }
        let mut last_line = text.iter().rev().take_while(|byte| **byte != self.line_break);
        let is_unfinished = last_line.any(|byte| !b"\r\n".contains(byte));
        self.lines = self.lines_before + self.count_lines(text) + u64::from(is_unfinished);
    }

    fn count_lines(&self, text: &[u8]) -> u64 {
        bytecount::count(text, self.line_break) as u64
    }

    /// The line on which `extent` starts. It is quoted up to the end of the line on which `extent` ends.
    fn line(&self, text: &[u8], extent: Range<usize>) -> Line {
        let before = line_start(text, extent.start);
        let rest = &text[extent.end..text.len().min(extent.end + REACH)];
        let end = extent.end + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let pieces = text[extent.start - before.len()..end].split(|byte| b"\0\r\n".contains(byte));
        Line {
            number: self.lines_before + self.count_lines(&text[..extent.start]) + 1,
            text: excerpt(&Vec::from_iter(pieces.filter(|it| !it.is_empty())).join(&b' '), LONGEST_QUOTE),
            time: Time::last_in(before).or_else(|| Time::last_in(&text[extent.start..end])),
        }
    }

    /// The number and the line of each phrase that was found, in the log's order. Of two that overlap, the longer
    /// phrase says more, and only it counts.
    pub fn found(&self) -> Vec<(usize, Line)> {
        let mut hits =
            Vec::from_iter(self.hits.iter().enumerate().filter_map(|(it, hit)| Some((it, hit.as_ref()?))));
        hits.sort_by_key(|(_, hit)| hit.extent.start);
        let weight = |phrase: usize| (self.tables.entries[phrase].phrase.len(), phrase);
        let overlap = |a: &Hit, b: &Hit| a.extent.start < b.extent.end && b.extent.start < a.extent.end;
        let counts = |(phrase, hit): &&(usize, &Hit)| {
            !hits.iter().any(|(rival, other)| overlap(hit, other) && weight(*rival) > weight(*phrase))
        };
        hits.iter().filter(counts).map(|(phrase, hit)| (*phrase, hit.line.clone())).collect()
    }
}

impl Matches for Scan<'_> {
    fn wants(&self, phrase: usize) -> bool {
        self.hits[phrase].is_none()
    }

    fn add(&mut self, phrase: usize, text: &[u8], extent: Range<usize>) {
        if !self.tables.is_harmless(line_start(text, extent.start)) {
            let in_log = self.bytes_before + extent.start as u64..self.bytes_before + extent.end as u64;
            self.hits[phrase] = Some(Hit { extent: in_log, line: self.line(text, extent) });
        }
    }
}

/// What stands before `offset` on its line.
fn line_start(text: &[u8], offset: usize) -> &[u8] {
    let before = &text[offset.saturating_sub(LEAD)..offset];
    &before[memrchr2(b'\n', b'\r', before).map_or(0, |line_break| line_break + 1)..]
}
