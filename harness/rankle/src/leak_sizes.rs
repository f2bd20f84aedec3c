//! How large a case's leaks are, and whether two sizes differ by more than noise.

use std::collections::BTreeMap;

use crate::{CaseResult, Resource};

/// The largest leak of each resource, over ranks and repeats.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LeakSizes(BTreeMap<Resource, Size>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    per_round: u64,
    /// The growth over all rounds, if it was measured.
    total: Option<u64>,
}

impl LeakSizes {
    /// Collects the leak sizes of `results`.
    pub fn of<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Self {
        let mut sizes = Self::default();
        for leak in results.into_iter().flat_map(|result| &result.leaks) {
            let size = Size { per_round: leak.per_round, total: Some(leak.total) };
            sizes.0.entry(leak.resource).and_modify(|largest| *largest = size.max(*largest)).or_insert(size);
        }
        sizes
    }

    /// Takes the sizes per round that the site's expectations state.
    pub(crate) fn stated(sizes: impl Iterator<Item = (Resource, u64)>) -> Self {
        Self(sizes.map(|(resource, per_round)| (resource, Size { per_round, total: None })).collect())
    }

    /// Each resource that leaks, and how much in a round.
    pub fn iter(&self) -> impl Iterator<Item = (Resource, u64)> {
        self.0.iter().map(|(resource, size)| (*resource, size.per_round))
    }

    /// How much of `resource` leaks in a round, if any does.
    pub fn per_round(&self, resource: Resource) -> Option<u64> {
        self.0.get(&resource).map(|size| size.per_round)
    }

    /// The resources of which more leaks here than in `other`, beyond noise.
    pub fn beyond(&self, other: &Self) -> impl Iterator<Item = Resource> {
        let larger = self.0.iter().filter(|(resource, size)| match other.0.get(resource) {
            Some(other) => size.exceeds(*other, **resource),
            // Resident memory follows other leaks, and crosses its threshold now and then.
            None => **resource != Resource::Rss || other.0.is_empty(),
        });
        larger.map(|(resource, _)| *resource)
    }

    /// Takes the size of `resource` from `other`.
    pub fn adopt(&mut self, resource: Resource, other: &Self) {
        match other.0.get(&resource) {
            Some(size) => self.0.insert(resource, *size),
            None => self.0.remove(&resource),
        };
    }
}

impl Size {
    /// Whether this size exceeds `other` by more than a quarter, and by at least the resource's granularity.
    fn exceeds(self, other: Self, resource: Resource) -> bool {
        let by_a_quarter = |large: u64, small: u64| large.saturating_sub(small) > small / 4;
        let grain = match resource {
            Resource::Heap => 16,
            Resource::Rss => 4096,
            _ if resource.is_bytes() => 512,
            // Counts per round are rounded up, so 1 and 2 may be almost equal unless the totals differ too.
            _ if self.total.zip(other.total).is_some_and(|(large, small)| by_a_quarter(large, small)) => 1,
            _ => 2,
        };
        by_a_quarter(self.per_round, other.per_round) && self.per_round - other.per_round >= grain
    }
}
