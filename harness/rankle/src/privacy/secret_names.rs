//! Telling a secret by the name of its variable or option.

/// How confidently a name identifies a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// Such as `key`, which in a stack's log mostly means something else.
    Likely,
    /// Such as `HF_TOKEN`. A small number under such a name is a count.
    Sure,
    /// Such as `password`, which can be a small number too.
    Password,
}

const LIKELY: [&str; 13] = [
    "key",
    "keys",
    "auth",
    "authorization",
    "pass",
    "pw",
    "pwd",
    "pat",
    "cookie",
    "creds",
    "sig",
    "signature",
    "webhook",
];
const SURE: [&str; 11] = [
    "token",
    "tokens",
    "apikey",
    "accesskey",
    "authkey",
    "privatekey",
    "secretkey",
    "bearer",
    "jwt",
    "sshpass",
    "dbpass",
];
/// Last words of names that describe a secret without holding it, as in `KEY_FILE`.
const METADATA_WORDS: [&str; 18] = [
    "file", "path", "dir", "sock", "size", "len", "length", "count", "limit", "type", "mode", "method",
    "name", "ids", "bits", "url", "timeout", "stdin",
];
/// Words after which `key`, `token` and `pass` are mostly terms of algorithms and language models.
const ALGORITHM_WORDS: [&str; 25] = [
    "bos",
    "cache",
    "check",
    "cls",
    "end",
    "eos",
    "group",
    "hash",
    "index",
    "join",
    "local",
    "mask",
    "max",
    "min",
    "new",
    "num",
    "pad",
    "partition",
    "public",
    "remote",
    "sep",
    "sort",
    "start",
    "stop",
    "unk",
];
/// First words of options that are mostly switches, so that the next argument is not their value.
const SWITCHES: [&str; 8] = ["no", "use", "skip", "ask", "with", "without", "enable", "disable"];
const PLAIN_VALUES: [&str; 12] =
    ["true", "false", "yes", "no", "on", "off", "none", "null", "auto", "default", "forward", "backward"];

/// Rates a name, given as its `words`. Returns `None` if it names no secret. `is_random` describes its value.
fn confidence(words: &[String], is_in_capitals: bool, is_random: bool) -> Option<Confidence> {
    let is_compound = words.len() > 1 && (is_in_capitals || words.iter().any(|it| it == "api"));
    let of_word = |(place, word): (usize, &String)| match word.as_str() {
        _ if ["passw", "passphrase", "secret", "credential"].iter().any(|it| word.contains(it)) => {
            Some(Confidence::Password)
        }
        _ if !is_random
            && words[..place].last().is_some_and(|before| ALGORITHM_WORDS.contains(&before.as_str())) =>
        {
            None
        }
        _ if SURE.iter().any(|it| word.ends_with(it)) => Some(Confidence::Sure),
        word if LIKELY.contains(&word) && is_compound => Some(Confidence::Sure),
        word if LIKELY.contains(&word) && place + 1 == words.len() => Some(Confidence::Likely),
        _ => None,
    };
    words.iter().enumerate().filter_map(of_word).max()
}

/// Whether a file that an option of this name leads to holds a secret, as with `--key` or `--token-file`.
pub fn is_for_key_file(name: &str) -> bool {
    let mut words = words(name);
    words.retain(|word| !METADATA_WORDS.contains(&word.as_str()));
    words.last().is_none_or(|it| it != "tokens") && confidence(&words, false, false).is_some()
}

/// Whether `value` looks randomly generated, unlike a word, a number or an identifier.
pub fn is_random(value: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| value.iter().any(kind);
    let is_token = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte));
    let is_number = value.starts_with(b"0x") || String::from_utf8_lossy(value).parse::<f64>().is_ok();
    let capitals = value.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
        || capitals > 2 && (has(u8::is_ascii_lowercase) || capitals == value.len() && capitals > 7);
    value.len() >= 6 && is_token && !is_number && is_mixed
}

/// Splits a name into lower-case words. `API_KEY2`, `--api-key` and `apiKey` give the same.
fn words(name: &str) -> Vec<String> {
    let parts = name.as_bytes().chunk_by(|a, b| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    });
    let parts = parts.filter(|part| part[0].is_ascii_alphabetic());
    parts.map(|part| String::from_utf8_lossy(part).to_lowercase()).collect()
}

/// How surely `value` is a secret, given that it is called `name`.
pub fn of_value(name: &str, value: &str) -> Option<Confidence> {
    let (words, is_in_capitals) = (words(name), !name.contains(char::is_lowercase));
    let (first, last) = (words.first()?.as_str(), words.last()?.as_str());
    let is_random = is_random(value.as_bytes());
    let confidence = match confidence(&words, is_in_capitals, is_random) {
        // A webhook's URL is a secret, since whoever knows it can post to it.
        _ if words.iter().any(|word| word == "webhook") && value.starts_with("http") => Confidence::Sure,
        _ if METADATA_WORDS.contains(&last) || name == "PWD" || SWITCHES.contains(&first) && !is_random => {
            return None;
        }
        None if is_in_capitals && is_random && (last.ends_with("key") || last.ends_with("pass")) => {
            Confidence::Likely
        }
        confidence => confidence?,
    };
    let is_numeric = value.starts_with("0x") && value.len() <= 10
        || value.chars().all(|it| it.is_ascii_digit() || ",.:-kKM".contains(it));
    let is_pin = value.len() > 6 && value.bytes().all(|it| it.is_ascii_digit());
    let is_count =
        is_numeric && (!is_pin || words.iter().any(|it| ["keys", "tokens"].contains(&it.as_str())));
    let is_plain = value.len() < 3 || PLAIN_VALUES.contains(&value.to_lowercase().as_str());
    (!is_plain && (!is_count || confidence == Confidence::Password)).then_some(confidence)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    fn a_secret(
        #[values(
            "OPENAI_KEY",
            "HF_TOKEN",
            "PGPASSWORD",
            "--api-key",
            "authToken",
            "SECRET_KEY_BASE",
            "MYSQL_PWD",
            "-pass",
            "JOIN_TOKEN",
            "--remote-token",
            "--remote-pass"
        )]
        name: &str,
    ) {
        assert!(super::of_value(name, "hunter2").is_some());
    }

    #[rstest]
    #[case("TOKENIZERS_PARALLELISM", "many")]
    #[case("--max-tokens", "4096")]
    #[case("UCX_IB_PKEY", "0x8001")]
    #[case("SSH_AUTH_SOCK", "/run/agent")]
    #[case("--no-auth", "input")]
    #[case("NCCL_AUTH", "false")]
    #[case("PWD", "/work")]
    #[case("--passes", "many")]
    #[case("--sort-key", "temperature")]
    #[case("--key-dist", "zipf")]
    #[case("--tokens", "128,256")]
    #[case("--eos-token", "</s>")]
    #[case("--pass", "forward")]
    #[case("--num-keys", "1000000000")]
    fn no_secret(#[case] name: &str, #[case] value: &str) {
        assert_eq!(super::of_value(name, value), None);
    }
}
