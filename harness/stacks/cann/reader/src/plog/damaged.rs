//! Records whose header is damaged, which the search for `ERROR]` cannot find.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::header::{self, ERROR, Header, NON_ERROR_LEVELS};
use super::repair::Repaired;
use crate::text::pattern;

/// Matches a fragment of a header: `(pid,process):date`, or the time and the `[file:line]` after it.
static HEADER_FRAGMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\(\d+,[^()\r\n]{0,64}\)\s*:?\s*\d{4}\W\d\d\W\d\d|\d:\d\d\.\d{3}\.\d{3}\s*\[[\w.]+:\d+\]")
});

/// What stands before `(pid,`: the level, perhaps its bracket, and the module.
static LEVEL_AND_MODULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"([A-Za-z0-9]+)[^A-Za-z0-9]{1,3}([A-Z]\w*)\s*$"));

/// What a line with a fragment of a header turns out to be.
pub(super) enum Finding<'a> {
    /// An error, and where its message starts.
    Error(Header<'a>, usize),
    Unreadable,
}

/// Whether `line` starts with a level that is certainly not an error, as most lines do.
#[inline]
pub(super) fn is_non_error(line: &[u8]) -> bool {
    matches!(line.first_chunk(), Some(b"[INFO]" | b"[DEBUG" | b"[WARNI" | b"[EVENT"))
}

/// Whether `text` has a fragment of a header.
pub(super) fn has_header_fragment(text: &[u8]) -> bool {
    HEADER_FRAGMENT.is_match(text)
}

/// Calls `found` if `line` of `text` has a header that could be an error's, and that no search for `ERROR]` finds.
pub(super) fn examine(text: &[u8], line: Range<usize>, found: impl FnOnce(Finding)) {
    const LONGEST_HEADER: usize = 256;
    let Some(remains) = HEADER_FRAGMENT.find(&text[line.clone()]).map(|it| line.start + it.start()) else {
        return;
    };
    let lead = &text[line.start..remains];
    let has_word = |text: &[u8]| memmem::find(text, b"ERROR]").is_some();
    let is_of_quiet_level = |found: &header::Located| {
        NON_ERROR_LEVELS.contains(&found.header.level) || found.header.level.parse::<u32>().is_ok()
    };
    let on_line = header::before(&text[line.clone()], lead.len());
    if has_word(lead) || on_line.is_some_and(|it| is_of_quiet_level(&it)) {
        return;
    }
    let around = remains.saturating_sub(LONGEST_HEADER)..text.len().min(remains + LONGEST_HEADER);
    let repaired = Repaired::new(text, around);
    let place = repaired.place_of(remains);
    match header::before(&repaired.text, place).filter(|it| it.end > place) {
        Some(wrapped) if is_of_quiet_level(&wrapped) => {}
        Some(wrapped) if wrapped.header.level == ERROR => {
            let origin = repaired.origin_of(wrapped.start..wrapped.end);
            if !has_word(&text[origin.clone()]) {
                found(Finding::Error(wrapped.header, origin.end));
            }
        }
        _ => match with_nearest_level(text, line.start..remains) {
            Some((header, end)) if header.level == ERROR => found(Finding::Error(header, end)),
            Some(_) => {}
            None => found(Finding::Unreadable),
        },
    }
}

/// Parses a header whose level has one wrong letter or damaged brackets, and returns it with its end. `lead` ends in
/// the level and the module.
fn with_nearest_level(text: &[u8], lead: Range<usize>) -> Option<(Header<'_>, usize)> {
    let parts = LEVEL_AND_MODULE.captures(&text[lead.clone()])?;
    let spelling = str::from_utf8(&parts[1]).ok()?.to_ascii_uppercase();
    let mut levels = [ERROR].into_iter().chain(NON_ERROR_LEVELS);
    let level = levels.find(|level| strsim::osa_distance(level, &spelling) <= 1)?;
    header::after_level(text, lead.start + parts.get(2)?.start(), level).filter(|(it, _)| it.time.is_some())
}
