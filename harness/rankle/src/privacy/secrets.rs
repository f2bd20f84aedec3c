//! The passwords, tokens and keys that a job is given, and masking them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};

use super::fragments::Fragments;
use super::secret_names::{is_for_key_file, of_value};
use super::secret_search::{Place, by_name, by_shape, in_logins, unmistakable};
use super::{Mask, is_whole_word, replaced};

/// Placeholder passwords of examples and test servers. Masking them everywhere would only garble the text.
const PLACEHOLDER_PASSWORDS: [&str; 12] = [
    "admin", "changeme", "example", "guest", "mysql", "pass", "passwd", "password", "postgres", "root",
    "secret", "test",
];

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
    fragments: OnceLock<Fragments>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", self.values.len())
    }
}

impl Secrets {
    /// The text that replaces a secret. It has no special meaning in a regular expression.
    pub const MASK: &str = "<hidden>";

    /// Collects the secrets in this process's environment, which a job inherits and may print.
    pub fn of_environment() -> Self {
        let mut secrets = Self::default();
        environment().for_each(|(name, value)| secrets.add_variable(&name, &value));
        secrets.values.retain(|value| !PLACEHOLDER_PASSWORDS.contains(&value.as_str()));
        secrets
    }

    /// The names of the environment variables that hold secrets.
    pub(crate) fn variables() -> impl Iterator<Item = String> {
        let all = Self::of_environment();
        environment()
            .filter(move |(_, value)| all.values.iter().any(|it| value.contains(it)))
            .map(|(name, _)| name)
    }

    /// The values of the options among `words` that would name a file with a secret.
    pub(crate) fn key_files(words: &[String]) -> impl Iterator<Item = &str> {
        let apart = words.windows(2).map(|pair| (&*pair[0], &*pair[1]));
        let options = apart.chain(words.iter().filter_map(|word| word.split_once('=')));
        options.filter(|(name, _)| name.starts_with('-') && is_for_key_file(name)).map(|(_, value)| value)
    }

    /// Whether no secret value is known. Masking still finds some secrets by their shape.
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
            // As in Hydra's `-genv NAME value`.
            if before.contains('_') && before.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
            {
                self.add_variable(before, word);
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
        let found = by_shape(bytes).chain(in_logins(bytes)).chain(by_name(bytes, Place::Given));
        found.filter_map(|range| text.get(range)).filter(|it| !names_a_file(it)).for_each(|it| self.add(it));
    }

    /// Adds the secrets of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.values.extend(other.values.iter().cloned());
        self.finder.take();
        self.fragments.take();
    }

    /// Adds `value`, along with the forms that it takes in JSON, in a fault's SPEC and in a log that splits it into
    /// lines.
    fn add(&mut self, value: &str) {
        let quoted = serde_json::Value::from(value).to_string();
        let forms = [value, &quoted[1..quoted.len() - 1], &value.replace(',', "\\,")].map(String::from);
        let lines = value.lines().filter(|line| is_distinctive(line.as_bytes())).map(String::from);
        // To mask every "ab" would garble a log and hide nothing.
        self.values
            .extend(forms.into_iter().chain(lines).filter(|it| it.len() > 2 && !it.contains(Self::MASK)));
        self.finder.take();
        self.fragments.take();
    }

    fn known<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let build = || {
            let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.values);
            built.expect("a command line and an environment are far below the automaton's limits")
        };
        let finder = (!self.is_empty()).then(|| self.finder.get_or_init(build));
        finder.into_iter().flat_map(move |finder| finder.find_iter(text)).map(|found| found.range())
    }

    /// Finds the secrets that cannot be there by chance. `text` may be binary.
    fn certain<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let is_real = |range: &Range<usize>| {
            !PLACEHOLDER_PASSWORDS.iter().any(|it| text[range.clone()].eq_ignore_ascii_case(it.as_bytes()))
        };
        let is_no_word = |value: &[u8]| value.len() > 11 || !value.iter().all(u8::is_ascii_lowercase);
        let known = self
            .known(text)
            .filter(move |it| is_distinctive(&text[it.clone()]) && is_no_word(&text[it.clone()]));
        known.chain(unmistakable(text)).filter(is_real)
    }

    /// Whether a file of the user's holds one of these secrets, or any other that is easy to recognize.
    pub(crate) fn are_in(&self, file: &[u8]) -> bool {
        self.certain(file).next().is_some() || !file.contains(&0) && !by_name(file, Place::Source).is_empty()
    }

    /// Finds the start of a secret at the end of a line that was cut short with `...`.
    fn cut_short(&self, text: &[u8]) -> Option<Range<usize>> {
        if self.is_empty() {
            return None;
        }
        let end = text.windows(3).rposition(|it| it == b"...")?;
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
        let found = self.known(text).filter(counts).chain(by_shape(text)).chain(by_name(text, Place::Log));
        let fragments = self.fragments.get_or_init(|| Fragments::of(&self.values)).find(text);
        let found = found
            .chain(fragments)
            .chain(self.cut_short(text))
            .filter(|range| text[range.clone()] != *Self::MASK.as_bytes());
        replaced(text, found.map(|range| (range, Self::MASK)).collect())
    }

    fn in_program<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        replaced(bytes, self.certain(bytes).map(|range| (range.clone(), "x".repeat(range.len()))).collect())
    }
}

