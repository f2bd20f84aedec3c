//! The entries of the site's expectations that no longer apply.
//!
//! A run that does not reach an entry says nothing about it: several runners and matrices may share one file.

use std::collections::{BTreeMap, BTreeSet};

use rankle::expectations::{Accept, Entry, Expectations};
use rankle::{Case, CaseResult, Evidence, Verdict};

use crate::cell::Cell;
use crate::history::{History, key};
use crate::pairing::order;

/// After this many passing nights in a row, a case no longer counts as flaky, nor its defect as intermittent.
const QUIET_NIGHTS: usize = 30;

/// All known results that the entries could apply to.
pub struct Survey<'a> {
    pub cells: &'a [Cell<'a>],
    /// The latest results of cases that are still in use but did not run this time, or `None` if that is unknown.
    pub rest: Option<Vec<&'a CaseResult>>,
    /// The line numbers of the entries that have applied to earlier results.
    pub used: &'a BTreeSet<usize>,
    pub history: Option<&'a History>,
}

impl Survey<'_> {
    /// Returns the line number of each stale entry, with the reason.
    pub fn stale_entries(&self, expectations: &Expectations) -> BTreeMap<usize, String> {
        let stale =
            |entry: &Entry| Some((entry.line, format!("{} ({})", self.why_stale(entry)?, entry.reason)));
        expectations.entries().iter().filter_map(stale).collect()
    }

    fn why_stale(&self, entry: &Entry) -> Option<String> {
        if self.rest.iter().flatten().any(|result| entry.names(result)) {
            return None;
        }
        let named = Vec::from_iter(self.cells.iter().filter(|cell| entry.names(cell.worst)));
        let Some(first) = named.first() else { return self.why_unreached(entry) };
        let results = || named.iter().flat_map(|cell| &cell.results);
        let amendments = || results().filter_map(|result| result.amendment.as_ref());
        let own = Vec::from_iter(amendments().filter(|it| it.line == entry.line));
        let place = format!("{} on {}", first.label(), first.toolchain());
        // One run cannot speak for the other cases of a pattern or a list.
        let is_whole = self.history.is_some() || names_only(entry, &named);
        let would_show = results().all(|result| result.outcome.is_some() && !result.is_intermittent());
        match (entry.accept, amendments().find(|it| it.line > entry.line)) {
            _ if !is_whole => None,
            (_, Some(later)) if own.is_empty() => Some(format!("line {} takes its place", later.line)),
            (Accept::Known, _) if own.is_empty() && would_show => Some(format!("{place} is now {first}")),
            (Accept::Pass, _)
                if entry.evidence != Some(Evidence::Virtual) && own.len() == results().count() =>
            {
                let is_needless = own.iter().all(|it| it.judged_verdict == Verdict::Pass);
                is_needless.then(|| format!("{place} has no defect on record"))
            }
            (Accept::Flaky | Accept::Known, _) if named.iter().all(|cell| self.is_quiet(cell)) => {
                Some(format!("{place} has passed on the last {QUIET_NIGHTS} nights"))
            }
            _ => None,
        }
    }

    /// Says why an entry that matches no result is stale, which it is if its case has moved to another release.
    fn why_unreached(&self, entry: &Entry) -> Option<String> {
        self.rest.as_ref()?;
        let mut of_case =
            self.cells.iter().filter(|it| it.ran() && entry.names_case(&it.worst.case, &it.worst.variant));
        // Another release may have inherited the accepted defect, and then still depends on this entry.
        let has_inherited =
            |cell: &Cell| cell.worst.verdict == Verdict::Known && cell.worst.amendment.is_none();
        let is_related = |cell: &&Cell| {
            entry.toolchains.is_empty()
                || entry.toolchains.iter().any(|it| order(&it.to_string()).0 == order(cell.toolchain()).0)
        };
        if entry.accept == Accept::Known && of_case.clone().filter(is_related).any(has_inherited) {
            return None;
        }
        let is_successor = |cell: &&Cell| {
            let (family, versions) = order(cell.toolchain());
            let mut named = entry.toolchains.iter().map(|name| order(&name.to_string()));
            named.any(|(other, older)| other == family && older < versions)
        };
        let is_planned = self.history.and_then(|it| it.plan.as_ref()).is_some_and(|plan| {
            !entry.toolchains.is_empty()
                && entry.versions.is_empty()
                && plan.matrix.iter().any(|it| entry.names_toolchain(it))
        });
        let successor = of_case.clone().find(is_successor);
        let cell = successor.or_else(|| of_case.next().filter(|_| self.used.contains(&entry.line)))?;
        (!is_planned)
            .then(|| format!("{} now runs on {}, which the entry does not name", cell.label(), stack(cell)))
    }

    fn is_quiet(&self, cell: &Cell) -> bool {
        let series = self.history.and_then(|history| history.find(key(cell.worst)));
        let points = series.iter().flat_map(|series| series.points.iter().rev());
        points
            .take_while(|point| {
                matches!(point.verdict, Verdict::Pass | Verdict::Fixed) && point.leaks.is_empty()
            })
            .count()
            >= QUIET_NIGHTS
    }
}

/// Whether `entry` names its cases and toolchains exactly, and `cells` covers all of them.
fn names_only(entry: &Entry, cells: &[&Cell]) -> bool {
    let is_there = |case: &String, toolchain: Option<String>| {
        cells.iter().any(|cell| {
            [cell.label(), format!("{}/{}", cell.worst.case, cell.worst.variant)].contains(case)
                && toolchain.as_ref().is_none_or(|name| name == cell.toolchain())
        })
    };
    let mut cases = entry.cases.iter().map(ToString::to_string).peekable();
    cases.peek().is_some()
        && cases.all(|case| {
            is_there(&case, None)
                && entry.toolchains.iter().all(|name| is_there(&case, Some(name.to_string())))
        })
}

/// The toolchain of `cell`, with its versions where the name does not give them.
fn stack(cell: &Cell) -> String {
    let packages = cell.worst.packages.iter().filter(|_| order(cell.toolchain()).1.is_empty());
    let versions = String::from_iter(packages.map(|it| format!(" with {} {}", it.name, it.version)));
    format!("{}{versions}", cell.toolchain())
}

/// Returns, by line number, the entries with a name that matches none of `cases`.
pub fn unknown_cases(expectations: &Expectations, cases: &[Case]) -> BTreeMap<usize, String> {
    let unknown = |entry: &Entry| {
        let mut names = entry.cases.iter();
        let name =
            names.find(|name| !cases.iter().any(|case| name.matches_case(&case.name, &case.variant)))?;
        Some((entry.line, format!("no case is called {name}")))
    };
    expectations.entries().iter().filter_map(unknown).collect()
}
