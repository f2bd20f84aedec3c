//! Telling a secret by the name of its variable or option.

/// How surely a name stands for a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sureness {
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
/// A name that ends so is about a secret, and does not hold it.
const ABOUT: [&str; 18] = [
    "file", "path", "dir", "sock", "size", "len", "length", "count", "limit", "type", "mode", "method",
    "name", "ids", "bits", "url", "timeout", "stdin",
];
/// After one of these, `key`, `token` and `pass` are mostly words of algorithms and language models.
const OF_PROGRAMS: [&str; 25] = [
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
/// An option that starts so is mostly a switch, and the next word is not its value.
const SWITCHES: [&str; 8] = ["no", "use", "skip", "ask", "with", "without", "enable", "disable"];
const PLAIN_VALUES: [&str; 12] =
    ["true", "false", "yes", "no", "on", "off", "none", "null", "auto", "default", "forward", "backward"];

/// `None` for a name that stands for no secret. `is_random` says so of its value.
fn sureness(words: &[String], is_in_capitals: bool, is_random: bool) -> Option<Sureness> {
    let is_compound = words.len() > 1 && (is_in_capitals || words.iter().any(|it| it == "api"));
    let of_word = |(place, word): (usize, &String)| match word.as_str() {
        _ if ["passw", "passphrase", "secret", "credential"].iter().any(|it| word.contains(it)) => {
            Some(Sureness::Password)
        }
        _ if !is_random
            && words[..place].last().is_some_and(|before| OF_PROGRAMS.contains(&before.as_str())) =>
        {
            None
        }
        _ if SURE.iter().any(|it| word.ends_with(it)) => Some(Sureness::Sure),
        word if LIKELY.contains(&word) && is_compound => Some(Sureness::Sure),
        word if LIKELY.contains(&word) && place + 1 == words.len() => Some(Sureness::Likely),
        _ => None,
    };
    words.iter().enumerate().filter_map(of_word).max()
}

/// Whether a file that an option of this name leads to holds a secret, as with `--key` or `--token-file`.
pub fn is_for_key_file(name: &str) -> bool {
    let mut words = words(name);
    words.retain(|word| !ABOUT.contains(&word.as_str()));
    words.last().is_none_or(|it| it != "tokens") && sureness(&words, false, false).is_some()
}

/// Whether `value` looks made up for the purpose, unlike a word, a number or a name in a program.
pub fn is_random(value: &[u8]) -> bool {
    let has = |kind: fn(&u8) -> bool| value.iter().any(kind);
    let is_token = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_-+/=.~".contains(byte));
    let is_number = value.starts_with(b"0x") || String::from_utf8_lossy(value).parse::<f64>().is_ok();
    let capitals = value.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
        || capitals > 2 && (has(u8::is_ascii_lowercase) || capitals == value.len() && capitals > 7);
    value.len() >= 6 && is_token && !is_number && is_mixed
}

/// The words of `API_KEY2`, `--api-key` and `apiKey` alike.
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
pub fn of_value(name: &str, value: &str) -> Option<Sureness> {
    let (words, is_in_capitals) = (words(name), !name.contains(char::is_lowercase));
    let (first, last) = (words.first()?.as_str(), words.last()?.as_str());
    let is_random = is_random(value.as_bytes());
    let sureness = match sureness(&words, is_in_capitals, is_random) {
        // Whoever knows such an address can post to it.
        _ if words.iter().any(|word| word == "webhook") && value.starts_with("http") => Sureness::Sure,
        _ if ABOUT.contains(&last) || name == "PWD" || SWITCHES.contains(&first) && !is_random => {
            return None;
        }
        None if is_in_capitals && is_random && (last.ends_with("key") || last.ends_with("pass")) => {
            Sureness::Likely
        }
        sureness => sureness?,
    };
    let is_numeric = value.starts_with("0x") && value.len() <= 10
        || value.chars().all(|it| it.is_ascii_digit() || ",.:-kKM".contains(it));
    let is_pin = value.len() > 6 && value.bytes().all(|it| it.is_ascii_digit());
    let is_count =
        is_numeric && (!is_pin || words.iter().any(|it| ["keys", "tokens"].contains(&it.as_str())));
    let is_plain = value.len() < 3 || PLAIN_VALUES.contains(&value.to_lowercase().as_str());
    (!is_plain && (!is_count || sureness == Sureness::Password)).then_some(sureness)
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
