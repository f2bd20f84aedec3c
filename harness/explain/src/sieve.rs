//! Searches for hundreds of strings at once, about as fast as for one.
//!
//! `aho-corasick` has that speed only for a few dozen. But our strings are long, so it is enough to sample the text:
//! wherever a string of 15 bytes stands, it covers one of the text's aligned words of 8 bytes. The sieve holds each
//! word that it could cover, and looks the text's words up in a bit set that fits the processor's first cache.

use std::ops::Range;

const WORD: usize = size_of::<u64>();
const HASH_BITS: u32 = 18;
const BUCKETS: usize = (1 << HASH_BITS) / u64::BITS as usize;

/// A word of one of the strings.
#[derive(Clone)]
struct Sample {
    word: u64,
    string: usize,
    offset: usize,
}

pub struct Sieve {
    /// The distance between the words that are looked up. A short string makes it smaller, and the search slower.
    stride: usize,
    hashes: Box<[u64; BUCKETS]>,
    samples: Vec<Vec<Sample>>,
}

impl Sieve {
    /// Strings that are shorter than a word are never found.
    pub fn new(strings: &[&[u8]]) -> Self {
        let words = strings.iter().map(|string| string.windows(WORD).len());
        let stride = words.filter(|count| *count > 0).fold(WORD, usize::min);
        let mut sieve = Self { stride, hashes: Box::new([0; BUCKETS]), samples: vec![Vec::new(); BUCKETS] };
        for (string, bytes) in strings.iter().enumerate() {
            // The start of a string is often a log's header, which healthy lines have too.
            for (offset, word) in bytes.windows(WORD).map(word).enumerate().rev().take(stride) {
                let (bucket, bit) = hash(word);
                sieve.hashes[bucket] |= bit;
                sieve.samples[bucket].push(Sample { word, string, offset });
            }
        }
        sieve
    }

    /// Calls `candidate` with the number and the start of each string that ends in `range`, and with some that
    /// only share a word with the text.
    pub fn search(&self, text: &[u8], range: Range<usize>, mut candidate: impl FnMut(usize, usize)) {
        let mut at = range.start.saturating_sub(2 * WORD);
        while let Some(hit) = self.next_hit(&text[..range.end], at) {
            let word = word(&text[hit..]);
            for sample in self.samples[hash(word).0].iter().filter(|sample| sample.word == word) {
                hit.checked_sub(sample.offset).into_iter().for_each(|start| candidate(sample.string, start));
            }
            at = hit + self.stride;
        }
    }

    /// Nearly all the time goes here. As a function of its own, the loop keeps its values in registers.
    #[inline(never)]
    fn next_hit(&self, text: &[u8], mut at: usize) -> Option<usize> {
        let last = text.len().checked_sub(WORD)?;
        while at <= last {
            let (bucket, bit) = hash(word(&text[at..]));
            if self.hashes[bucket] & bit != 0 {
                return Some(at);
            }
            at += self.stride;
        }
        None
    }
}

fn word(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.first_chunk().expect("the caller has a whole word"))
}

/// A bucket, and a bit within it.
fn hash(word: u64) -> (usize, u64) {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let hash = word.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - HASH_BITS);
    ((hash / 64) as usize, 1 << (hash % 64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_string_of_any_length_at_any_place() {
        for length in WORD..3 * WORD {
            let string = &b"abcdefghijklmnopqrstuvwxyz"[..length];
            for (before, after) in (0..3 * WORD).flat_map(|before| [(before, 0), (before, 5)]) {
                let text = [&vec![b'.'; before], string, &vec![b'.'; after]].concat();
                let mut found = Vec::new();
                let from_last_byte = before + length - 1..text.len();
                Sieve::new(&[string]).search(&text, from_last_byte, |_, start| found.push(start));
                assert_eq!(found, [before], "{length} bytes");
            }
        }
    }
}
