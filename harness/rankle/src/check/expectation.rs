//! Holding a record against an expectation.

use std::borrow::Cow;

use rankle_protocol::event::Event;
use regex::Regex;

use super::{Observations, reports};
use crate::case::{Demand, Rule};
use crate::text::excerpt;
use crate::{Expect, Log, Rank, Record};

/// Why a record does not meet an expectation.
pub enum Miss {
    /// It shows something else.
    Differs(String),
    /// The part that would tell is missing.
    Unknown(String),
}

pub fn hold(expect: &Expect, record: &Record, seen: &Observations) -> Result<(), Miss> {
    if !expect.outcomes.contains(&seen.outcome()) {
        let wanted: Vec<_> = expect.outcomes.iter().map(|outcome| outcome.name()).collect();
        return Err(Miss::Differs(format!("expected {}, not {}", wanted.join(" or "), seen.outcome())));
    }
    expect.rules.iter().try_for_each(|rule| hold_rule(rule, record, seen))
}

fn hold_rule(rule: &Rule, record: &Record, seen: &Observations) -> Result<(), Miss> {
    let ranks = || {
        record.ranks.iter().filter(|it| rule.rank.map_or(record.case.judges(it.rank), |rank| rank == it.rank))
    };
    let launcher = rule.rank.is_none().then_some(&record.launcher_log);
    let logs: Vec<&Log> = ranks().flat_map(|rank| &rank.logs).chain(launcher).collect();
    let regex = |pattern: &str| Regex::new(pattern).map_err(|error| Miss::Unknown(error.to_string()));
    let line = |pattern: &str| -> Result<Option<&str>, Miss> {
        let regex = regex(pattern)?;
        match logs.iter().flat_map(|log| log.text.lines()).find(|line| regex.is_match(line)) {
            None if logs.iter().any(|log| log.cut) => Err(Miss::Unknown(format!(
                "a log was too long to keep, so it cannot be searched for /{pattern}/"
            ))),
            found => Ok(found),
        }
    };
    let holds = match &rule.demand {
        Demand::Log(pattern) => line(pattern)?.is_some(),
        Demand::NoLog(pattern) => match line(pattern)? {
            Some(line) => return Err(Miss::Differs(format!("expected {rule}, but there is: {}", excerpt(line)))),
            None => true,
        },
        Demand::Error(wanted) => ranks().flat_map(|rank| &rank.events).any(|event| {
            matches!(event, Event::Error { code, class, .. } if class.as_ref() == Some(wanted) || code.to_string() == *wanted)
        }),
        Demand::HeldAtMost(limit) => {
            let devices = ranks().flat_map(|rank| rank.samples()).flat_map(|sample| sample.devices());
            let most = devices.map(|(_, device)| device.held_bytes).max().filter(|_| record.device.is_some());
            most.ok_or_else(|| Miss::Unknown("only the samples of a virtual device show what is held".into()))? <= limit.0
        }
        Demand::Exit(status) => ranks().any(|rank| rank.exit.code == Some(*status)),
        Demand::Finding(pattern) => {
            let regex = regex(pattern)?;
            seen.findings.iter().any(|finding| regex.is_match(&finding.text))
        }
    };
    if holds { Ok(()) } else { Err(Miss::Differs(format!("expected {rule}"))) }
}

impl Record {
    /// A function that says why a line of a rank's logs, or with `None` of the launcher's, bears on the
    /// verdict: `forbidden` or `expected` by the good behaviour, `known` as the sign of a defect on record,
    /// or an `error` that the stack reported.
    pub fn line_marker(&self) -> impl Fn(Option<Rank>, &str) -> Option<&'static str> {
        let good = self.good_behaviour().rules.iter().map(|rule| (rule, "expected"));
        let known = self.known_defects().flat_map(|it| &it.expect.rules).map(|rule| (rule, "known"));
        let patterns = good.chain(known).filter_map(|(rule, mark)| match &rule.demand {
            Demand::Log(pattern) => Some((rule.rank, Regex::new(pattern).ok()?, mark)),
            Demand::NoLog(pattern) if mark == "expected" => {
                Some((rule.rank, Regex::new(pattern).ok()?, "forbidden"))
            }
            _ => None,
        });
        let mut patterns = Vec::from_iter(patterns.map(|(on, regex, mark)| (on, Cow::Owned(regex), mark)));
        patterns.sort_by_key(|(.., mark)| *mark != "forbidden");
        patterns.extend(reports::signs(self).into_iter().map(|sign| (None, sign, "error")));
        move |rank, line| {
            let judged = rank.is_none_or(|rank| self.case.judges(rank));
            let applies = |on: Option<Rank>| if on.is_some() { on == rank } else { judged };
            patterns
                .iter()
                .find(|(on, regex, _)| applies(*on) && regex.is_match(line))
                .map(|(.., mark)| *mark)
        }
    }
}
