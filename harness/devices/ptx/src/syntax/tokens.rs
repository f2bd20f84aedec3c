//! Splitting text into words and punctuation.

use rankle_kernels::{Fault, Result};

/// A position in PTX text. Past the end, each token is empty.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    text: &'a str,
    /// The range of the next token.
    start: usize,
    end: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { text, start: 0, end: 0 };
        tokens.advance();
        tokens
    }

    /// Where the next token begins.
    pub fn offset(&self) -> usize {
        self.start
    }

    /// The text from `offset` to the next token.
    pub fn since(&self, offset: usize) -> &'a str {
        &self.text[offset..self.start]
    }

    pub fn peek(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.advance();
        token
    }

    /// Takes the next token if it is `wanted`.
    #[inline]
    pub fn eat(&mut self, wanted: &str) -> bool {
        let found = self.peek() == wanted;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, wanted: &str) -> Result {
        if self.eat(wanted) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let starts_name = |first: char| first.is_ascii_alphabetic() || matches!(first, '_' | '$' | '%');
        if self.peek().starts_with(starts_name) { Ok(self.take()) } else { Err(self.unexpected()) }
    }

    /// Takes a decimal size or count.
    pub fn count(&mut self) -> Result<usize> {
        let count: u32 = self.peek().parse().map_err(|_| self.unexpected())?;
        self.advance();
        Ok(count as usize)
    }

    /// Goes past the next `delimiter`, without looking at the tokens between.
    pub fn skip_past(&mut self, delimiter: u8) {
        let rest = &self.text.as_bytes()[self.start..];
        self.end = memchr::memchr(delimiter, rest).map_or(self.text.len(), |at| self.start + at + 1);
        self.advance();
    }

    /// Goes past the brace that closes the next one. Bodies are most of a module, so this reads no tokens.
    pub fn skip_braces(&mut self) -> Result {
        let mut depth = 0_usize;
        loop {
            let rest = &self.text.as_bytes()[self.start..];
            let at = memchr::memchr3(b'{', b'}', b'/', rest).ok_or_else(|| self.unexpected())?;
            self.end = self.start + at;
            self.advance();
            if self.eat("{") {
                depth += 1;
            } else if self.eat("}") {
                depth = depth.saturating_sub(1);
                if depth == 0 {
                    return Ok(());
                }
            } else {
                self.eat("/");
            }
        }
    }

    #[cold]
    pub fn unexpected(&self) -> Fault {
        let line_start = self.text[..self.start].rfind('\n').map_or(0, |at| at + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default().trim();
        Fault::unsupported(format!("the interpreter cannot read `{}` in the PTX `{line:.200}`", self.peek()))
    }

    fn advance(&mut self) {
        let bytes = self.text.as_bytes();
        let past = |at: usize, close: &str| {
            self.text[at..].find(close).map_or(bytes.len(), |length| at + length + close.len())
        };
        let mut at = self.end;
        loop {
            at = match bytes[at..] {
                [blank, ..] if blank.is_ascii_whitespace() => at + 1,
                // A byte order mark.
                [0xEF, 0xBB, 0xBF, ..] => at + 3,
                [b'/', b'/', ..] => past(at, "\n"),
                [b'/', b'*', ..] => past(at + 2, "*/"),
                _ => break,
            };
        }
        self.start = at;
        self.end = match bytes[at..] {
            [] => at,
            [b'"', ..] => past(at + 1, "\""),
            [first, ..] if is_in_word(first) || first == b'.' => at + word_length(&bytes[at..]),
            _ => at + self.text[at..].chars().next().map_or(1, char::len_utf8),
        };
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}

/// An opcode has its modifiers in one word, as in `ld.shared::cta.u32`. Directives are a word each.
fn word_length(text: &[u8]) -> usize {
    let is_decimal = |word: &[u8]| word.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    let mut length = 1;
    loop {
        length += match text[length..] {
            [byte, ..] if is_in_word(byte) => 1,
            [b'.', ..] if text[0] != b'.' => 1,
            [b':', b':', ..] => 2,
            [b'+' | b'-', ..]
                if matches!(&text[..length], [digits @ .., _, b'e' | b'E'] if is_decimal(digits))
                    && text[0].is_ascii_digit() =>
            {
                1
            }
            _ => return length,
        };
    }
}
