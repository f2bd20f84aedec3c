//! Shows results. It reads what the harness has judged, and judges nothing itself.
//!
//! [`Runs`] are read from folders. A [`Report`] holds them against a baseline, and each format renders that.

mod cell;
mod change;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
mod pairing;
mod report;
mod runs;
pub mod settings;
pub mod terminal;

pub use report::Report;
pub use runs::{Error, Problem, Runs};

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
