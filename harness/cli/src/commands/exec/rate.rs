//! Counts the outcomes of repeated runs.

use rankle::CaseResult;

/// Builds a sentence such as `crash in 3 of 20 runs, clean in 17`, with the failing outcomes first.
pub fn sentence(results: &[CaseResult]) -> String {
    let mut counts: Vec<(bool, &str, usize)> = Vec::new();
    for result in results {
        let (passes, name) = (result.verdict.is_ok(), result.outcome.map_or("inconclusive", |it| it.name()));
        match counts.iter_mut().find(|count| (count.0, count.1) == (passes, name)) {
            Some(count) => count.2 += 1,
            None => counts.push((passes, name, 1)),
        }
    }
    counts.sort_by_key(|&(passes, _, count)| (passes, std::cmp::Reverse(count)));
    let runs = if results.len() == 1 { "1 run".into() } else { format!("{} runs", results.len()) };
    let parts = counts.iter().enumerate().map(|(place, (_, name, count))| match place {
        0 => format!("{name} in {count} of {runs}"),
        _ => format!("{name} in {count}"),
    });
    Vec::from_iter(parts).join(", ")
}
