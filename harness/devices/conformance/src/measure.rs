//! Measures what a driver is free to choose: where it puts buffers, and how much memory they take.

use std::ops::Range;

use crate::MIB;
use crate::peer::Peer;

/// A vendor's calls for device memory.
pub struct Memory {
    pub start: fn(),
    pub device_name: fn() -> String,
    pub allocate: fn(usize) -> usize,
    pub free: fn(usize),
    pub free_bytes: fn() -> usize,
    pub share: Option<Share>,
}

/// Gives a buffer of [`SHARED`] bytes, and a peer that has it open until it is resumed.
type Share = fn() -> (usize, Peer);

pub const SHARED: usize = 256 * MIB;

pub struct Measurement {
    /// `addresses` or `size`. A size is in bytes.
    pub topic: &'static str,
    pub name: &'static str,
    needs_peer: bool,
    take: fn(&Memory) -> String,
}

const fn alone(topic: &'static str, name: &'static str, take: fn(&Memory) -> String) -> Measurement {
    Measurement { topic, name, needs_peer: false, take }
}

const fn with_peer(topic: &'static str, name: &'static str, take: fn(&Memory) -> String) -> Measurement {
    Measurement { topic, name, needs_peer: true, take }
}

const MEASUREMENTS: &[Measurement] = &[
    alone("addresses", "reused_for_the_same_size", |it| (it.overlaps([4 * MIB; 2]) > 0).to_string()),
    alone("addresses", "reused_for_a_larger_buffer", |it| (it.overlaps([4 * MIB, 6 * MIB]) > 0).to_string()),
    // These are the sizes in the leak cases.
    alone("addresses", "reuses_among_8_growing_buffers", |it| {
        it.overlaps((1..=8).map(|round| round * 2 * MIB)).to_string()
    }),
    with_peer("addresses", "reused_while_a_peer_has_it_open", |it| it.is_reused_under_a_peer().to_string()),
    alone("size", "buffer_of_1_kib", |it| it.taken_by(1024).to_string()),
    alone("size", "buffer_of_1_mib_and_a_byte", |it| it.taken_by(MIB + 1).to_string()),
    alone("size", "buffer_of_3_mib", |it| it.taken_by(3 * MIB).to_string()),
    alone("size", "buffer_of_256_mib", |it| it.taken_by(256 * MIB).to_string()),
    with_peer("size", "freed_256_mib_that_a_peer_has_open", |it| it.kept_by_a_peer().to_string()),
];

impl Memory {
    /// The measurements that these calls can take.
    pub fn measurements(&self) -> impl Iterator<Item = &'static Measurement> {
        MEASUREMENTS.iter().filter(|measurement| self.share.is_some() || !measurement.needs_peer)
    }

    /// Starts the driver and gives the result: a number, `true` or `false`.
    pub fn measure(&self, measurement: &Measurement) -> String {
        (self.start)();
        (measurement.take)(self)
    }

    /// Allocates and frees buffers of these sizes in turn, and counts those that overlap an earlier one.
    fn overlaps(&self, sizes: impl IntoIterator<Item = usize>) -> usize {
        let mut earlier: Vec<Range<usize>> = Vec::new();
        let overlaps = |bytes: &usize| {
            let start = (self.allocate)(*bytes);
            (self.free)(start);
            let overlaps = earlier.iter().any(|old| old.start < start + bytes && start < old.end);
            earlier.push(start..start + bytes);
            overlaps
        };
        sizes.into_iter().filter(overlaps).count()
    }

    fn taken_by(&self, bytes: usize) -> usize {
        let before = (self.free_bytes)();
        (self.allocate)(bytes);
        before.saturating_sub((self.free_bytes)())
    }

    /// The address of a freed buffer, and the peer that still has it open.
    fn freed_under_a_peer(&self) -> (usize, Peer) {
        let (buffer, peer) = self.share.expect("these calls cannot share a buffer")();
        (self.free)(buffer);
        (buffer, peer)
    }

    fn is_reused_under_a_peer(&self) -> bool {
        let (freed, _peer) = self.freed_under_a_peer();
        (self.allocate)(SHARED).abs_diff(freed) < SHARED
    }

    fn kept_by_a_peer(&self) -> usize {
        let (_, mut peer) = self.freed_under_a_peer();
        let while_open = (self.free_bytes)();
        peer.resume();
        (self.free_bytes)().saturating_sub(while_open)
    }
}

/// What a driver has written into `bytes`, on one line.
pub fn text(bytes: &[u8]) -> String {
    let written = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(written).replace(char::is_control, " ")
}
