//! Finding secrets in text whose values are not known beforehand.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::secret_names::{Sureness, is_random, of_value};

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// The password of an address. A template such as `%s` or `$PASSWORD` is none.
static PASSWORD_IN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"://[^\s/:"'<>]*:([^\s/"'<>$\{%][^\s/"'<>]*|%[0-9A-F]{2}[^\s/"'<>]*)@"#));

/// The same in a value that a job is given, where it may have any character.
static GIVEN_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[\w+:=-]+(?:://[^\s/:@]*:(\d*[^\s\d/]\S*)|:thin:\w+/(\S+))@[\w\[/]\S*$"));

/// Values that are secrets by what surrounds them. Each is the one group of its pattern.
static SURROUNDINGS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        // A token in the place of a user's name, and conda's in the path.
        regex(r"https?://(?:([\w.~%+=-]{8,})@|[^\s/]+/t/([\w-]{8,})/)"),
        regex(
            r"(?:Bearer|[Aa]uthorization: *[A-Za-z]+) +([\w.~+/=-]{6,})|[Cc]ookie: *(\w+=[\w.~%+/=; -]{6,})",
        ),
    ]
});
static KNOWN_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\b((?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[abps]-|pypi-AgE|nvapi-|AIza)[\w-]{20,}",
        r"|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.eyJ[\w.-]+)",
    ))
});
static PRIVATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+([\w+/=]{8}[\w+/=\s]*)"));

/// What comes before the value in `NAME=value`, `name: value`, `"name": "value"` and `--name value`.
static NAMED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([A-Za-z][\w.-]*)(?:=|["']? *[=:] *["']|: *)|(--[A-Za-z][\w-]*) +"#));
/// Most text has none of these, and is spared the slower search for [`NAMED`].
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    regex("(?i)key|auth|pass|pw|pat[^a-z]|cookie|cred|sig[^a-z]|signature|hook|token|secret|bearer|jwt")
});
/// `user:password` after an option such as curl's `-u`, or before `@host` with no scheme.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:^|\s)(?:-u|--login|--(?:proxy-)?user)[ =]['\x22]?[\w.@-]+:([^\s'\x22]+)|(?:^|[\s=])[\w.-]+:([^\s/@]{6,})@[\w\[]",
    )
});
/// What follows the first colon of `suite::case@toolchain`, which is no login.
static REST_OF_TEST_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^:[\w:.-]+@"));

fn groups<'a>(pattern: &'a Regex, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    let found =
        pattern.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()));
    // An image's `name:tag@sha256:digest` has the shape of `user:password@host:port`.
    found.filter(|range| !text[range.end..].starts_with(b"@sha256:"))
}

/// In a value that a job is given, which is too short for much to be there by chance.
pub fn in_logins(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    groups(&LOGIN, text)
        .filter(|range| !REST_OF_TEST_NAME.is_match(&text[range.start..]))
        .chain(groups(&GIVEN_PASSWORD, text))
}

/// In a file that need not be text at all.
pub fn beyond_doubt(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    groups(&PASSWORD_IN_ADDRESS, text).chain(by_own_shape(text))
}

/// In any text.
pub fn by_shape(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    let patterns = SURROUNDINGS.iter().chain([&*PASSWORD_IN_ADDRESS]);
    patterns.flat_map(|pattern| groups(pattern, text)).chain(by_own_shape(text))
}

fn by_own_shape(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    // A function of Hugging Face's starts like its tokens, and a cipher of OpenSSH's like OpenAI's.
    let is_no_name = |token: &[u8]| {
        token.iter().any(u8::is_ascii_uppercase)
            || token.split(|it| b"_-".contains(it)).any(|it| it.len() >= 20)
    };
    groups(&KNOWN_TOKEN, text)
        .filter(move |range| is_no_name(&text[range.clone()]))
        .chain(groups(&PRIVATE_KEY, text))
}

/// Where a named value stands. The more other text there is around, the more must speak for a secret.
#[derive(Clone, Copy)]
pub enum Place {
    Given,
    Log,
    Source,
}

impl Place {
    /// `lead` is the name with all that comes before the value.
    fn has_secret(self, name: &str, lead: &[u8], value: &[u8]) -> bool {
        let Some(sureness) = of_value(name, &String::from_utf8_lossy(value)) else { return false };
        let is_prose = lead.trim_ascii_end().ends_with(b":");
        let is_literal = lead.ends_with(b"\"") || lead.ends_with(b"'") || !name.contains(char::is_lowercase);
        match self {
            Self::Given => !is_prose || sureness > Sureness::Likely,
            _ if sureness == Sureness::Likely => false,
            Self::Log => is_random(value) || value.len() >= 20 || sureness == Sureness::Password && !is_prose,
            Self::Source => {
                is_random(value)
                    && value.len() >= 8
                    && (is_literal || is_prose && value.iter().any(u8::is_ascii_digit))
            }
        }
    }
}

/// The values that follow the name of a secret.
pub fn by_name(text: &[u8], place: Place) -> Vec<Range<usize>> {
    let (mut found, mut searched) = (Vec::new(), 0);
    while let Some(hint) = HINT.find_at(text, searched) {
        let start = text[..hint.start()].iter().rposition(|it| *it == b'\n').map_or(0, |end| end + 1);
        searched = text[hint.start()..]
            .iter()
            .position(|it| *it == b'\n')
            .map_or(text.len(), |end| hint.start() + end);
        for named in NAMED.captures_iter(&text[start..searched]) {
            let name = named.get(1).or(named.get(2)).map_or(&[][..], |it| it.as_bytes());
            let value = value_at(&text[..searched], start + named.get_match().end());
            let (lead, content) =
                (&text[start + named.get_match().start()..value.start], &text[value.clone()]);
            let is_reference =
                content.first().is_some_and(|it| b"${%/~-:".contains(it)) || content.starts_with(b"./");
            if !is_reference && place.has_secret(&String::from_utf8_lossy(name), lead, content) {
                found.push(value);
            }
        }
    }
    found
}

/// The value that starts at `start`, or after a quote there.
fn value_at(line: &[u8], start: usize) -> Range<usize> {
    let quote_at = |place: usize| line.get(place).copied().filter(|it| b"\"'".contains(it));
    let start = start + usize::from(quote_at(start).is_some() && quote_at(start - 1).is_none());
    let ends = |byte: &u8| match quote_at(start - 1) {
        Some(quote) => *byte == quote,
        None => byte.is_ascii_whitespace() || b"\"'&;,}".contains(byte),
    };
    start..line[start..].iter().position(ends).map_or(line.len(), |length| start + length)
}
