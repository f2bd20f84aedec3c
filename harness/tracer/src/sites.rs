//! Sites, and how much each holds. A site is one backtrace that takes one kind of holding.

use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::trace::{HoldingKind, Location, Report};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::guard::lock;
use crate::{rounds, unwind};

const SITE_BITS: u32 = 18;
/// This bounds the tracer's memory in a program that recurses. Later sites are not traced.
const MOST_SITES: usize = 1 << SITE_BITS;

/// By how much the holdings of each site have changed since they were last reported.
static CHANGES: [AtomicI64; MOST_SITES] = [const { AtomicI64::new(0) }; MOST_SITES];

struct Sites {
    /// For each kind of holding, the sites by their frames.
    numbers: [FxHashMap<&'static [Location], Site>; HoldingKind::ALL.len()],
    all: Vec<Description>,
}

struct Description {
    kind: HoldingKind,
    frames: &'static [Location],
    /// The process that has reported it. The child of a `fork` must do so again.
    reported_by: u32,
}

static SITES: Mutex<Sites> = Mutex::new(Sites {
    numbers: [const { FxHashMap::with_hasher(FxBuildHasher) }; HoldingKind::ALL.len()],
    all: Vec::new(),
});

/// The number of a site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site(u32);

impl Site {
    /// The site that takes `kind` at these `frames`. It must be called behind the guard.
    pub fn at(frames: &[Location], kind: HoldingKind) -> Option<Self> {
        let Sites { numbers, all } = &mut *lock(&SITES);
        let numbers = &mut numbers[kind as usize];
        if let Some(site) = numbers.get(frames) {
            return Some(*site);
        }
        if all.len() == MOST_SITES {
            return None;
        }
        numbers.try_reserve(1).and(all.try_reserve(1)).ok()?;
        let (site, frames) = (Self(all.len() as u32), &*frames.to_vec().leak());
        all.push(Description { kind, frames, reported_by: 0 });
        numbers.insert(frames, site);
        Some(site)
    }

    /// Adds `amount` to what the site holds.
    #[inline(always)]
    pub fn take(self, amount: usize) -> Holding {
        let holding = Holding((amount as u64) << SITE_BITS | u64::from(self.0));
        holding.add(1);
        holding
    }
}

/// An amount and the site that holds it, in one word. 0 is nothing.
#[derive(Clone, Copy)]
pub struct Holding(pub u64);

impl Holding {
    /// Takes it off what its site holds.
    #[inline(always)]
    pub fn release(self) {
        self.add(-1);
    }

    /// Undoes a release.
    pub fn restore(self) {
        self.add(1);
    }

    #[inline(always)]
    fn add(self, sign: i64) {
        if self.0 != 0 {
            CHANGES[self.0 as usize % MOST_SITES].fetch_add(sign * (self.0 >> SITE_BITS) as i64, Relaxed);
        }
    }
}

/// Like [`guard::enter`](crate::guard::enter), for `work` that changes holdings.
pub fn changing<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    rounds::report_if_due();
    crate::guard::enter(work)
}

/// Forgets the changes so far.
pub fn forget_changes() {
    CHANGES[..lock(&SITES).all.len()].iter().for_each(|change| change.store(0, Relaxed));
}

/// Passes the changes since the last call to `write`, in copies of the `empty` report.
pub fn report_changes(empty: &Report, mut write: impl FnMut(&Report)) {
    /// A report must fit into the arena's spare room.
    const MOST_CHANGES: usize = 32;
    let mut report = empty.clone();
    for ((number, site), change) in (0..).zip(&mut lock(&SITES).all).zip(&CHANGES) {
        if change.load(Relaxed) == 0 {
            continue;
        }
        report.changes.push((number, change.swap(0, Relaxed)));
        if std::mem::replace(&mut site.reported_by, report.process) != report.process {
            report.sites.push((number, site.kind, site.frames.to_vec()));
            for &Location(file, _) in site.frames {
                report.files.entry(file).or_insert_with(|| unwind::path_of(file));
            }
        }
        if report.changes.len() == MOST_CHANGES {
            write(&std::mem::replace(&mut report, empty.clone()));
        }
    }
    if !report.changes.is_empty() {
        write(&report);
    }
}
