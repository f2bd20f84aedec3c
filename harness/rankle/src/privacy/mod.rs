//! Keeping private data out of what is stored and shared.
//!
//! [`Secrets`] are masked in everything that rankle writes. An [`Anonymizer`] also takes the user's and the
//! machine's names out of what is meant for other people.

mod anonymizer;
mod files;
mod fragments;
mod json;
mod secret_names;
mod secret_search;
mod secrets;

pub use anonymizer::{Anonymizer, Author};
pub(crate) use files::mask_folder;
pub(crate) use json::mask_json;
pub use json::{Mask, masked, masked_file};
pub use secrets::Secrets;

/// Whether a secret or a name has been taken out of `text`.
pub(crate) fn has_placeholder(text: &str) -> bool {
    // A leading `~` does not count, since a shell expands it.
    text.contains(Secrets::MASK) || Anonymizer::has_changed(text.trim_start_matches('~'))
}

/// Whether `text[range]` is no part of a longer word.
fn is_whole_word(text: &[u8], range: &std::ops::Range<usize>, is_letter: impl Fn(u8) -> bool) -> bool {
    let before = range.start.checked_sub(1).map(|place| text[place]);
    !before.is_some_and(&is_letter) && !text.get(range.end).copied().is_some_and(is_letter)
}

/// `text` with each range replaced. Of ranges that overlap, the first gives the replacement for all.
fn replaced<'a, B: AsRef<[u8]>>(
    text: &'a [u8],
    mut edits: Vec<(std::ops::Range<usize>, B)>,
) -> std::borrow::Cow<'a, [u8]> {
    if edits.is_empty() {
        return text.into();
    }
    edits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        if range.start >= done {
            result.extend([&text[done..range.start], replacement.as_ref()].concat());
        }
        done = done.max(range.end);
    }
    result.extend(&text[done..]);
    result.into()
}
