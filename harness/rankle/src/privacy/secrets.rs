//! Finding passwords, tokens and keys, and masking them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::Regex;

use super::secret_names::{Sureness, of_value};
use super::{Mask, is_whole_word, replaced};

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// The password of an address. A template such as `%s` or `$PASSWORD` is none.
static PASSWORD_IN_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"://[^\s/:"'<>]*:([^\s/"'<>$\{%][^\s/"'<>]*|%[0-9A-F]{2}[^\s/"'<>]*)@"#));

/// Values that are secrets by their shape. Each is the one group of its pattern.
static SHAPES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        // A token in the place of a user's name, and conda's in the path.
        regex(r"https?://(?:([\w.~%+=-]{8,})@|[^\s/]+/t/([\w-]{8,})/)"),
        regex(r"(?:Bearer|[Aa]uthorization: *(?:[Bb]earer|[Bb]asic|[Tt]oken)) +([\w.~+/=-]{6,})"),
        regex(concat!(
            r"\b((?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|xox[abps]-|pypi-AgE|nvapi-|AIza)[\w-]{20,}",
            r"|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.eyJ[\w.-]+)",
        )),
        regex(r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*([\w+/=\s]+)"),
    ]
});

/// What comes before the value in `NAME=value`, `"name": "value"` and `--name value`.
static NAMED: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"([A-Za-z][\w.-]*)(?:=|["']? *[=:] *["'])|(--[A-Za-z][\w-]*) +"#));
/// Most text has none of these, and is spared the slower search for [`NAMED`].
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    regex("(?i)key|auth|pass|pw|pat[^a-z]|cookie|cred|sig[^a-z]|signature|hook|token|secret|bearer|jwt")
});
/// `user:password` after an option such as curl's `-u`, or before `@host` with no scheme.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:(?:^|\s)(?:-u|--(?:proxy-)?user)[ =]['\x22]?[\w.@-]+:([^\s'\x22]+))|(?:^|[\s=])[\w.-]+:([^\s/@]+)@[\w\[]",
    )
});

/// The secrets that a job was given.
///
/// ```
/// use rankle::privacy::{Mask, Secrets};
///
/// let mut secrets = Secrets::default();
/// secrets.add_variable("HF_TOKEN", "hunter2");
/// secrets.add_words(&["solver", "--steps", "100", "--password", "swordfish"]);
/// assert_eq!(secrets.mask("100 steps as hunter2, with swordfish"), "100 steps as <hidden>, with <hidden>");
/// assert_eq!(secrets.mask("cannot reach db://me:pw@host"), "cannot reach db://me:<hidden>@host");
/// ```
#[derive(Clone, Default)]
pub struct Secrets {
    values: BTreeSet<String>,
    finder: OnceLock<AhoCorasick>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", self.values.len())
    }
}

impl Secrets {
    /// What stands in the place of a secret. It means nothing special in a regular expression.
    pub const MASK: &str = "<hidden>";

    /// Those in our own environment, which a job inherits and may print.
    pub fn of_environment() -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    /// Whether it knows no value. Some are still found by their shape.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Adds the variable's value if its name is a secret's, and otherwise any secret within that value.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        if of_value(name, value).is_some() && !names_a_file(value) {
            self.add(value);
        }
        self.add_text(value);
    }

    /// Adds the secrets of a command line.
    pub fn add_words(&mut self, words: &[impl AsRef<str>]) {
        for (place, word) in words.iter().map(AsRef::as_ref).enumerate() {
            let before = place.checked_sub(1).map_or("", |place| words[place].as_ref());
            if before.starts_with('-') && !before.contains(['=', ' ']) && !word.starts_with("--") {
                self.add_variable(before, word);
                self.add_text(&format!("{before} {word}"));
            }
            self.add_text(word);
            // As in `--env=NAME=a value with spaces`.
            let mut rest = word;
            while let Some((name, value)) = rest.split_once('=').filter(|(name, _)| !name.contains(' ')) {
                self.add_variable(name, value);
                rest = value;
            }
        }
    }

    /// Adds the secrets within a text, such as an address or a script.
    pub fn add_text(&mut self, text: &str) {
        let bytes = text.as_bytes();
        let found = by_shape(bytes).chain(groups(&LOGIN, bytes)).chain(by_name(bytes, Sureness::Likely));
        found.filter_map(|range| text.get(range)).filter(|it| !names_a_file(it)).for_each(|it| self.add(it));
    }

    /// Adds those of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.values.extend(other.values.iter().cloned());
        self.finder.take();
    }

    /// With it come the forms in which JSON, a fault's SPEC and a log of single lines would have it.
    fn add(&mut self, value: &str) {
        let quoted = serde_json::Value::from(value).to_string();
        let forms = [value, &quoted[1..quoted.len() - 1], &value.replace(',', "\\,")].map(String::from);
        let lines = value.lines().filter(|line| is_distinctive(line.as_bytes())).map(String::from);
        // To mask every "ab" would garble a log and hide nothing.
        self.values
            .extend(forms.into_iter().chain(lines).filter(|it| it.len() > 2 && !it.contains(Self::MASK)));
        self.finder.take();
    }

    fn known<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let build = || {
            let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.values);
            built.expect("a command line and an environment are far below the automaton's limits")
        };
        let finder = (!self.is_empty()).then(|| self.finder.get_or_init(build));
        finder.into_iter().flat_map(move |finder| finder.find_iter(text)).map(|found| found.range())
    }

    /// Where `text`, which need not be text at all, has a value that could not be there by chance.
    fn certain<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        self.known(text)
            .filter(|range| is_distinctive(&text[range.clone()]))
            .chain(groups(&PASSWORD_IN_ADDRESS, text))
    }

    /// Whether a file of the user's holds one of them, or an address with a password.
    pub(crate) fn are_in(&self, file: &[u8]) -> bool {
        self.certain(file).next().is_some()
    }

    /// The starts of secrets at the ends of lines that were cut short.
    fn cut_short(&self, text: &[u8]) -> Option<Range<usize>> {
        let end = text.windows(3).rposition(|it| it == b"...").filter(|_| !self.is_empty())?;
        let starts =
            self.values.iter().flat_map(|value| (4..value.len()).map(|length| &value.as_bytes()[..length]));
        starts
            .filter(|start| text[..end].ends_with(start))
            .map(|start| end - start.len()..end)
            .min_by_key(|it| it.start)
    }
}