/// Whether `value` is long enough not to occur inside other words by chance.
fn is_distinctive(value: &[u8]) -> bool {
    let is_uniform = value.iter().all(u8::is_ascii_lowercase) || value.iter().all(u8::is_ascii_digit);
    value.len() >= if is_uniform { 8 } else { 6 }
}

/// Whether `value` is a path. `--key id_rsa` says where a secret is, and is not a secret itself.
fn names_a_file(value: &str) -> bool {
    Path::new(value).is_file() || value.contains('/') && (Path::new(value).exists() || value.contains("}/"))
}

fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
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
    #[case(&["user::CANARY!@h.invalid"])]
    #[case(&["Server=h;Pwd=CANARY;Port=1"])]
    #[case(&["-u", "me:CANARY"])]
    #[case(&["-H", "Authorization: Bearer CANARY"])]
    #[case(&["sh", "-c", "solver --token 'CANARY' --steps 3"])]
    #[case(&[r#"{"apiKey": "CANARY"}"#])]
    #[case(&["-H", "X-API-Key: CANARY"])]
    #[case(&["-H", "PRIVATE-TOKEN:CANARY"])]
    #[case(&["-H", "Cookie: session=CANARY"])]
    #[case(&["-H", "Authorization: ApiKey CANARY"])]
    #[case(&["--use_auth_token", "CANARY12"])]
    #[case(&["postgres://u:$a/CANARY@h.invalid/db"])]
    #[case(&["jdbc:oracle:thin:scott/CANARY@h.invalid"])]
    #[case(&["--cfg", "{password: CANARY}"])]
    #[case(&["WEBHOOK_URL=https://h.invalid/CANARY"])]
    #[case(&["SMTPPASS=CANARY12"])]
    #[case(&["-genv", "HF_TOKEN", "CANARY"])]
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
    #[case("mpi::session_twice@openmpi-5.0.6")]
    #[case("mpi::bcast_as_one_block::knomial@openmpi-5.0.11")]
    #[case("image:ubuntu@sha256:0123abcd")]
    #[case("--image=cuda:12.9.1@sha256:0123abcd")]
    #[case("docker://ubuntu:noble-20250101@sha256:0123abcd")]
    fn a_name_with_the_shape_of_a_login_is_no_secret(#[case] word: &str) {
        let mut secrets = Secrets::default();
        secrets.add_words(&["--exact", word]);
        assert_eq!(secrets.mask(word), word);
    }

    #[rstest]
    #[case("MPI_Comm_split(color=1, key=12abc) failed")]
    #[case("unexpected token: end of file")]
    #[case(
        "tokens_per_sec=1234.567890 total_tokens=12345678901 token=EOF REMOTE_KEY=0x1f2e CHECK_PASS=FAILED"
    )]
    #[case(r#"{"eos_token": "</s>"} Password: incorrect in hf_hub_download_with_retries"#)]
    #[case("tcp://127.0.0.1:8899 and ssh://git@h.invalid")]
    #[case(r#"sprintf(url, "db://%s:%s@%s", user, password, host); token = next();"#)]
    #[case("--max-tokens 4096 --key-file /etc/key MPI_Test latest")]
    fn other_text_stays(#[case] text: &str) {
        let mut secrets = Secrets::default();
        secrets.add_variable("PASSWORD", "test");
        assert_eq!(secrets.mask(text), text);
    }

    #[rstest]
    #[case("export WANDB_API_KEY=0123abcd4567", true)]
    #[case("token = 'hf_CANARYabcdefghijklmnopqrst'", true)]
    #[case("password: hunter2hunter2", true)]
    #[case("-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1r", true)]
    #[case("// such as postgres://user:password@host/db, at this temperature", false)]
    #[case("def f(token: OptionalToken): api_key=os.environ; int token=next2Tokens;", false)]
    fn a_file_with_a_secret_is_told_from_others(#[case] text: &str, #[case] has_one: bool) {
        let mut secrets = Secrets::default();
        secrets.add_variable("PASSWORD", "temperature");
        assert_eq!(secrets.are_in(text.as_bytes()), has_one);
    }

    #[test]
    fn a_secret_that_was_cut_short_or_has_several_lines_is_masked() {
        let mut secrets = Secrets::default();
        secrets.add_variable("API_KEY", "first line of it\nsecond line of it");
        assert_eq!(secrets.mask("second line of it, first li..."), "<hidden>, <hidden>...");
    }

    #[test]
    fn a_part_of_a_long_secret_is_masked_and_a_common_start_of_an_address_is_not() {
        let (mut secrets, key) =
            (Secrets::default(), String::from_iter((100..200).map(|it| format!("x{it}"))));
        secrets.add_variable("MY_TOKEN", &key);
        secrets.add_variable("WEBHOOK_URL", "https://hooks.h.invalid/services/T0123456789");
        assert_eq!(
            secrets.mask(&format!("f (key=\"{}\"...) at a.c", &key[..200])),
            "f (key=\"<hidden>\"...) at a.c"
        );
        assert_eq!(secrets.mask(&format!("[{}]", &key[37..90])), "[<hidden>]");
        assert_eq!(secrets.mask("see https://hooks.h.invalid/help"), "see https://hooks.h.invalid/help");
    }
}
