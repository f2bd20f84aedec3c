//! Shared virtual memory: ranges of the program's own memory that GPUs use at the same addresses.
//!
//! ROCr registers host memory in this way, and never takes it back: a range ends when the CPU unmaps it. Pages stay on
//! the host, so a range's locations are only remembered.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};

use crate::abi::{INVALID, Result, structs};
use crate::process::Process;

const PREFERRED_LOCATION: u32 = 0;
const PREFETCH_LOCATION: u32 = 1;
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

const HOST: u32 = 0;
const NOWHERE: u32 = u32::MAX;

/// The flags say that the host has access, and that it is coherent.
const DEFAULTS: Settings =
    Settings { preferred: NOWHERE, prefetched: NOWHERE, flags: 0b11, granularity: 9, in_place: 0 };

structs! {
    pub struct Attribute { kind: u32, value: u32 }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Settings {
    preferred: u32,
    prefetched: u32,
    flags: u32,
    granularity: u32,
    /// A bit for each GPU whose access must not move the pages.
    in_place: u128,
}

pub struct Svm {
    /// Only the ranges that differ from the defaults.
    settings: RangeMap<usize, Settings>,
    /// What each GPU may use.
    accessible: Vec<RangeSet<usize>>,
}

impl Svm {
    pub fn new(gpus: usize) -> Self {
        Self { settings: RangeMap::new(), accessible: vec![RangeSet::new(); gpus] }
    }

    /// The range around `address` that a GPU may use.
    pub fn accessible(&self, device: u32, address: usize) -> Option<Range<usize>> {
        self.accessible[device as usize].get(&address).cloned()
    }

    pub fn forget(&mut self, range: Range<usize>) {
        self.accessible.iter_mut().for_each(|ranges| ranges.remove(range.clone()));
        self.settings.remove(range);
    }

    pub fn set(
        &mut self,
        process: &Process,
        range: &Range<usize>,
        Attribute { kind, value }: Attribute,
    ) -> Result {
        let mut gpu_bit = 0;
        match (kind, value) {
            (ACCESS | ACCESS_IN_PLACE | NO_ACCESS, _) => {
                let device = process.device(value)?;
                let change = if kind == NO_ACCESS { RangeSet::remove } else { RangeSet::insert };
                change(&mut self.accessible[device as usize], range.clone());
                gpu_bit = 1 << device;
            }
            (PREFERRED_LOCATION, HOST | NOWHERE) | (PREFETCH_LOCATION, HOST) => {}
            (PREFERRED_LOCATION | PREFETCH_LOCATION, _) => _ = process.device(value)?,
            (SET_FLAGS | CLEAR_FLAGS | GRANULARITY, _) => {}
            _ => return Err(INVALID),
        }
        for (part, mut settings) in self.parts(range) {
            match kind {
                PREFERRED_LOCATION => settings.preferred = value,
                PREFETCH_LOCATION => settings.prefetched = value,
                SET_FLAGS => settings.flags |= value,
                CLEAR_FLAGS => settings.flags &= !value,
                GRANULARITY => settings.granularity = value.min(0x3f),
                ACCESS_IN_PLACE => settings.in_place |= gpu_bit,
                _ => settings.in_place &= !gpu_bit,
            }
            if settings == DEFAULTS {
                self.settings.remove(part)
            } else {
                self.settings.insert(part, settings)
            }
        }
        Ok(())
    }

    /// Answers with what holds for the whole range.
    pub fn get(
        &self,
        process: &Process,
        range: &Range<usize>,
        Attribute { kind, value }: Attribute,
    ) -> Result<Attribute> {
        let all = self.parts(range).into_iter().map(|(_, settings)| settings);
        let common = |a, b| if a == b { a } else { NOWHERE };
        let value = match kind {
            PREFERRED_LOCATION => all.map(|it| it.preferred).reduce(common),
            PREFETCH_LOCATION => all.map(|it| it.prefetched).reduce(common),
            SET_FLAGS => all.map(|it| it.flags).reduce(|a, b| a & b),
            CLEAR_FLAGS => all.map(|it| !it.flags).reduce(|a, b| a & b),
            GRANULARITY => all.map(|it| it.granularity).min(),
            ACCESS => {
                let device = process.device(value)?;
                let kind = match self.accessible(device, range.start).filter(|around| around.end >= range.end)
                {
                    None => NO_ACCESS,
                    Some(_) if all.fold(u128::MAX, |bits, it| bits & it.in_place) >> device & 1 == 1 => {
                        ACCESS_IN_PLACE
                    }
                    Some(_) => ACCESS,
                };
                return Ok(Attribute { kind, value });
            }
            _ => None,
        };
        Ok(Attribute { kind, value: value.ok_or(INVALID)? })
    }

    /// Splits a range where its settings change.
    fn parts(&self, range: &Range<usize>) -> Vec<(Range<usize>, Settings)> {
        let clipped = |part: &Range<usize>| part.start.max(range.start)..part.end.min(range.end);
        let set = self.settings.overlapping(range).map(|(part, &settings)| (clipped(part), settings));
        set.chain(self.settings.gaps(range).map(|part| (part, DEFAULTS))).collect()
    }
}
