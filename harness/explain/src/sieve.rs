//! Searches for hundreds of strings at once, about as fast as for one.
//!
//! `aho-corasick` has that speed only for a few dozen. But our strings are long, so it is enough to sample the text:
//! wherever a string of 15 bytes stands, it covers one of the text's aligned words of 8 bytes. For each way in which
//! it can be aligned, the sieve holds a word that it then covers. The text's words are looked up in a bit set that fits
//! the processor's first cache.

use std::ops::Range;

const WORD: usize = size_of::<u64>();
const HASH_BITS: u32 = 18;
const BUCKETS: usize = (1 << HASH_BITS) / u64::BITS as usize;
/// How many words are looked up before the hits among them are examined.
const BATCH: usize = u64::BITS as usize;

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
    longest: usize,
    hashes: Box<[u64; BUCKETS]>,
    samples: Vec<Vec<Sample>>,
}

impl Sieve {
    /// Strings that are shorter than a word are never found.
    pub fn new(strings: &[&[u8]]) -> Self {
        let words = strings.iter().map(|string| string.windows(WORD).len());
        let stride = words.filter(|count| *count > 0).fold(WORD, usize::min);
        let longest = strings.iter().map(|string| string.len()).max().unwrap_or(0);
        let (mut hashes, mut samples) = (Box::new([0; BUCKETS]), vec![Vec::new(); BUCKETS]);
        for (string, bytes) in strings.iter().enumerate() {
            for alignment in 0..stride {
                let covered = bytes.windows(WORD).enumerate().skip(alignment).step_by(stride);
                let Some((offset, rarest)) = covered.min_by_key(|(_, word)| commonness(word)) else { break };
                let (bucket, bit) = hash(word(rarest));
                hashes[bucket] |= bit;
                samples[bucket].push(Sample { word: word(rarest), string, offset });
            }
        }
        Self { stride, longest, hashes, samples }
    }

    /// Calls `candidate` with the number and the start of each string that ends in `range`, and with some that
    /// only share a word with the text.
    pub fn search(&self, text: &[u8], range: Range<usize>, mut candidate: impl FnMut(usize, usize)) {
        for from in (range.start.saturating_sub(self.longest)..range.end).step_by(BATCH * self.stride) {
            let mut hits = self.sift(&text[from..range.end]);
            while hits != 0 {
                let hit = from + hits.trailing_zeros() as usize * self.stride;
                hits &= hits - 1;
                let word = word(&text[hit..]);
                let samples = self.samples[hash(word).0].iter();
                for sample in samples.filter(|it| it.word == word && it.offset <= hit) {
                    candidate(sample.string, hit - sample.offset);
                }
            }
        }
    }

    /// Looks up the first words of `text`, and returns a bit for each. Most of the time goes here, so the loop neither
    /// branches on the text nor writes to memory.
    fn sift(&self, text: &[u8]) -> u64 {
        let add = |hits: u64, bytes: &[u8]| {
            let (bucket, bit) = hash(word(bytes));
            hits * 2 + u64::from(self.hashes[bucket] & bit != 0)
        };
        match text.first_chunk::<{ BATCH * WORD }>() {
            // With a fixed length and stride, the compiler unrolls the loop.
            Some(batch) if self.stride == WORD => batch.chunks_exact(WORD).rev().fold(0, add),
            _ => text.windows(WORD).step_by(self.stride).take(BATCH).rev().fold(0, add),
        }
    }
}

/// Guesses how often healthy lines have these bytes: ` memory ` is more common than `ory acce`, which needs two words.
fn commonness(bytes: &[u8]) -> usize {
    bytes.split(|byte| !byte.is_ascii_alphabetic()).map(<[u8]>::len).max().unwrap_or(0)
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
            for (before, after) in
                (0..3 * WORD).flat_map(|before| [(before, 0), (before, 5), (before, BATCH * WORD)])
            {
                let text = [&vec![b'.'; before], string, &vec![b'.'; after]].concat();
                let mut found = Vec::new();
                let from_last_byte = before + length - 1..text.len();
                Sieve::new(&[string]).search(&text, from_last_byte, |_, start| found.push(start));
                assert_eq!(found, [before], "{length} bytes");
            }
        }
    }
}
