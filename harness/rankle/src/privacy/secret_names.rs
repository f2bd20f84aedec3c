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
/// An option that starts so is a switch, and the next word is not its value.
const SWITCHES: [&str; 8] = ["no", "use", "skip", "ask", "with", "without", "enable", "disable"];
const PLAIN_VALUES: [&str; 10] =
    ["true", "false", "yes", "no", "on", "off", "none", "null", "auto", "default"];

fn sureness(name: &str) -> Option<Sureness> {
    let words = words(name);
    let (first, last) = (words.first()?.as_str(), words.last()?.as_str());
    if ABOUT.contains(&last) || SWITCHES.contains(&first) || name == "PWD" {
        return None;
    }
    let is_compound =
        words.len() > 1 && (!name.contains(char::is_lowercase) || words.iter().any(|it| it == "api"));
    let of_word = |word: &String| match word.as_str() {
        _ if ["passw", "passphrase", "secret", "credential"].iter().any(|it| word.contains(it)) => {
            Some(Sureness::Password)
        }
        _ if SURE.iter().any(|it| word.ends_with(it)) => Some(Sureness::Sure),
        word if LIKELY.contains(&word) => Some(if is_compound { Sureness::Sure } else { Sureness::Likely }),
        _ => None,
    };
    words.iter().filter_map(of_word).max()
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
    let sureness = sureness(name)?;
    let is_count = value.len() <= 9 && value.trim_end_matches(['k', 'K', 'M']).parse::<f64>().is_ok();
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
            "-pass"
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
    fn no_secret(#[case] name: &str, #[case] value: &str) {
        assert_eq!(super::of_value(name, value), None);
    }
}
