//! Shows results. It reads what the harness has judged, and judges nothing itself.
//!
//! [`Runs`] are read from folders. A [`Report`] holds them against a baseline, or against what a
//! [`History`](history::History) of nights has accepted, and each format renders that.

pub mod acceptance;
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
mod standard;
pub mod terminal;

pub use report::Report;
pub use runs::{BROKEN, Error, NOT_RUN, Problem, Runs, folder_of};

/// Such as `1 case` and `2 cases`.
fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// Groups in the order of their first appearance. None is empty.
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

/// `text`, cut to `most` characters.
fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

fn with_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}
