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

/// A piece of the input without its damage.
pub(super) struct Mended {
    pub text: Vec<u8>,
    /// For each byte, its place in the input.
    origins: Vec<usize>,
}

impl Mended {
    pub fn new(input: &[u8], range: Range<usize>) -> Self {
        let mut mended = Self { text: Vec::new(), origins: Vec::new() };
        let damage = DAMAGE.find_iter(&input[range.clone()]);
        let damage = damage.map(|found| range.start + found.start()..range.start + found.end());
        let mut next = range.start;
        for gap in damage.chain(std::iter::once(range.end..range.end)) {
            mended.text.extend(&input[next..gap.start]);
            mended.origins.extend(next..gap.start);
            next = gap.end;
        }
        mended
    }

    /// Where a place in the input went.
    pub fn place_of(&self, origin: usize) -> usize {
        self.origins.partition_point(|&at| at < origin)
    }

    /// Where a range that is not empty came from.
    pub fn origin_of(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start]..self.origins[range.end - 1] + 1
    }
}
