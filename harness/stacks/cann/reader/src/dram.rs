//! The host memory that a 910C can reach, which SHMEM's transfers between device and host need.
//!
//! ```
//! use rankle_formats::dram::HostMemory;
//! use rankle_protocol::units::ByteUnits;
//!
//! let memory: HostMemory = "0x0000029580000000-0x00000295ffffffff 2G online".parse()?;
//! assert_eq!(memory.reachable(), 2.gib());
//! assert_eq!(memory.heaps_of(512.mib()), Ok(3));
//! assert!(memory.heaps_of(4.gib()).is_err());
//! # Ok::<(), rankle_formats::dram::Error>(())
//! ```

use std::ops::Range;
use std::str::FromStr;

use rankle_protocol::units::Bytes;
use rankle_text::input::excerpt;
use serde::Deserialize;

/// The command whose output [`HostMemory`] reads. It also reads the table of a plain `lsmem`.
pub const LSMEM: [&str; 5] = ["lsmem", "--bytes", "--json", "--output", "RANGE,STATE"];

/// The physical addresses that HCCS can reach.
pub const WINDOWS: [Range<u64>; 4] = [
    0x295_8000_0000..0x340_0000_0000,
    0xa95_8000_0000..0xb40_0000_0000,
    0x1295_8000_0000..0x1340_0000_0000,
    0x1a95_8000_0000..0x1b40_0000_0000,
];

/// What SHMEM adds to `local_mem_size` for its own use.
pub const HEAP_OVERHEAD: Bytes = Bytes(6 << 20);

/// A host's physical memory that is online.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostMemory {
    /// Ascending, and none overlaps another.
    ranges: Vec<Range<u64>>,
}

/// Why the output of `lsmem` could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no range, as when `lsmem` printed an error.
    #[error("no address range of lsmem in text that starts {0:?}")]
    NoRanges(String),
    /// A range is damaged.
    #[error("{0:?} is not an address range such as 0x100000000-0x17fffffff")]
    BadRange(String),
    /// The JSON is damaged, or lacks the column RANGE.
    #[error("the JSON of lsmem cannot be read: {0}")]
    Json(#[from] serde_json::Error),
}

/// Transfers between device and host are unsupported on this host at this size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{} of host memory lies in the HCCS windows, too little for a local_mem_size of {}",
    reachable.rounded(), local_mem_size.rounded())]
pub struct Shortfall {
    /// The memory in the windows.
    pub reachable: Bytes,
    /// What one PE asks for.
    pub local_mem_size: Bytes,
}

impl HostMemory {
    /// The memory in each of the [`WINDOWS`].
    pub fn in_windows(&self) -> [Bytes; 4] {
        WINDOWS.map(|window| {
            let overlap =
                |range: &Range<u64>| range.end.min(window.end).saturating_sub(range.start.max(window.start));
            Bytes(self.ranges.iter().map(overlap).sum())
        })
    }

    /// The memory in all windows. It is an upper bound, since some may be in use.
    pub fn reachable(&self) -> Bytes {
        Bytes(self.in_windows().iter().map(|bytes| bytes.0).sum())
    }

    /// Applies the rule of SHMEM's FAQ, that the windows hold some memory and at least `local_mem_size`.
    /// If they do, says how many PEs' heaps fit with their [`HEAP_OVERHEAD`], which can still be none.
    pub fn heaps_of(&self, local_mem_size: Bytes) -> Result<u64, Shortfall> {
        let reachable = self.reachable();
        if reachable.0 == 0 || reachable < local_mem_size {
            return Err(Shortfall { reachable, local_mem_size });
        }
        Ok(reachable.0 / (local_mem_size.0 + HEAP_OVERHEAD.0))
    }
}

#[derive(Deserialize)]
struct Listing {
    memory: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    range: String,
    state: Option<State>,
}

#[derive(PartialEq, Deserialize)]
enum State {
    #[serde(rename = "online")]
    Online,
    #[serde(rename = "offline", alias = "on->off", alias = "?")]
    Unusable,
}

impl FromStr for HostMemory {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let blocks = match text.find('{') {
            Some(start) => {
                Listing::deserialize(&mut serde_json::Deserializer::from_str(&text[start..]))?.memory
            }
            None => text.split(['\n', '\r']).filter_map(table_row).collect(),
        };
        if blocks.is_empty() {
            return Err(Error::NoRanges(excerpt(text.as_bytes(), 200)));
        }
        let mut ranges = Vec::new();
        for block in
            blocks.iter().filter(|block| block.state.as_ref().is_none_or(|state| *state == State::Online))
        {
            ranges.push(
                range(&block.range).ok_or_else(|| Error::BadRange(excerpt(block.range.as_bytes(), 200)))?,
            );
        }
        // A listing that was pasted twice must not count twice.
        ranges.sort_by_key(|range| range.start);
        let mut covered = 0;
        for range in &mut ranges {
            *range = range.start.max(covered)..range.end.max(covered);
            covered = range.end;
        }
        Ok(Self { ranges })
    }
}

fn table_row(line: &str) -> Option<Block> {
    let range = line.split_whitespace().find(|word| word.starts_with("0x"))?.to_owned();
    let state = line.split_whitespace().find_map(|word| serde_json::from_value(word.into()).ok());
    Some(Block { range, state })
}

/// `lsmem` gives the last address, not the one after it.
fn range(text: &str) -> Option<Range<u64>> {
    let address = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let (first, last) = text.split_once('-')?;
    Some(address(first)?..address(last)?.checked_add(1)?).filter(|range| !range.is_empty())
}
