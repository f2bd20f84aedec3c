//! Groups the ranks of a result that behaved alike.

use std::fmt;

use crate::ranks::{by_value, named};
use crate::{CaseResult, Rank, RankResult};

const MOST_EXACT_GROUPS: usize = 16;

/// Ranks that behaved alike. It prints as their numbers: `ranks 0, 2-7`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RankGroup {
    /// The ranks, in ascending order.
    pub ranks: Vec<Rank>,
    /// What happened to each of them.
    pub text: String,
}

impl fmt::Display for RankGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&named(&self.ranks))
    }
}

/// Groups the ranks of `result` that behaved alike. If that gives too many groups, call arguments are ignored.
pub fn group_ranks(result: &CaseResult) -> Vec<RankGroup> {
    let grouped =
        |text: fn(&RankResult) -> String| by_value(result.ranks.iter().map(|it| (it.rank, text(it))));
    let mut groups = grouped(RankResult::to_string);
    if groups.len() > MOST_EXACT_GROUPS {
        groups =
            grouped(|rank| RankResult { state: None, backtrace: Vec::new(), ..rank.clone() }.to_string());
    }
    let group = |(text, ranks): (String, Vec<Rank>)| match text.strip_prefix("was ") {
        Some(rest) if ranks.len() > 1 => RankGroup { ranks, text: format!("were {rest}") },
        _ => RankGroup { ranks, text },
    };
    groups.into_iter().map(group).collect()
}
