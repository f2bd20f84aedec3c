//! The search for the words that mark a record worth reading. It is most of the time that a log takes.

#[cfg(target_arch = "x86_64")]
mod prefilter;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};

/// The words to search for, in groups. Memory statistics have several, because wrapping can break any one of them.
/// The prefilter has one bit for each group, and does not tell a group's words apart.
const WORDS: [&[&str]; u8::BITS as usize] = [
    &["ts_show"],
    &["em stats", "em Stats"],
    &["ced_size", "hed_size", r"hed\_size"],
    &["peak_size=", "BUFFSIZE set"],
    &["ERROR]"],
    &["[PID:"],
    &["EI00", "EJ00", "EL00"],
    &["9999:"],
];

static ANY_WORD: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let automaton = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(WORDS.concat());
    automaton.expect("a few short words are within its limits")
});

/// The first word at or after `from`.
pub(super) fn find(text: &[u8], from: usize) -> Option<Range<usize>> {
    #[cfg(target_arch = "x86_64")]
    let from = from + prefilter::skip(&text[from..]);
    ANY_WORD.find(Input::new(text).range(from..)).map(|word| word.range())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A word, or one with a byte changed, which half of the prefilter may not notice.
    fn piece() -> impl Strategy<Value = Vec<u8>> {
        let change = prop::option::of((0..12_usize, prop::sample::select(&[0x01, 0x10, 0x40, 0x80_u8])));
        (prop::sample::select(WORDS.concat()), change, any::<u8>(), 0..50_usize).prop_map(
            |(word, change, filler, length)| {
                let mut piece = [word.as_bytes(), &vec![filler; length]].concat();
                change.into_iter().for_each(|(place, bits)| piece[place % word.len()] ^= bits);
                piece
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_sieve_passes_over_no_word(pieces in prop::collection::vec(piece(), 0..8)) {
            let text = pieces.concat();
            for from in 0..=text.len() {
                prop_assert_eq!(find(&text, from), ANY_WORD.find(Input::new(&text).range(from..)).map(|word| word.range()));
            }
        }
    }
}
