//! A small hand-written scanner for log records. Logs hold millions, which is too many for a regex's captures.

/// A position in text. Blanks before literals, words and numbers are skipped, since pasting adds and drops them.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        Self { text, at }
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub fn take(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    #[inline(always)]
    pub fn skip_blanks(&mut self) {
        self.take(|byte| byte == b' ' || byte == b'\t');
    }

    /// Consumes `literal`, ignoring case, if it comes next.
    // Inlined, a comparison with a short literal is a few instructions.
    #[inline(always)]
    pub fn eat(&mut self, literal: &str) -> bool {
        self.skip_blanks();
        let next = self.rest().get(..literal.len());
        let found = next.is_some_and(|next| next.eq_ignore_ascii_case(literal.as_bytes()));
        self.at += if found { literal.len() } else { 0 };
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, literal: &str) -> Option<()> {
        self.eat(literal).then_some(())
    }

    /// Consumes everything up to the end of `literal`.
    pub fn skip_past(&mut self, literal: &str) -> Option<()> {
        self.at += memchr::memmem::find(self.rest(), literal.as_bytes())? + literal.len();
        Some(())
    }

    /// Letters, digits and underscores, no more than a name has.
    pub fn word(&mut self) -> Option<&'a str> {
        const LONGEST: usize = 48;
        self.skip_blanks();
        let word = self.take(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        str::from_utf8(word).ok().filter(|word| (1..=LONGEST).contains(&word.len()))
    }

    /// A decimal number that fits `T`.
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.skip_blanks();
        let digits = self.take(|byte| byte.is_ascii_digit());
        let append = |number: u64, digit: &u8| number.checked_mul(10)?.checked_add(u64::from(digit - b'0'));
        digits.first().and(digits.iter().try_fold(0, append))?.try_into().ok()
    }

    /// Exactly `count` digits, at most four.
    pub fn digits(&mut self, count: usize) -> Option<u16> {
        let append =
            |number, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u16::from(digit - b'0'));
        let number = self.rest().get(..count)?.iter().try_fold(0, append)?;
        self.at += count;
        Some(number)
    }
}
