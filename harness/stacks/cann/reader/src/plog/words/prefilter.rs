//! Skips text that holds none of the words, with AVX2, in half the time that `aho-corasick` takes.
//!
//! Without it, `rankle plog` would take more than its target of twice the time of `rg -c`. The library needs 15
//! shuffles for 32 bytes. This needs 6, because it looks at the low half of five letters and the high half of only the first.

use std::arch::x86_64::*;
use std::sync::LazyLock;

use super::WORDS;

const LANES: usize = size_of::<__m256i>();
const DEPTH: usize = 5;
const SHORTEST_WORD: usize = 4;

/// For each value of a nibble, the groups that have a word with that nibble at `place`, or a shorter word. A shuffle
/// needs its table in both halves of the vector.
fn table(place: usize, half_of: fn(u8) -> u8) -> [u8; LANES] {
    std::array::from_fn(|lane| {
        let fits = |word: &&str| word.as_bytes().get(place).is_none_or(|&it| half_of(it) == lane as u8 % 16);
        WORDS.iter().rev().fold(0, |groups, words| groups << 1 | u8::from(words.iter().any(fits)))
    })
}

/// The tables for the high nibble of the first letter, and for the low nibble of each letter.
static TABLES: LazyLock<([u8; LANES], [[u8; LANES]; DEPTH])> = LazyLock::new(|| {
    (table(0, |byte| byte >> 4), std::array::from_fn(|place| table(place, |byte| byte & 15)))
});

/// Returns how many bytes of `text` can be skipped: up to the first word, or to near the end.
pub fn skip(text: &[u8]) -> usize {
    if !is_x86_feature_detected!("avx2") {
        return 0;
    }
    let mut start = 0;
    loop {
        // SAFETY: the processor has AVX2.
        let (skipped, mut places) = unsafe { next_candidates(&text[start..]) };
        start += skipped;
        if places == 0 {
            return start;
        }
        while places != 0 {
            let place = start + places.trailing_zeros() as usize;
            let stands_there = |word: &&str| text[place..].starts_with(word.as_bytes());
            if WORDS.iter().any(|words| words.iter().any(stands_there)) {
                return place;
            }
            places &= places - 1;
        }
        start += LANES;
    }
}

/// Returns the offset of the first vector in which a word may start, and a bit for each candidate position in it.
#[target_feature(enable = "avx2")]
fn next_candidates(text: &[u8]) -> (usize, u32) {
    // SAFETY: the slice is as long as the vector, and this load needs no alignment.
    let load = |bytes: &[u8]| unsafe { _mm256_loadu_si256(bytes[..LANES].as_ptr().cast()) };
    let (high, low) = (load(&TABLES.0), TABLES.1.each_ref().map(|table| load(table)));
    let low_halves = |bytes| _mm256_and_si256(bytes, _mm256_set1_epi8(15));
    let mut rest = text;
    while rest.len() >= LANES + DEPTH {
        let mut groups = _mm256_shuffle_epi8(high, low_halves(_mm256_srli_epi16::<4>(load(rest))));
        for (place, table) in low.into_iter().enumerate() {
            // A shuffle masks the low nibble itself but zeroes bytes that are not ASCII, and those may follow a short
            // word.
            let bytes = load(&rest[place..]);
            let halves = if place < SHORTEST_WORD { bytes } else { low_halves(bytes) };
            groups = _mm256_and_si256(groups, _mm256_shuffle_epi8(table, halves));
        }
        let places = !_mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256()));
        if places != 0 {
            return (text.len() - rest.len(), places.cast_unsigned());
        }
        rest = &rest[LANES..];
    }
    (text.len() - rest.len(), 0)
}
