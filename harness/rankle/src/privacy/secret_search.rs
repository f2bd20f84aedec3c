//! Finds secrets in text by their shape or their name, without knowing their values.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::secret_names::{Confidence, is_random, of_value};

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// Matches the password in a URL. A template such as `%s` or `$PASSWORD` is not one.
static PASSWORD_IN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"://[^\s/:"'<>]*:([^\s/"'<>$\{%][^\s/"'<>]*|%[0-9A-F]{2}[^\s/"'<>]*)@"#));

/// Matches the password in a URL that a job is given, where it may contain any character.
static GIVEN_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^[\w+:=-]+(?:://[^\s/:@]*:(\d*[^\s\d/]\S*)|:thin:\w+/(\S+))@[\w\[/]\S*$"));

/// Match values that their context marks as secrets. The secret is the capture group that matched.
static SURROUNDINGS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        // A token in place of a URL's user name, or a conda token in its path.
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
/// A quick filter. Most text has none of these words, and is spared the slower search for [`NAMED`].
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    regex("(?i)key|auth|pass|pw|pat[^a-z]|cookie|cred|sig[^a-z]|signature|hook|token|secret|bearer|jwt")
});
/// `user:password` after an option such as curl's `-u`, or before `@host` with no scheme.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:^|\s)(?:-u|--login|--(?:proxy-)?user)[ =]['\x22]?[\w.@-]+:([^\s'\x22]+)|(?:^|[\s=])[\w.-]+:([^\s/@]{6,})@[\w\[]",
    )
});
/// Matches the rest of a test's name, `suite::case@toolchain`, which looks like a login but is not.
static REST_OF_TEST_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^:[\w:.-]+@"));

fn groups<'a>(pattern: &'a Regex, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    let found =
        pattern.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()));
    // An image's `name:tag@sha256:digest` has the shape of `user:password@host:port`.
    found.filter(|range| !text[range.end..].starts_with(b"@sha256:"))
}

/// Finds passwords in a job's argument or variable. Those are short, so looser patterns are safe.
pub fn in_logins(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    groups(&LOGIN, text)
        .filter(|range| !REST_OF_TEST_NAME.is_match(&text[range.start..]))
        .chain(groups(&GIVEN_PASSWORD, text))
}

/// Finds only unmistakable secrets, so it is safe for binary files too.
pub fn unmistakable(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    groups(&PASSWORD_IN_ADDRESS, text).chain(by_own_shape(text))
}

/// Finds the secrets in any text that can be recognized without a name.
pub fn by_shape(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    let patterns = SURROUNDINGS.iter().chain([&*PASSWORD_IN_ADDRESS]);
    patterns.flat_map(|pattern| groups(pattern, text)).chain(by_own_shape(text))
}

fn by_own_shape(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    // Skip identifiers: Hugging Face's functions start like its tokens, and an OpenSSH cipher like OpenAI's.
    let is_no_name = |token: &[u8]| {
        token.iter().any(u8::is_ascii_uppercase)
            || token.split(|it| b"_-".contains(it)).any(|it| it.len() >= 20)
    };
    groups(&KNOWN_TOKEN, text)
        .filter(move |range| is_no_name(&text[range.clone()]))
        .chain(groups(&PRIVATE_KEY, text))
}

/// Where a named value was found. The more unrelated text there is, the stronger the evidence for a secret must be.
#[derive(Clone, Copy)]
pub enum Place {
    Given,
    Log,
    Source,
}

impl Place {
    /// Whether `value` is a secret in this place. `lead` is the name together with everything up to the value.
    fn has_secret(self, name: &str, lead: &[u8], value: &[u8]) -> bool {
        let Some(confidence) = of_value(name, &String::from_utf8_lossy(value)) else { return false };
        let is_prose = lead.trim_ascii_end().ends_with(b":");
        let is_literal = lead.ends_with(b"\"") || lead.ends_with(b"'") || !name.contains(char::is_lowercase);
        match self {
            Self::Given => !is_prose || confidence > Confidence::Likely,
            _ if confidence == Confidence::Likely => false,
            Self::Log => {
                is_random(value) || value.len() >= 20 || confidence == Confidence::Password && !is_prose
            }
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
