//! The host's copy of the one device buffer that a collective works on.
//!
//! It holds the scalar of a premulsum, and then the terms and the result with guard zones around them.

use std::fmt;
use std::ops::Range;

use rankle_protocol::guard;
use rankle_protocol::workload::CclCollective;
use rankle_workload::Job;

use super::collectives::Combination;
use super::data::{Data, PERIOD};

/// The least length of a guard zone, and what aligned terms and results start at a multiple of.
const GUARD: usize = 4096;

pub struct Image<'a> {
    pub bytes: Vec<u8>,
    pub terms: Range<usize>,
    pub result: Range<usize>,
    zones: Vec<(&'static str, Range<usize>)>,
    combination: &'a Combination,
    data: &'a Data,
    rank: u32,
}

impl<'a> Image<'a> {
    /// The buffer of `rank` before the collective.
    pub fn new(combination: &'a Combination, data: &'a Data, rank: u32) -> Self {
        let size = data.format.bytes();
        let block = combination.count * size;
        let (all_blocks, own_block) = (block * data.ranks as usize, block * rank as usize);
        // The lengths of the terms and of the result, and where each starts when they overlap.
        let (lengths, starts) = match combination.collective {
            CclCollective::Reduce | CclCollective::Gather if rank != data.root() => ([block, 0], [0, 0]),
            CclCollective::Scatter if rank != data.root() => ([0, block], [0, 0]),
            CclCollective::Allgather | CclCollective::Gather => ([block, all_blocks], [own_block, 0]),
            CclCollective::ReduceScatter | CclCollective::Scatter => ([all_blocks, block], [0, own_block]),
            CclCollective::Alltoall => ([all_blocks, all_blocks], [0, 0]),
            _ => ([block, block], [0, 0]),
        };
        let skew = if combination.layout.is_aligned() { 0 } else { size };
        let first = 2 * GUARD + skew;
        let starts = match combination.layout.is_in_place() {
            true => starts.map(|start| first + start),
            false => [first, (first + lengths[0] + GUARD).next_multiple_of(GUARD) + 3 * skew],
        };
        let [terms, result] = [0, 1].map(|it| starts[it]..starts[it] + lengths[it]);
        let end = terms.end.max(result.end);
        let mut zones = vec![("before the buffers", GUARD..first), ("past the result", end..end + GUARD)];
        if !combination.layout.is_in_place() {
            zones.push(("between the terms and the result", terms.end..result.start));
        }

        let mut bytes = vec![0; end + GUARD];
        bytes[..size].copy_from_slice(&data.scalar(rank).to_le_bytes()[..size]);
        zones.iter().for_each(|(_, zone)| guard::fill(&mut bytes[zone.clone()]));
        let pattern = one_period(terms.len(), size, |index| data.term(rank, index));
        for chunk in bytes[terms.clone()].chunks_mut(PERIOD * size) {
            chunk.copy_from_slice(&pattern[..chunk.len()]);
        }
        Self { bytes, terms, result, zones, combination, data, rank }
    }

    /// Records whatever is wrong with the buffer after the collective.
    pub fn verify(&self, job: &Job) {
        let Self { combination, data, rank, .. } = *self;
        let result = |element: &dyn Fn(usize) -> u64| {
            self.verify_part(job, "the result", self.result.clone(), element)
        };
        // The result has a block from each rank, which took it from this index of its terms.
        let blocks = |first: usize| {
            let length = self.result.len() / data.ranks as usize;
            for sender in 0..data.ranks {
                let start = self.result.start + sender as usize * length;
                let name = format!("rank {sender}'s block");
                self.verify_part(job, &name, start..start + length, &|index| {
                    data.term(sender, first + index)
                });
            }
        };
        let own_block = rank as usize * combination.count;
        match combination.collective {
            CclCollective::Allreduce | CclCollective::Reduce => result(&|index| data.reduced(index)),
            CclCollective::ReduceScatter => result(&|index| data.reduced(own_block + index)),
            CclCollective::Broadcast => result(&|index| data.term(data.root(), index)),
            CclCollective::Scatter => result(&|index| data.term(data.root(), own_block + index)),
            CclCollective::SendRecv => {
                result(&|index| data.term((rank + data.ranks - 1) % data.ranks, index))
            }
            CclCollective::Allgather | CclCollective::Gather => blocks(0),
            CclCollective::Alltoall => blocks(own_block),
        }
        if !combination.layout.is_in_place() {
            self.verify_part(job, "the input", self.terms.clone(), &|index| data.term(rank, index));
        }
        for (place, zone) in &self.zones {
            job.verify_guard(format_args!("{place} of the {combination}"), &self.bytes[zone.clone()]);
        }
    }

    fn verify_part(&self, job: &Job, name: &str, part: Range<usize>, element: &dyn Fn(usize) -> u64) {
        let (bytes, size) = (&self.bytes[part], self.data.format.bytes());
        let pattern = one_period(bytes.len(), size, element);
        if !bytes.chunks(PERIOD * size).all(|chunk| pattern.starts_with(chunk)) {
            let right = |index| Bits(&pattern[index % PERIOD * size..][..size]);
            let arrived = Vec::from_iter(bytes.chunks(size).map(Bits));
            job.verify(&format!("{name} of the {}", self.combination), &arrived, right);
        }
    }
}

/// The bytes that repeat in a part of `length` bytes, whose elements have `size` bytes.
fn one_period(length: usize, size: usize, element: impl Fn(usize) -> u64) -> Vec<u8> {
    let mut bytes = vec![0; length.min(PERIOD * size)];
    for (index, place) in bytes.chunks_mut(size).enumerate() {
        place.copy_from_slice(&element(index).to_le_bytes()[..size]);
    }
    bytes
}

/// An element, which is shown in hexadecimal.
#[derive(PartialEq)]
struct Bits<'a>(&'a [u8]);

impl fmt::Display for Bits<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("0x")?;
        self.0.iter().rev().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
