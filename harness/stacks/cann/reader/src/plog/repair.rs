//! Undoes what terminals, chat tools and issue trackers do to a pasted record.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::text::pattern;

static DAMAGE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        // A wrapped line, perhaps quoted. The break may fall inside a word, so nothing replaces it.
        r"[ \t]*[\r\n]\s*(>\s+)*",
        // A colour code whose escape was spelled out or lost.
        r"(\^\[|\\x1b|\\u001b|\\033|\\e|#033|␛)\[[0-9;]*[mK]|\[[0-9;]+m(\[K)?|\[m\[K",
        // Markdown's emphasis and escapes.
        r"\*\*|\\",
        // No-break and zero-width spaces, and the byte-order mark of a file that was appended.
        "\u{a0}|\u{202f}|\u{200b}|\u{3000}|\u{feff}",
    ];
    pattern(&kinds.join("|"))
});

/// A piece of the input with that damage removed.
pub(super) struct Repaired {
    pub text: Vec<u8>,
    /// For each byte of `text`, its offset in the input.
    origins: Vec<usize>,
}

impl Repaired {
    pub fn new(input: &[u8], range: Range<usize>) -> Self {
        let mut repaired = Self { text: Vec::new(), origins: Vec::new() };
        let damage = DAMAGE.find_iter(&input[range.clone()]);
        let damage = damage.map(|found| range.start + found.start()..range.start + found.end());
        let mut next = range.start;
        for gap in damage.chain(std::iter::once(range.end..range.end)) {
            repaired.text.extend(&input[next..gap.start]);
            repaired.origins.extend(next..gap.start);
            next = gap.end;
        }
        repaired
    }

    /// Maps an offset in the input to one in `text`.
    pub fn place_of(&self, origin: usize) -> usize {
        self.origins.partition_point(|&at| at < origin)
    }

    /// Maps a non-empty range of `text` back to the input.
    pub fn origin_of(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start]..self.origins[range.end - 1] + 1
    }
}
