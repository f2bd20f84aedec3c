//! Formats sets of ranks compactly.

use std::collections::HashMap;
use std::hash::Hash;

use crate::Rank;

const MOST_RANGES: usize = 8;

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

/// Names ranks as in `rank 1` or `ranks 0, 2-7`.
pub(crate) fn named(ranks: &[Rank]) -> String {
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, ranges(ranks.iter().copied()))
}

/// Groups ranks by their value, in the order of each value's first rank.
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
