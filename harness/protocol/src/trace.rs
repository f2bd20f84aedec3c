//! What the leak tracer writes: how much each backtrace of a process has taken and given back, round by round.

use std::collections::BTreeMap;
use std::ffi::CStr;

use serde::{Deserialize, Serialize};

use crate::backtrace::{Address, Frame};
use crate::sample::Resource;

/// The function that the tracer exports for `inject` to report a device's buffer. It takes the buffer's address or
/// handle, its size, and the place of its [`HoldingKind`] in [`HoldingKind::ALL`].
pub const TAKE_BUFFER: &CStr = c"rankle_take_buffer";
/// Likewise for a buffer that is given back. It takes the address or handle.
pub const RELEASE_BUFFER: &CStr = c"rankle_release_buffer";
/// Likewise for a buffer that can never be given back, since its address is about to mean another.
pub const ABANDON_BUFFER: &CStr = c"rankle_abandon_buffer";

crate::named_enum! {
    /// What a call has taken.
    pub enum HoldingKind as "kind of holding" {
        /// Bytes from `malloc` and its family.
        Heap = "heap",
        /// Bytes of mappings.
        Mapped = "mapped",
        /// A number of mappings.
        Maps = "maps",
        /// A number of file descriptors.
        Fds = "fds",
        /// A number of running threads.
        Threads = "threads",
        /// Bytes that are allocated on a device.
        Device = "device",
        /// Bytes on a device that are kept alive by an IPC handle or a mapping, whoever has allocated them.
        Attached = "attached",
        /// Bytes of pinned host memory.
        Pinned = "pinned",
        /// Bytes of managed memory.
        Managed = "managed",
    }
}

impl HoldingKind {
    /// The resource in whose samples it shows.
    pub const fn resource(self) -> Resource {
        match self {
            Self::Heap => Resource::Heap,
            Self::Mapped => Resource::Mapped,
            Self::Maps => Resource::Maps,
            Self::Fds => Resource::Fds,
            Self::Threads => Resource::Threads,
            Self::Device | Self::Attached => Resource::Device,
            Self::Pinned => Resource::Pinned,
            Self::Managed => Resource::Managed,
        }
    }
}

/// The last round that has ended on a rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RoundEnd {
    /// Its number, or 0 before the first.
    pub round: u32,
    /// The process that has ended it, or 0 if the clock has.
    pub process: u32,
}

/// An [`Address`] in short form: the number of its file in one process, and its offset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location(pub u32, pub u32);

/// One line of a rank's trace. It only lasts as long as its job, so it has no format version.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// The process that has written it.
    pub process: u32,
    /// Whether another process ends the rank's rounds.
    pub is_child: bool,
    /// The round in which the changes happened.
    pub round: u32,
    /// By how much the holdings of each site have changed. A site is one backtrace that takes one kind of holding.
    pub changes: Vec<(u32, i64)>,
    /// Those of the sites that the process has not reported before, each with its frames, the innermost first.
    pub sites: Vec<(u32, HoldingKind, Vec<Location>)>,
    /// The paths of the files in those frames.
    pub files: BTreeMap<u32, String>,
}

impl Report {
    /// The address of a frame of one of its sites.
    pub fn address(&self, Location(file, offset): Location) -> Address {
        Address { file: self.files.get(&file).cloned().unwrap_or_default().into(), offset: offset.into() }
    }
}

/// A backtrace whose holdings have grown from round to round.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrowingSite {
    /// What it takes.
    pub kind: HoldingKind,
    /// Whether it is in a process that the rank has started.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_child: bool,
    /// The mean growth per round after warm-up.
    pub per_round: u64,
    /// The frames, the innermost first.
    pub frames: Vec<Frame>,
}
