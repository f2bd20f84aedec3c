//! Speaking of many ranks in few words.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use crate::{CaseResult, Rank, RankResult};

const MOST_RANGES: usize = 8;
const MOST_EXACT_GROUPS: usize = 16;

/// Ranks in ascending order, as text.
///
/// ```
/// assert_eq!(rankle::ranges([0, 2, 3, 4, 7].map(rankle::Rank)), "0, 2-4, 7");
/// ```
pub fn ranges(ranks: impl IntoIterator<Item = Rank>) -> String {
    let numbers: Vec<u32> = ranks.into_iter().map(|rank| rank.0).collect();
    let mut runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let text = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let named = Vec::from_iter(runs.by_ref().take(MOST_RANGES).map(text)).join(", ");
    match runs.map(<[u32]>::len).sum() {
        0usize => named,
        more => format!("{named} and {more} more"),
    }
}

/// `rank 1`, or `ranks 0, 2-7`.
pub(crate) fn named(ranks: &[Rank]) -> String {
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, ranges(ranks.iter().copied()))
}

/// `text` without its numbers, such as ranks, process ids, times and addresses. Like ranks' logs have one shape.
///
/// ```
/// assert_eq!(rankle::shape("[node7:4711] lost 0x7f00"), rankle::shape("[node12:98] lost 0xa0"));
/// assert_ne!(rankle::shape("rank 1 lost"), rankle::shape("rank 1 won"));
/// ```
pub fn shape(text: &str) -> String {
    let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    words.map(|word| if word.bytes().any(|byte| byte.is_ascii_digit()) { "0" } else { word }).collect()
}

/// The ranks that have each value, in the order of their first.
pub(crate) fn by_value<T: Eq + Hash + Clone>(
    values: impl IntoIterator<Item = (Rank, T)>,
) -> Vec<(T, Vec<Rank>)> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<(T, Vec<Rank>)>::new());
    for (rank, value) in values {
        let place = *places.entry(value).or_insert_with_key(|value| {
            groups.push((value.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(rank);
    }
    groups
}

/// Ranks that fared alike. It prints as their numbers: `ranks 0, 2-7`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RankGroup {
    /// Which ones, in order.
    pub ranks: Vec<Rank>,
    /// What became of each of them.
    pub text: String,
}

impl fmt::Display for RankGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&named(&self.ranks))
    }
}

/// The ranks of `result`, with like ones together. Where nearly each has its own peer, arguments are left out.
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
