//! Shows results. It reads what the harness has judged, and judges nothing itself.
//!
//! [`Runs`] are read from folders. A [`Report`] compares them with a baseline, or with the accepted state of a
//! [`History`](history::History) of nightly runs, and each output format renders the report.

pub mod acceptance;
mod accepted_state;
mod cell;
mod change;
pub mod history;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
mod pairing;
mod rates;
mod report;
mod runs;
pub mod settings;
mod stale;
pub mod terminal;

pub use report::Report;
pub use runs::{BROKEN, Error, NOT_RUN, Problem, Runs, folder_of};

/// Formats a count with its noun, as in `1 case` or `2 cases`.
fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Groups `items` by `key`, in the order of first appearance. No group is empty.
fn grouped<T, K: Ord>(items: impl IntoIterator<Item = T>, mut key: impl FnMut(&T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), std::collections::BTreeMap::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(item);
    }
    groups
}

/// Cuts `text` to `most` characters.
fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

fn with_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}
