//! The same statistics as columns: `/proc/svm/*/summary`, and the kernel log of some drivers.

use super::record::{Amount, MemoryRecord};
use crate::cursor::Cursor;

/// A table that is being read.
pub(super) struct Table {
    pid: Option<u32>,
    pid_column: bool,
}

pub(super) enum Line<'a> {
    Row(MemoryRecord<'a>),
    BadRow,
    NoRow,
    AfterTable,
}

impl Table {
    /// The table under `line`, if that is its heading.
    pub fn under(line: &[u8]) -> Option<Self> {
        let has = |word: &str| memchr::memmem::find(line, word.as_bytes()).is_some();
        (has("Mem_type") && has("Alloced_peak_size")).then(|| Self { pid: None, pid_column: has("Hostpid") })
    }

    pub fn read<'a>(&mut self, line: &'a [u8]) -> Line<'a> {
        let mut cursor = Cursor::new(line, 0);
        if cursor.skip_past("Hostpid=").is_some() {
            self.pid = cursor.number();
            return Line::NoRow;
        }
        let text = str::from_utf8(line).unwrap_or_default();
        // The kernel's prefix ends in a bracket that can touch the first cell.
        let cells: Vec<_> = text.rsplit(']').next().unwrap_or(text).split_whitespace().collect();
        let is_start =
            |pair: &[&str]| (pair[0] == "NA" || device(pair[0]).is_some()) && pair[1].contains("MEM");
        match cells.windows(2).position(is_start) {
            Some(start) => self.row(&cells[..start], &cells[start..]).map_or(Line::BadRow, Line::Row),
            None if line.trim_ascii().is_empty() => Line::NoRow,
            None => Line::AfterTable,
        }
    }

    fn row<'a>(&self, before: &[&str], cells: &[&'a str]) -> Option<MemoryRecord<'a>> {
        let &[dev, attr, module, id, current, peak, allocations, frees] = cells else {
            return None;
        };
        let word = |cell: &'a str| Cursor::new(cell.as_bytes(), 0).word().filter(|word| *word == cell);
        let amount = Amount::Allocated {
            module_id: id.parse().ok()?,
            current: current.parse().ok()?,
            peak: peak.parse().ok()?,
            alloc_cnt: Some(allocations.parse().ok()?),
            free_cnt: Some(frees.parse().ok()?),
        };
        let pid = if self.pid_column { Some(before.last()?.parse().ok()?) } else { self.pid };
        Some(MemoryRecord { pid, attr: word(attr)?, dev: device(dev), module: Some(word(module)?), amount })
    }
}

pub(super) fn device(word: &str) -> Option<u32> {
    word.strip_prefix("dev")?.parse().ok()
}
