//! Which proxy the environment names for an address.

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

pub(super) struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    all: Option<Proxy>,
    no_proxy: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Proxy {
    /// The variable or setting that names it.
    pub(crate) variable: String,
    /// The proxy's address as the user wrote it, including any password.
    pub(crate) address: String,
}

impl Proxies {
    /// Reads the proxy settings. `variable` gives the value of an environment variable.
    pub(super) fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let spellings = |name: &str| [name.to_owned(), name.to_uppercase()].into_iter();
        let proxy = |name: &str| {
            // The name in lower case wins, and switches the other off if it is empty.
            let (variable, address) =
                spellings(name).find_map(|name| Some((name.clone(), variable(&name)?)))?;
            Some(Proxy { variable, address: address.trim().to_owned() }).filter(|it| !it.address.is_empty())
        };
        let no_proxy = spellings("no_proxy").filter_map(|name| variable(&name)).find(|list| !list.is_empty());
        Self {
            http: proxy("http_proxy"),
            https: proxy("https_proxy"),
            all: proxy("all_proxy"),
            no_proxy: no_proxy.unwrap_or_default(),
        }
    }

    /// Takes `proxy` for every scheme, or none if its address is empty. `no_proxy` still holds.
    pub(super) fn replaced_by(self, proxy: Option<Proxy>) -> Self {
        let Some(proxy) = proxy else { return self };
        Self { http: None, https: None, all: Some(proxy).filter(|it| !it.address.is_empty()), ..self }
    }

    pub(super) fn choose(&self, url: &Url) -> Option<&Proxy> {
        let of_scheme = if url.scheme() == "https" { &self.https } else { &self.http };
        of_scheme.as_ref().or(self.all.as_ref()).filter(|_| !self.is_exempt(url))
    }

    /// Whether `no_proxy` covers `url`. reqwest's matcher knows neither ports nor `*.domain`, so those are stripped
    /// first.
    fn is_exempt(&self, url: &Url) -> bool {
        let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
        let entries = self.no_proxy.split(',').map(str::trim).map(|entry| {
            let entry = entry.strip_suffix(&port).unwrap_or(entry);
            entry.strip_prefix("*.").unwrap_or(entry).trim_matches(['[', ']'])
        });
        let matcher = Matcher::builder().all("any-proxy").no(Vec::from_iter(entries).join(",")).build_lossy();
        url.origin().ascii_serialization().parse().is_ok_and(|origin| matcher.intercept(&origin).is_none())
    }
}

impl Proxy {
    /// Parses the proxy's address. A bad one is an error, since bypassing the proxy may be forbidden.
    pub(super) fn url(&self) -> Result<Url, String> {
        let scheme = if self.address.contains("://") { "" } else { "http://" };
        let mistake = |reason| format!("the proxy's address {reason}");
        let mut url = super::parse(&format!("{scheme}{}", self.address)).map_err(mistake)?;
        if !SCHEMES.contains(&url.scheme()) || !url.has_host() {
            return Err(mistake(format!("needs a host, after one of {}://", SCHEMES.join("://, "))));
        }
        if url.path().contains('@') {
            return Err(mistake(format!("is not valid; {}", super::ENCODING_ADVICE)));
        }
        url.set_path("");
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Proxies;

    fn chosen(variables: &[(&str, &str)], url: &str) -> Option<String> {
        let proxies = Proxies::read(|name| Some(variables.iter().find(|(it, _)| *it == name)?.1.to_owned()));
        proxies.choose(&url.parse().unwrap()).map(|proxy| proxy.address.clone())
    }

    #[rstest]
    #[case(&[("HTTPS_PROXY", "a")], "https://mirror.test", Some("a"))]
    #[case(&[("HTTPS_PROXY", "a")], "http://mirror.test", None)]
    #[case(&[("http_proxy", "a")], "https://mirror.test", None)]
    #[case(&[("HTTP_PROXY", "a")], "http://mirror.test", Some("a"))]
    #[case(&[("ALL_PROXY", "a"), ("https_proxy", "b")], "https://mirror.test", Some("b"))]
    #[case(&[("ALL_PROXY", "a"), ("https_proxy", "b")], "http://mirror.test", Some("a"))]
    #[case(&[("HTTPS_PROXY", "a"), ("https_proxy", "b")], "https://mirror.test", Some("b"))]
    #[case(&[("HTTPS_PROXY", "a"), ("https_proxy", "")], "https://mirror.test", None)]
    #[case(&[("HTTPS_PROXY", ""), ("all_proxy", "a")], "https://mirror.test", Some("a"))]
    #[case(&[("all_proxy", "a"), ("NO_PROXY", "test"), ("no_proxy", "b")], "https://mirror.test", Some("a"))]
    #[case(&[("all_proxy", "a"), ("NO_PROXY", "test"), ("no_proxy", "")], "https://mirror.test", None)]
    fn variables_rank_as_in_requests(
        #[case] variables: &[(&str, &str)],
        #[case] url: &str,
        #[case] expected: Option<&str>,
    ) {
        assert_eq!(chosen(variables, url).as_deref(), expected);
    }

    #[rstest]
    #[case("*", "http://10.1.2.3", true)]
    #[case("site.test", "http://site.test", true)]
    #[case("site.test", "http://mirror.site.test:8080", true)]
    #[case("site.test", "http://offsite.test", false)]
    #[case(".site.test", "http://site.test", true)]
    #[case(".site.test", "http://a.b.site.test", true)]
    #[case("SITE.test", "http://Mirror.Site.Test", true)]
    #[case("localhost, site.test ,,", "http://mirror.site.test", true)]
    #[case(" , ", "http://mirror.site.test", false)]
    #[case("site.test:8080", "http://mirror.site.test:8080", true)]
    #[case("site.test:8080", "http://mirror.site.test:80", false)]
    #[case("site.test:8080", "http://mirror.site.test:18080", false)]
    #[case("10.0.0.0/8", "http://10.1.2.3:8080", true)]
    #[case("10.9.9.9/8", "http://10.1.2.3", true)]
    #[case("10.0.0.0/16", "http://10.1.2.3", false)]
    #[case("10.1.2.3", "http://10.1.2.3:8080", true)]
    #[case("10.1.2.3", "http://110.1.2.3", false)]
    #[case("127.0.0.0/8", "http://localhost", false)]
    #[case("::1", "http://[::1]:8080", true)]
    fn no_proxy_matches_as_in_requests(#[case] list: &str, #[case] url: &str, #[case] is_exempt: bool) {
        assert_eq!(chosen(&[("all_proxy", "a"), ("no_proxy", list)], url).is_none(), is_exempt);
    }

    #[rstest]
    #[case("*.site.test", "http://mirror.site.test")]
    #[case("localhost,*", "http://mirror.site.test")]
    #[case("site.test:443", "https://site.test")]
    #[case("10.1.2.3:8080", "http://10.1.2.3:8080")]
    #[case("[::1]:8080", "http://[::1]:8080")]
    #[case("fd00::/8", "http://[fd00::1]")]
    fn entries_that_requests_passes_over_hold_too(#[case] list: &str, #[case] url: &str) {
        assert_eq!(chosen(&[("all_proxy", "a"), ("no_proxy", list)], url), None);
    }
}
