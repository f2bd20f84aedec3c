//! Matches the phrases of the stacks' tables, in a log's text as it is or with its blanks taken out.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{Finder, FinderRev};
use memchr::{memchr, memchr_iter};
use regex::bytes::Regex;

use crate::sieve::Sieve;

/// The most text that a `*` stands for, together with the piece beyond it.
const LONGEST_GAP: usize = 320;
/// The most line breaks that a `*` stands for.
const MOST_WRAPS: usize = 2;

/// What srun, Hydra, Open MPI and PyTorch put before each line of a rank, also where a phrase goes on in it.
static RANK_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m-u)^ *(?:\d{1,5}: |\[\d+\] |\[\d+,\d+\]<std(?:out|err)>:|\[rank\d+\]:)")
        .expect("the pattern is valid")
});

/// Whether wrapping or pasting can add or lose this byte. The last two make up a no-break space.
fn is_blank(byte: u8) -> bool {
    byte <= b' ' || byte == 0xc2 || byte == 0xa0
}

pub fn without_blanks(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|&byte| !is_blank(byte)).collect()
}

/// A phrase, as the pieces between its stars.
struct Phrase {
    /// The nearest to the anchor is first.
    before: Vec<FinderRev<'static>>,
    /// The longest piece, which the sieve looks for.
    anchor: Vec<u8>,
    after: Vec<Finder<'static>>,
}

impl Phrase {
    fn new(phrase: &[u8]) -> Self {
        let pieces = Vec::from_iter(phrase.split(|&byte| byte == b'*'));
        let longest = (0..pieces.len()).max_by_key(|&index| pieces[index].len()).unwrap_or(0);
        Self {
            before: pieces[..longest].iter().rev().map(|piece| FinderRev::new(piece).into_owned()).collect(),
            anchor: pieces[longest].to_vec(),
            after: pieces[longest + 1..].iter().map(|piece| Finder::new(piece).into_owned()).collect(),
        }
    }

    /// The extent of the phrase, if it stands in `text` with its anchor at `at`.
    fn around(
        &self,
        text: &[u8],
        at: usize,
        may_skip: impl Fn(Range<usize>) -> bool,
    ) -> Option<Range<usize>> {
        let Range { mut start, mut end } = at..at + self.anchor.len();
        text.get(start..end).filter(|there| *there == self.anchor)?;
        for piece in &self.after {
            let next = end + piece.find(&text[end..text.len().min(end + LONGEST_GAP)])?;
            end = may_skip(end..next).then_some(next + piece.needle().len())?;
        }
        for piece in &self.before {
            let earliest = start.saturating_sub(LONGEST_GAP);
            let previous = earliest + piece.rfind(&text[earliest..start])?;
            start = may_skip(previous + piece.needle().len()..start).then_some(previous)?;
        }
        Some(start..end)
    }
}

/// Whether a `*` can stand for `gap`. It goes on over a line break, as in a wrapped line, but not into another
/// record. Nearly every stack has a bracket in the header of its records.
fn is_within_one_record(gap: &[u8]) -> bool {
    let Some(line_break) = memchr(b'\n', gap).or_else(|| memchr(b'\r', gap)) else { return true };
    let rest = &gap[line_break..];
    memchr(b'[', rest).is_none() && memchr_iter(b'\n', rest).count() <= MOST_WRAPS
}

/// What a search is done for.
pub trait Matches {
    /// Whether the phrase with this number is still looked for.
    fn wants(&self, phrase: usize) -> bool;

    /// Takes the phrase that stands at `extent` in `text`.
    fn add(&mut self, phrase: usize, text: &[u8], extent: Range<usize>);
}

/// Phrases that are searched for together.
struct PhraseSet {
    phrases: Vec<Phrase>,
    sieve: Sieve,
}

impl PhraseSet {
    fn new(phrases: impl Iterator<Item = impl AsRef<[u8]>>) -> Self {
        let phrases = Vec::from_iter(phrases.map(|phrase| Phrase::new(phrase.as_ref())));
        let sieve = Sieve::new(&Vec::from_iter(phrases.iter().map(|phrase| &phrase.anchor[..])));
        Self { phrases, sieve }
    }

    /// Searches `range` of `searched`, whose byte at each offset is that of `text` at `origin(offset)`.
    fn search(
        &self,
        (searched, range): (&[u8], Range<usize>),
        (text, origin): (&[u8], impl Fn(usize) -> usize),
        matches: &mut impl Matches,
    ) {
        let may_skip =
            |gap: Range<usize>| is_within_one_record(&text[origin(gap.start.max(1) - 1)..origin(gap.end)]);
        self.sieve.search(searched, range, |phrase, at| {
            if matches.wants(phrase)
                && let Some(found) = self.phrases[phrase].around(searched, at, may_skip)
            {
                matches.add(phrase, text, origin(found.start)..origin(found.end - 1) + 1);
            }
        });
    }
}

/// The phrases of all tables, numbered in the order in which they were given.
pub struct Phrases {
    exact: PhraseSet,
    without_blanks: PhraseSet,
}

impl Phrases {
    pub fn new<'a>(phrases: impl Iterator<Item = &'a str> + Clone) -> Self {
        let squeezed = phrases.clone().map(|phrase| without_blanks(phrase.as_bytes()));
        Self { exact: PhraseSet::new(phrases), without_blanks: PhraseSet::new(squeezed) }
    }

    /// Finds the phrases that stand in `range` of `text` exactly as they are written.
    pub fn search(&self, text: &[u8], range: Range<usize>, matches: &mut impl Matches) {
        self.exact.search((text, range), (text, |offset| offset), matches);
    }

    /// Finds the phrases in `text` from `start` on, however it was wrapped or spaced. This is ten times as slow.
    pub fn search_wrapped(&self, text: &[u8], start: usize, matches: &mut impl Matches) {
        let (mut origins, mut from) = (Vec::new(), start);
        let prefixes = RANK_PREFIX.find_iter(&text[start..]).map(|it| start + it.start()..start + it.end());
        for prefix in prefixes.chain(std::iter::once(text.len()..text.len())) {
            origins.extend((from..prefix.start).filter(|&offset| !is_blank(text[offset])));
            from = prefix.end;
        }
        let squeezed = Vec::from_iter(origins.iter().map(|&offset| text[offset]));
        let origin = |offset: usize| origins.get(offset).copied().unwrap_or(text.len());
        self.without_blanks.search((&squeezed, 0..squeezed.len()), (text, origin), matches);
    }
}
