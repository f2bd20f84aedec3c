//! Which password a server gets: the one in its address, or else the one in `.netrc`.

use std::path::PathBuf;
use std::{env, fs};

use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Clone)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: String,
}

impl Login {
    /// Removes `user:password@` from `url`, and decodes it.
    pub(super) fn take_from(url: &mut Url) -> Option<Self> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login =
            Self { user: decode(url.username()), password: decode(url.password().unwrap_or_default()) };
        url.set_username("").and(url.set_password(None)).ok()?;
        (!login.user.is_empty() || !login.password.is_empty()).then_some(login)
    }
}

/// Whether a password may follow a redirect: only to the same server, or to its `https://` on the standard ports.
pub(super) fn may_follow(from: &Url, to: &Url) -> bool {
    let is_upgrade = (from.scheme(), from.port(), to.scheme(), to.port()) == ("http", None, "https", None);
    from.origin() == to.origin() || is_upgrade && from.host() == to.host()
}

/// The user's `.netrc`, or its path if it is unreadable. As in Python's requests, downloads then go on without it.
pub(super) struct Netrc(Result<netrc::Netrc, PathBuf>);

impl Netrc {
    pub(super) fn from_environment() -> Self {
        let home = env::home_dir().unwrap_or_default();
        let candidates = match env::var_os("NETRC").map(PathBuf::from) {
            Some(path) => vec![path.strip_prefix("~").map_or(path.clone(), |rest| home.join(rest))],
            None => vec![home.join(".netrc"), home.join("_netrc")],
        };
        Self(match candidates.into_iter().find(|path| path.exists()) {
            Some(path) => fs::read(&path).ok().and_then(|bytes| parse(&bytes)).ok_or(path),
            None => Ok(netrc::Netrc::default()),
        })
    }

    pub(super) fn login(&self, url: &Url) -> Option<Login> {
        let (hosts, host) = (&self.0.as_ref().ok()?.hosts, url.host_str()?.trim_matches(['[', ']']));
        let entry = hosts.get(host).or(hosts.get("default")).filter(|entry| **entry != Default::default())?;
        let user = if entry.login.is_empty() { &entry.account } else { &entry.login };
        Some(Login { user: user.clone(), password: entry.password.clone() })
    }

    /// What to do about a server that wants a password and got none.
    pub(super) fn advice(&self) -> String {
        match &self.0 {
            Ok(_) => "give a user and password in the mirror's address or in ~/.netrc".into(),
            Err(path) => format!("it wants a password, and {path:?} cannot be read as a netrc file"),
        }
    }
}

/// Parses a netrc file. The parser's error is dropped, since it quotes a word that may be a password.
fn parse(bytes: &[u8]) -> Option<netrc::Netrc> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    // The parser stumbles over a comment that follows an empty line.
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    Vec::from_iter(lines).join("\n").parse().ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("http://a.test/x", "http://a.test:80/y", true)]
    #[case("http://a.test/x", "https://a.test/x", true)]
    #[case("https://a.test/x", "http://a.test/x", false)]
    #[case("http://a.test/x", "https://b.test/x", false)]
    #[case("https://a.test/x", "https://files.a.test/x", false)]
    #[case("http://a.test:8080/x", "https://a.test/x", false)]
    #[case("https://a.test/x", "https://a.test:8443/x", false)]
    fn a_password_follows_a_redirect_only_to_its_server(
        #[case] from: &str,
        #[case] to: &str,
        #[case] may: bool,
    ) {
        assert_eq!(super::may_follow(&from.parse().unwrap(), &to.parse().unwrap()), may);
    }
}