impl Mask for Secrets {
    fn in_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let counts = |range: &Range<usize>| {
            is_distinctive(&text[range.clone()])
                || is_whole_word(text, range, |it| it.is_ascii_alphanumeric())
        };
        let found =
            self.known(text).filter(counts).chain(by_shape(text)).chain(by_name(text, Sureness::Sure));
        let found =
            found.chain(self.cut_short(text)).filter(|range| text[range.clone()] != *Self::MASK.as_bytes());
        replaced(text, found.map(|range| (range, Self::MASK)).collect())
    }

    fn in_program<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replaced(bytes, self.certain(bytes).map(|range| (range.clone(), "x".repeat(range.len()))).collect())
    }
}

/// A short word could be a part of any other.
fn is_distinctive(value: &[u8]) -> bool {
    let is_uniform = value.iter().all(u8::is_ascii_lowercase) || value.iter().all(u8::is_ascii_digit);
    value.len() >= if is_uniform { 8 } else { 6 }
}

/// `--key id_rsa` says where a secret is, and is none itself.
fn names_a_file(value: &str) -> bool {
    Path::new(value).is_file() || value.contains('/') && (Path::new(value).exists() || value.starts_with('{'))
}

fn groups<'a>(pattern: &'a Regex, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
    pattern.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()))
}

fn by_shape(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    SHAPES.iter().chain([&*PASSWORD_IN_ADDRESS]).flat_map(|pattern| groups(pattern, text))
}

/// The values that follow a name which is at `least` so surely a secret's.
fn by_name(text: &[u8], least: Sureness) -> Vec<Range<usize>> {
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
            let text = String::from_utf8_lossy(&text[value.clone()]);
            let is_reference = text.starts_with(['$', '{', '%', '/', '~', '-']) || text.starts_with("./");
            if !is_reference && of_value(&String::from_utf8_lossy(name), &text) >= Some(least) {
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
        None => byte.is_ascii_whitespace() || b"\"'&;,".contains(byte),
    };
    start..line[start..].iter().position(ends).map_or(line.len(), |length| start + length)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(&["--password", "CANARY"])]
    #[case(&["--password=a CANARY;b"])]
    #[case(&["--env", "OPENAI_KEY=CANARY"])]
    #[case(&["--fault", "rank=1,env=GH_TOKEN=CANARY"])]
    #[case(&["postgres://u:CANARY@h.invalid/db"])]
    #[case(&["redis://:p@ssCANARY@h.invalid"])]
    #[case(&["https://CANARYCANARY@h.invalid/repository"])]
    #[case(&["https://h.invalid/t/CANARY-1234/conda-forge"])]
    #[case(&["https://h.invalid/model?version=2&sig=CANARY"])]
    #[case(&["user:CANARY@h.invalid:5432"])]
    #[case(&["Server=h;Pwd=CANARY;Port=1"])]
    #[case(&["-u", "me:CANARY"])]
    #[case(&["-H", "Authorization: Bearer CANARY"])]
    #[case(&["sh", "-c", "solver --token 'CANARY' --steps 3"])]
    #[case(&[r#"{"apiKey": "CANARY"}"#])]
    #[case(&["hf_CANARYabcdefghijklmnopqrst"])]
    fn a_secret_in_a_command_line_is_masked_wherever_it_turns_up(#[case] words: &[&str]) {
        let mut secrets = Secrets::default();
        secrets.add_words(words);
        assert!(!secrets.is_empty());
        for text in words.iter().copied().chain([&*format!("the program got: {}.", words.join("|"))]) {
            assert!(!secrets.mask(text).contains("CANARY"), "{}", secrets.mask(text));
        }
    }

    #[rstest]
    #[case("MPI_Comm_split(color=1, key=12abc) failed")]
    #[case("unexpected token: end of file")]
    #[case("tcp://127.0.0.1:8899 and ssh://git@h.invalid")]
    #[case(r#"sprintf(url, "db://%s:%s@%s", user, password, host); token = next();"#)]
    #[case("--max-tokens 4096 --key-file /etc/key MPI_Test latest")]
    fn other_text_stays(#[case] text: &str) {
        let mut secrets = Secrets::default();
        secrets.add_variable("PASSWORD", "test");
        assert_eq!(secrets.mask(text), text);
    }

    #[test]
    fn a_secret_that_was_cut_short_or_has_several_lines_is_masked() {
        let mut secrets = Secrets::default();
        secrets.add_variable("API_KEY", "first line of it\nsecond line of it");
        assert_eq!(secrets.mask("second line of it, first li..."), "<hidden>, <hidden>...");
    }
}
