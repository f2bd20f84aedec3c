//! Whether an intermittent defect shows more often than was accepted, or only seems to by chance.
//!
//! The test is a Bayes factor: how much better two rates explain the runs than one does. Unlike a p-value, it
//! stays valid when a case is tried until its defect shows, and when the test is made again every night.

use rankle::expectations::Rate;

/// The Bayes factor above which the rate counts as changed.
const ODDS_OF_CHANGE: f64 = 10_000.0;
/// The Bayes factor above which a raised rate counts as back to normal. It is lower, so alarms end more easily.
const ODDS_OF_RETURN: f64 = 20.0;
/// With one run a night, a change only shows over several nights.
const NIGHTS_POOLED: usize = 30;
/// The most runs that are added to the accepted rate, so that it cannot creep up with the defect.
const RUNS_ACCEPTED: u32 = 300;

/// The rate of one defect, night after night.
#[derive(Debug, Clone)]
pub struct RateWatch {
    accepted: Rate,
    /// The rates of the nights since the accepted rate, oldest first.
    recent: Vec<Rate>,
    /// The pooled runs since the rate rose, for as long as it stays high.
    raised: Option<Rate>,
    /// The rate that the site's expectations stated for the last night.
    stated: Option<Rate>,
}

/// A change of rate that a night has revealed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shift {
    Higher { from: Rate, to: Rate },
    Lower { from: Rate, to: Rate },
}

impl RateWatch {
    pub fn new(accepted: Rate) -> Self {
        Self { accepted, recent: Vec::new(), raised: None, stated: None }
    }

    /// Returns the raised rate, if the defect now shows more often than was accepted.
    pub fn raised(&self) -> Option<Rate> {
        self.raised
    }

    /// Adds a night. A rate `stated` in the site's expectations replaces the accepted one.
    pub fn add(&mut self, tonight: Rate, stated: Option<Rate>) -> Option<Shift> {
        // A release that the entry does not name inherits the stated rate, but not the nights that led to it.
        if let Some(inherited) = std::mem::replace(&mut self.stated, stated).filter(|_| stated.is_none()) {
            self.accepted = inherited;
            self.recent.retain(|_| self.raised.is_some());
        }
        self.recent.push(tonight);
        if self.recent.len() > NIGHTS_POOLED {
            let oldest = self.recent.remove(0);
            if self.raised.is_none() && self.accepted.runs < RUNS_ACCEPTED {
                self.accepted = self.accepted + oldest;
            }
        }
        match self.raised {
            Some(raised) => self.while_raised(raised + tonight, stated.unwrap_or(self.accepted)),
            None => self.find_change(stated),
        }
    }

    fn find_change(&mut self, stated: Option<Rate>) -> Option<Shift> {
        let (from, to) = self.splits().find_map(|(earlier, later)| {
            let from = stated.unwrap_or(self.accepted + earlier);
            let counts = stated.is_none() || is_higher(later, from);
            (counts && odds(from, later) > ODDS_OF_CHANGE).then_some((from, later))
        })?;
        self.recent.clear();
        if is_higher(to, from) {
            (self.accepted, self.raised) = (from, Some(to));
            Some(Shift::Higher { from, to })
        } else {
            self.accepted = to;
            Some(Shift::Lower { from, to })
        }
    }

    fn while_raised(&mut self, raised: Rate, accepted: Rate) -> Option<Shift> {
        let stands_out =
            |rate: Rate, odds_needed| is_higher(rate, accepted) && odds(accepted, rate) > odds_needed;
        let has_fallen = self.splits().any(|(_, later)| {
            let earlier = Rate { shown: raised.shown - later.shown, runs: raised.runs - later.runs };
            has_fallen(earlier, later) && !stands_out(later, 1.0)
        });
        self.raised = (stands_out(raised, ODDS_OF_RETURN) && !has_fallen).then_some(raised);
        if self.raised.is_none() {
            self.recent.clear();
        }
        self.raised.map(|to| Shift::Higher { from: accepted, to })
    }

    /// Yields every split of the recent nights into an earlier and a later pool, starting with the last night alone.
    fn splits(&self) -> impl Iterator<Item = (Rate, Rate)> {
        let all = self.recent.iter().fold(Rate::default(), |sum, night| sum + *night);
        self.recent.iter().rev().scan(Rate::default(), move |later, night| {
            *later = *later + *night;
            Some((Rate { shown: all.shown - later.shown, runs: all.runs - later.runs }, *later))
        })
    }
}

/// Whether `later` is far enough below `earlier` to end an alarm.
pub fn has_fallen(earlier: Rate, later: Rate) -> bool {
    is_higher(earlier, later) && odds(earlier, later) > ODDS_OF_RETURN
}

fn is_higher(this: Rate, other: Rate) -> bool {
    u64::from(this.shown) * u64::from(other.runs) > u64::from(other.shown) * u64::from(this.runs)
}

/// The Bayes factor of two rates against one, with a uniform prior.
fn odds(first: Rate, second: Rate) -> f64 {
    let log_likelihood = |Rate { shown, runs }| {
        let log_factorial = |count: u32| libm::lgamma(f64::from(count) + 1.0);
        log_factorial(shown) + log_factorial(runs - shown) - log_factorial(runs.saturating_add(1))
    };
    (log_likelihood(first) + log_likelihood(second) - log_likelihood(first + second)).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(text: &str) -> Rate {
        text.parse().unwrap()
    }

    /// For each night, `^` if the rate is too high, `v` if it fell, and `.` otherwise.
    fn alarms(accepted: &str, nights: &[(&str, usize)]) -> String {
        let mut watch = RateWatch::new(rate(accepted));
        let nights = nights.iter().flat_map(|(night, count)| std::iter::repeat_n(rate(night), *count));
        let sign = |shift| match shift {
            Some(Shift::Higher { .. }) => '^',
            Some(Shift::Lower { .. }) => 'v',
            None => '.',
        };
        nights.map(|night| sign(watch.add(night, None))).collect()
    }

    #[test]
    fn the_odds_are_those_of_the_closed_form() {
        // One run that shows it, and n that do not, give (n + 2) / 2.
        assert!((odds(rate("1/1"), rate("0/18")) - 10.0).abs() < 1e-9);
    }

    #[test]
    fn an_alarm_lasts_until_the_rate_is_back() {
        let signs = alarms("1/20", &[("3/20", 1), ("20/20", 50), ("1/20", 3)]);
        assert_eq!(signs, format!(".{}...", "^".repeat(50)));
    }

    #[test]
    fn single_runs_add_up() {
        assert_eq!(alarms("5/100", &[("1/1", 6)]), "....^^");
    }

    #[test]
    fn a_lower_rate_is_the_one_to_keep() {
        assert_eq!(alarms("20/20", &[("1/20", 2), ("20/20", 1)]), "v.^");
    }

    #[test]
    fn a_rate_cannot_creep() {
        let mut watch = RateWatch::new(rate("5/100"));
        let creeping = (0..900).map(|night| Rate { shown: 5 + night / 20, runs: 100 });
        assert!(matches!(
            creeping.map(|night| watch.add(night, None)).last(),
            Some(Some(Shift::Higher { .. }))
        ));
    }
}
