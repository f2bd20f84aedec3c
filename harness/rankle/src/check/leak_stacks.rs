//! The backtraces that hold a leak, in a job that was traced.

use std::fmt;

use rankle_protocol::backtrace::Frame;
use rankle_protocol::event::Event;
use rankle_protocol::trace::{GrowingSite, HoldingKind};
use serde::{Deserialize, Serialize};

use super::growth::{self, FEWEST_SAMPLES, Point};
use super::leaks;
use crate::{CaseResult, Leak, Rank, RankRecord, Record, Resource};

/// The most backtraces that are kept for one leak.
pub const MOST_STACKS: usize = 12;

/// A backtrace whose holdings grow from round to round.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeakStack {
    /// The mean growth per round after warm-up. Bytes are those that were asked for, without the allocator's overhead.
    pub per_round: u64,
    /// The rank that makes the call. For device memory it need not be the rank whose device fills up.
    pub rank: Rank,
    /// Whether the call attaches or maps a device's buffer that exists already, and so keeps it alive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub attaches: bool,
    /// The frames, starting with the function that called the allocator, libc or the driver.
    pub frames: Vec<Frame>,
}

/// Returns how fast a site of `rank` grows, if it does, given the `changes` of its holdings and the round of each.
pub fn growth_per_round(
    record: &Record,
    rank: &RankRecord,
    kind: HoldingKind,
    changes: &[(u32, i64)],
) -> Option<u64> {
    // Most sites are ruled out by this, which is far cheaper than the test of their shape.
    if changes.iter().filter(|(_, change)| *change > 0).count() <= growth::MOST_STEPS {
        return None;
    }
    // Holdings are known only relative to the first round, and may fall below that.
    let falls = changes.iter().map(|(_, change)| change.min(&0).unsigned_abs());
    let (mut held, mut changes) = (falls.fold(0, u64::saturating_add), changes.iter().peekable());
    let points = Vec::from_iter(leaks::rounds(record, rank).into_iter().map(|sample| {
        while let Some((_, change)) = changes.next_if(|(round, _)| u64::from(*round) <= sample.round) {
            held = held.saturating_add_signed(*change);
        }
        Point { round: sample.round, held, buffer: sample.buffer }
    }));
    let growth =
        (points.len() >= FEWEST_SAMPLES).then(|| growth::share_of_leak(kind.resource(), &points))??;
    Some(growth.per_round)
}

/// The backtraces behind the growth of `resource` in the process of `rank`, or in those that it has started.
pub fn in_process(
    record: &Record,
    rank: &RankRecord,
    resource: Resource,
    of_children: bool,
) -> Vec<LeakStack> {
    let is_seen_from_outside = of_children || record.case.sample_every.is_some();
    let counts = |site: &GrowingSite| match (resource, site.kind) {
        (Resource::Rss, HoldingKind::Heap | HoldingKind::Mapped | HoldingKind::Pinned) => true,
        (Resource::Mapped, HoldingKind::Heap) => is_seen_from_outside,
        (_, kind) => kind.resource() == resource,
    };
    largest_first(stacks_of(rank, |site| site.is_child == of_children && counts(site)).collect())
}

/// The backtraces behind the growth of a device: those with which its `users` allocate, and those with which ranks
/// attach buffers. If any `holders` are known to keep its freed buffers alive, only their attachments count.
pub fn on_device(record: &Record, users: &[Rank], holders: &[Rank]) -> Vec<LeakStack> {
    let stacks = record.ranks.iter().flat_map(|rank| {
        stacks_of(rank, move |site| match site.kind {
            HoldingKind::Device => users.contains(&rank.rank),
            HoldingKind::Attached => holders.is_empty() || holders.contains(&rank.rank),
            _ => false,
        })
    });
    largest_first(stacks.collect())
}

fn stacks_of(rank: &RankRecord, counts: impl Fn(&GrowingSite) -> bool) -> impl Iterator<Item = LeakStack> {
    rank.growing_sites().filter(move |site| counts(site)).map(|site| LeakStack {
        per_round: site.per_round,
        rank: rank.rank,
        attaches: site.kind == HoldingKind::Attached,
        frames: site.frames.clone(),
    })
}

fn largest_first(mut stacks: Vec<LeakStack>) -> Vec<LeakStack> {
    stacks.sort_by_key(|stack| std::cmp::Reverse(stack.per_round));
    stacks.truncate(MOST_STACKS);
    stacks
}

/// Says why tracing has named nothing, if it was asked for and there is a reason to expect something.
pub fn warning(record: &Record, leaks: &[Leak]) -> Option<String> {
    if !record.case.trace_leaks || !record.case.is_traced() {
        return None;
    }
    if record.watches_unasked() && record.watched().is_empty() {
        let advice = "end them with --sample-on, --sample-every or marks";
        return Some(format!("no leak was traced, since the program had too few rounds: {advice}"));
    }
    let grown = Vec::from_iter(leaks.iter().filter(|leak| leak.rank.is_some()));
    (!grown.is_empty() && grown.iter().all(|leak| leak.stacks.is_empty())).then(|| {
        "no backtrace was found that keeps growing: the leak may be spread over many, or bypass libc and the driver"
            .into()
    })
}

impl RankRecord {
    /// The backtraces whose holdings have grown, if the job was traced.
    pub(crate) fn growing_sites(&self) -> impl Iterator<Item = &GrowingSite> {
        self.events.iter().filter_map(|event| match event {
            Event::Growing(site) => Some(site),
            _ => None,
        })
    }
}

/// A backtrace of a result's leaks, as reports show it. It prints as its heading.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ShownStack<'a> {
    /// The resource that it leaks.
    pub resource: Resource,
    /// The backtrace, on the first rank that has it.
    pub stack: &'a LeakStack,
}

impl fmt::Display for ShownStack<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, resource) = (self.resource.amount(self.stack.per_round), self.resource);
        let verb = if self.stack.attaches { "attaches and never detaches" } else { "takes and keeps" };
        write!(f, "{resource}: rank {} {verb} {amount} a round", self.stack.rank)?;
        self.stack.frames.first().map_or(Ok(()), |frame| write!(f, ", in {frame}"))
    }
}

impl CaseResult {
    /// The backtraces of its leaks, each once however many ranks and resources have it. The largest of each leak come
    /// first.
    pub fn leak_stacks(&self) -> Vec<ShownStack<'_>> {
        let mut seen = std::collections::HashSet::new();
        let mut shown = Vec::new();
        // What a backtrace takes need not be resident, so it is better shown under any other resource.
        let (resident, others): (Vec<_>, Vec<_>) =
            self.leaks.iter().partition(|it| it.resource == Resource::Rss);
        for leak in others.into_iter().chain(resident) {
            let new = leak.stacks.iter().filter(|stack| seen.insert(&stack.frames));
            shown.extend(new.map(|stack| ShownStack { resource: leak.resource, stack }).enumerate());
        }
        shown.sort_by_key(|(place, _)| *place);
        shown.into_iter().map(|(_, stack)| stack).collect()
    }
}
