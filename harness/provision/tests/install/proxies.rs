//! Downloads through proxies. `src/http/proxy.rs` has the tables of which proxy is chosen.

use rstest::rstest;

use crate::gateway::Gateway;
use crate::installer::{assert_installs, assert_refuses, command};
use crate::site::{NAME, Site};

/// Many proxies refuse a tunnel to any port but 443.
#[rstest]
#[case("http_proxy", "http://")]
#[case("ALL_PROXY", "")]
fn a_proxy_is_asked_for_plain_http_without_a_tunnel(#[case] variable: &str, #[case] scheme: &str) {
    let site = Site::new();
    let proxy = Gateway::demanding(&site, 407, "Proxy-Authorization", "us@er:p@ss/+");
    assert_installs(command(&site, NAME).env(variable, format!("{scheme}us%40er:p%40ss%2F+@{}", proxy.host)));
    proxy.assert_each(|request| request.starts_with(&format!("GET {}/", site.address)));
}

#[test]
fn each_password_reaches_only_its_own_end_of_a_tunnel() {
    let site = Site::new();
    let (proxy, mirror) =
        (Gateway::demanding(&site, 407, "Proxy-Authorization", "me:p@ss"), Gateway::with_tls(&site));
    assert_installs(command(&site, NAME).envs([
        ("HTTPS_PROXY", format!("http://me:p%40ss@{}/", proxy.host)),
        ("RANKLE_CONDA_MIRROR", format!("https://a:b@{}", mirror.host)),
        ("SSL_CERT_FILE", "authorities/ours.pem".into()),
    ]));
    proxy.assert_each(|request| request.starts_with("CONNECT ") && !request.contains("YTpi"));
    mirror.assert_each(|request| {
        request.contains("\nAuthorization: Basic YTpi") && !request.contains("Proxy-")
    });
}

#[rstest]
#[case("socks5", "127.0.0.1")]
#[case("socks5h", "localhost")]
fn a_socks_proxy_is_used(#[case] scheme: &str, #[case] host: &str) {
    let (site, proxy) = (Site::new(), Gateway::socks());
    assert_installs(command(&site, NAME).envs([
        ("ALL_PROXY", format!("{scheme}://me:p%40ss@{}", proxy.host)),
        ("RANKLE_CONDA_MIRROR", site.address.replace("127.0.0.1", host)),
    ]));
    proxy.assert_each(|request| request == format!("me:p@ss {host}"));
}

#[rstest]
#[case::of_another_scheme("https_proxy", "")]
#[case::exempt("http_proxy", "site.test, 127.0.0.0/8")]
fn a_proxy_is_left_alone(#[case] variable: &str, #[case] no_proxy: &str) {
    let site = Site::new();
    let proxy = Gateway::open(&site);
    assert_installs(command(&site, NAME).env(variable, &proxy.host).env("NO_PROXY", no_proxy));
    assert_eq!(proxy.requests(), [""; 0]);
}

#[rstest]
fn a_refused_password_is_tried_once_and_not_shown(#[values("http", "https")] scheme: &str) {
    let site = Site::new();
    let proxy = Gateway::demanding(&site, 407, "Proxy-Authorization", "me:another");
    assert_refuses(
        command(&site, NAME)
            .env("all_proxy", format!("me:secret@{}", proxy.host))
            .env("RANKLE_CONDA_MIRROR", site.address.replace("http", scheme)),
        &format!("proxy authorization required (with all_proxy={})", proxy.host),
    );
    assert_eq!(proxy.requests().len(), 1);
}

#[rstest]
#[case("ftp://me:secret@127.0.0.1:1", "needs a host, after one of http://")]
#[case("http://me:secret/@127.0.0.1:1", "write / as %2F")]
#[case("http://127.0.0.1:1/secret@127.0.0.1:1", "write / as %2F")]
#[case("http://127.0.0.1:1#secret@127.0.0.1:1", "write / as %2F")]
#[case("http://me:secret@127.0.0.1:port", "invalid port number")]
fn a_malformed_proxy_is_not_gone_round(#[case] address: &str, #[case] says: &str) {
    let site = Site::new();
    assert_refuses(command(&site, NAME).env("http_proxy", address), says);
    assert_eq!(site.requests_for(""), 0);
}
