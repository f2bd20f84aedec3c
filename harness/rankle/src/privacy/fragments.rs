//! Finds the parts of long secrets, which debuggers and logs cut short or wrap.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

/// Secrets are cut into pieces of this length, so any part of twice the length has a whole one.
const PIECE: usize = 16;

#[derive(Clone)]
pub struct Fragments {
    /// Each piece's secret, and its place in that.
    pieces: Vec<(Arc<[u8]>, usize)>,
    finder: Option<AhoCorasick>,
}

impl Fragments {
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        // Pieces of a sentence, a path or an address also stand in harmless text.
        let is_opaque =
            |piece: &[u8]| piece.iter().all(|it| it.is_ascii_alphanumeric() || b"+-_=".contains(it));
        let mut pieces = Vec::new();
        for secret in
            secrets.into_iter().filter(|it| it.len() >= 2 * PIECE).map(|it| Arc::<[u8]>::from(it.as_bytes()))
        {
            let opaque = secret.chunks_exact(PIECE).enumerate().filter(|(_, piece)| is_opaque(piece));
            pieces.extend(opaque.map(|(number, _)| (secret.clone(), number * PIECE)));
        }
        let build = || AhoCorasick::new(pieces.iter().map(|(secret, place)| &secret[*place..][..PIECE]));
        let finder = (!pieces.is_empty())
            .then(|| build().expect("an environment is far below the automaton's limits"));
        Self { pieces, finder }
    }

    /// Each piece in `text`, with all around it that agrees with its secret.
    pub fn find<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.finder.iter().flat_map(move |finder| finder.find_iter(text)).map(move |found| {
            let ((secret, place), at) = (&self.pieces[found.pattern()], found.start());
            let before =
                text[..at].iter().rev().zip(secret[..*place].iter().rev()).take_while(|(a, b)| a == b);
            let after = text[at..].iter().zip(&secret[*place..]).take_while(|(a, b)| a == b);
            at - before.count()..at + after.count()
        })
    }
}
