//! Downloads over HTTP with the proxies, passwords and authorities that pip and conda would use.
//!
//! Both use Python's requests. reqwest speaks to the same kinds of proxies, but reads the environment a little
//! differently and knows no `.netrc`, so the modules here tell it what requests would choose.

mod authorities;
mod login;
mod proxy;
mod self_signed;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, iter};

use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use url::Url;

use self::authorities::Authorities;
use self::login::{Login, Netrc};
use self::proxy::Proxies;
pub(crate) use self::proxy::Proxy;
use crate::secrets;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The read timeout is long, because a caching mirror is silent while it first fetches a large file.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 30;
pub(crate) const ENCODING_ADVICE: &str = "in a password, write / as %2F, ? as %3F and # as %23";

/// Why one attempt at a download failed.
pub(crate) enum Failure {
    Absent,
    /// A temporary failure, which is worth another try.
    Transient(String),
    Permanent(String),
    Disk(io::Error),
}

pub(crate) struct Client {
    inner: reqwest::blocking::Client,
    proxies: Arc<Proxies>,
    netrc: Netrc,
    /// An error in the configured certificate authorities, which matters only for `https://`.
    bad_authorities: Option<String>,
}

impl Client {
    /// A client with the environment's settings. A `proxy` replaces those that the environment names.
    pub(crate) fn from_environment(proxy: Option<Proxy>) -> Result<Self, String> {
        let proxies = Arc::new(Proxies::read(|name| env::var(name).ok()).replaced_by(proxy));
        let chooser = Arc::clone(&proxies);
        let Authorities { tls, mistake } = Authorities::from_environment();
        let inner = reqwest::blocking::Client::builder()
            .tls_backend_preconfigured(tls)
            .proxy(reqwest::Proxy::custom(move |url| chooser.choose(url)?.url().ok()))
            // `get` follows redirects itself, since each host in the chain has its own password.
            .redirect(Policy::none())
            .http1_title_case_headers()
            .user_agent(concat!("rankle/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // In the blocking client this limits each wait, and not the whole download.
            .timeout(READ_TIMEOUT)
            .build()
            .map_err(|error| describe(&error))?;
        Ok(Self { inner, proxies, netrc: Netrc::from_environment(), bad_authorities: mistake })
    }

    /// Fetches `address`, which may hold `user:password@`, and follows redirects.
    pub(crate) fn get(&self, address: &str) -> Result<Response, Failure> {
        let mut url = parse(address).map_err(|reason| Failure::Permanent(format!("the address {reason}")))?;
        let mut login = Login::take_from(&mut url);
        for redirects in 0..=MOST_REDIRECTS {
            let response =
                self.send(&url, login.as_ref()).map_err(|it| self.with_route(it, &url, redirects))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let mut next = redirect_target(&response)?;
            login = Login::take_from(&mut next).or(login.filter(|_| login::may_follow(&url, &next)));
            url = next;
        }
        Err(Failure::Permanent(format!("it is redirected more than {MOST_REDIRECTS} times")))
    }

    /// Makes one request, whose response is a success or a redirect.
    fn send(&self, url: &Url, login: Option<&Login>) -> Result<Response, Failure> {
        let proxy =
            self.proxies.choose(url).map(|proxy| proxy.url()).transpose().map_err(Failure::Permanent)?;
        let uses_tls = iter::once(url).chain(&proxy).any(|url| url.scheme() == "https");
        if let Some(mistake) = self.bad_authorities.as_ref().filter(|_| uses_tls) {
            return Err(Failure::Permanent(mistake.clone()));
        }
        let mut request = self.inner.get(url.clone());
        let login = login.cloned().or_else(|| self.netrc.login(url));
        if let Some(Login { user, password }) = &login {
            request = request.basic_auth(user, Some(password));
        }
        let response = request.send().map_err(classify)?;
        let status = response.status();
        let reason = format!("HTTP status {}", status.as_u16());
        let advise = |advice: &str| Failure::Permanent(format!("{reason}; {advice}"));
        Err(match status {
            _ if status.is_success() || status.is_redirection() => return Ok(response),
            StatusCode::NOT_FOUND => Failure::Absent,
            StatusCode::UNAUTHORIZED if login.is_some() => advise("the user or password is refused"),
            StatusCode::UNAUTHORIZED => advise(&self.netrc.advice()),
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => advise("proxy authorization required"),
            _ if matches!(status.as_u16(), 408 | 429 | 500..) => Failure::Transient(reason),
            _ => Failure::Permanent(reason),
        })
    }

    /// Adds to `failure` the redirect or proxy that the request went through, if any.
    fn with_route(&self, mut failure: Failure, url: &Url, redirects: usize) -> Failure {
        if let Failure::Transient(reason) | Failure::Permanent(reason) = &mut failure {
            if redirects > 0 {
                // Show only the origin, since the rest of such a URL often holds a signature.
                *reason += &format!(" (after a redirect to {})", url.origin().ascii_serialization());
            }
            if let Some(proxy) = self.proxies.choose(url) {
                *reason += &format!(" (with {}={})", proxy.variable, secrets::address(&proxy.address));
            }
        }
        failure
    }
}

/// Parses a URL. The error completes a sentence, and quotes nothing of `address`, which may hold a password.
fn parse(address: &str) -> Result<Url, String> {
    let advice = if address.contains('@') { format!("; {ENCODING_ADVICE}") } else { String::new() };
    let url = Url::parse(address).map_err(|error| format!("is not valid: {error}{advice}"))?;
    // In `me:12#34@host` the user would be taken for the host.
    if [url.query(), url.fragment()].into_iter().flatten().any(|part| part.contains('@')) {
        return Err(format!("is not valid{advice}"));
    }
    Ok(url)
}

fn redirect_target(response: &Response) -> Result<Url, Failure> {
    let location = response.headers().get(LOCATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let target = location.and_then(|location| response.url().join(&location).ok());
    target.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        Failure::Permanent(format!("HTTP status {} leads to no web address", response.status().as_u16()))
    })
}

fn classify(error: reqwest::Error) -> Failure {
    match describe(&error.without_url()) {
        reason if reason.contains("certificate") => {
            Failure::Permanent(format!("{reason}; SSL_CERT_FILE can name the authority to trust"))
        }
        // Do not retry a refused password, which could lock the account.
        reason if ["authorization required", "credentials"].iter().any(|words| reason.contains(words)) => {
            Failure::Permanent(reason)
        }
        reason => Failure::Transient(reason),
    }
}

/// The innermost cause of `error`. The layers around it say only that a request failed.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
