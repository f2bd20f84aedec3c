//! Errors from the calls whose declarations do not say what they return.
//!
//! Most such functions return a status. But one may return a count, or nothing at all, and then leaves any number in
//! the register. So a result other than 0 is a report only where the job shows that it was an error.

use rankle_protocol::event::Event;
use rankle_protocol::fault::Effect;

use super::timeline::Timeline;
use super::{Finding, FindingKind, Observations, ends, unnoticed};
use crate::receipts::fired;
use crate::{RankRecord, Record};

/// Statuses are smaller than this, and the lower half of an address rarely is.
const LARGEST_STATUS: u64 = 1 << 20;

/// The first time that a call returned something other than 0 on a rank.
struct Nonzero<'a> {
    rank: &'a RankRecord,
    /// Its place among the rank's events.
    place: usize,
    call: &'a str,
    nth: u64,
    code: i64,
    class: Option<&'a str>,
    is_its_count: bool,
}

fn all_of(record: &Record) -> impl Iterator<Item = Nonzero<'_>> {
    record.judged().flat_map(|rank| {
        rank.events.iter().enumerate().filter_map(move |(place, event)| {
            let Event::Nonzero { call, nth, code, class, is_its_count } = event else { return None };
            Some(Nonzero {
                rank,
                place,
                call,
                nth: *nth,
                code: *code,
                class: class.as_deref(),
                is_its_count: *is_its_count,
            })
        })
    })
}

pub fn check(record: &Record, control: Option<&Record>, seen: &mut Observations) {
    let (results, timeline) = (Vec::from_iter(all_of(record)), Timeline::of(record));
    // A call that returns such numbers without any fault returns no status.
    let earlier = results.iter().filter(|it| timeline.is_earlier(it.rank, it.place)).map(|it| it.call);
    let of_control = control.filter(|_| !record.case.faults.is_empty()).into_iter().flat_map(all_of);
    let usual = std::collections::BTreeSet::from_iter(earlier.chain(of_control.map(|it| it.call)));
    let mut uncounted = None;
    for result in &results {
        let what = result.class.map_or(result.code.to_string(), String::from);
        let text = format!("{} returned {what} on {}", result.call, result.rank.name());
        if !usual.contains(result.call) && result.was_error(record, control) {
            let finding = Finding::new(FindingKind::ReturnedError, Some(result.rank.rank), text);
            seen.add(Finding { call: Some(result.call.into()), ..finding });
        } else {
            uncounted.get_or_insert(text);
        }
    }
    seen.warnings.extend(uncounted.map(|text| {
        format!("{text}, which was not taken for an error; end its declaration with -> status, -> count or -> void")
    }));
}

impl Nonzero<'_> {
    fn was_error(&self, record: &Record, control: Option<&Record>) -> bool {
        let was_last = self.rank.position.calls.get(self.call) == Some(&self.nth);
        let may_cause_errors =
            fired(record).any(|(fault, ..)| !matches!(fault.effect(), Some(Effect::Delay(_))));
        let has_returned_zero = self.nth > 1
            || control
                .iter()
                .flat_map(|it| &it.ranks)
                .any(|rank| rank.position.calls.contains_key(self.call));
        let is_mentioned = || match may_cause_errors {
            true => unnoticed::is_mentioned(record, control, self.call, self.code),
            false => unnoticed::complains_of(self.rank, self.call, self.code),
        };
        self.code.unsigned_abs() < LARGEST_STATUS
            && (was_last && ends::has_given_up(self.rank)
                || may_cause_errors && (self.code < 0 || has_returned_zero && !self.is_its_count)
                || is_mentioned())
    }
}
