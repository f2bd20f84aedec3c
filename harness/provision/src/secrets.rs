//! Keeps the passwords and tokens that addresses hold out of messages.

/// Removes the user, password, conda token and query from `address`. It may be malformed, since errors quote it too.
pub(crate) fn address(address: &str) -> String {
    if address.starts_with('/') || address.starts_with("file://") {
        return address.to_owned();
    }
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |place| place + "://".len()));
    let rest = rest.rsplit('@').next().unwrap_or(rest);
    let (rest, query) = rest.split_once('?').map_or((rest, ""), |(rest, _)| (rest, "?***"));
    let mut parts = Vec::from_iter(rest.split('/'));
    if let Some(token) = parts.iter().position(|part| *part == "t").and_then(|place| parts.get_mut(place + 1))
    {
        *token = "***";
    }
    format!("{scheme}{}{query}", parts.join("/"))
}

/// Applies [`address`] to a word of another program's message, if the word is a URL.
pub(crate) fn word(word: &str) -> String {
    if word.contains("://") { address(word) } else { word.to_owned() }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("https://me:p%40ss@mirror.test/conda", "https://mirror.test/conda")]
    #[case("https://me:p@s/s #@mirror.test/conda", "https://mirror.test/conda")]
    #[case("me:pass@mirror.test:3128", "mirror.test:3128")]
    #[case("https://mirror.test/t/token/conda", "https://mirror.test/t/***/conda")]
    #[case("https://mirror.test/repo/t/token/conda", "https://mirror.test/repo/t/***/conda")]
    #[case("https://mirror.test/conda?token=word/linux-64", "https://mirror.test/conda?***")]
    #[case("/home/me@site/t/conda", "/home/me@site/t/conda")]
    fn an_address_is_shown_without_secrets(#[case] address: &str, #[case] shown: &str) {
        assert_eq!(super::address(address), shown);
    }
}
