//! Mirrors that want a password, and the servers that they redirect to.

use std::fs;

use rstest::rstest;

use crate::gateway::{Gateway, target};
use crate::installer::{assert_installs, assert_refuses, command};
use crate::site::{NAME, Site};

const MIRROR: &str = "RANKLE_CONDA_MIRROR";

fn locked(site: &Site, login: &str) -> Gateway {
    Gateway::demanding(site, 401, "Authorization", login)
}

fn redirecting(site: &Site, to: String) -> Gateway {
    Gateway::answering(site, move |head| Some(format!("302 Found\r\nLocation: {to}{}", target(head))))
}

#[rstest]
#[case("me:p%40ss", "me:p@ss")]
#[case("me:p@ss", "me:p@ss")]
#[case("me%40site.test:a%2Fb%3A%2540+", "me@site.test:a/b:%40+")]
#[case("token", "token:")]
fn a_password_in_the_address_is_decoded_and_wins(#[case] written: &str, #[case] sent: &str) {
    let site = Site::new();
    fs::write(site.path(".netrc"), "default login another password another").unwrap();
    assert_installs(
        command(&site, NAME).env(MIRROR, format!("http://{written}@{}", locked(&site, sent).host)),
    );
}

#[rstest]
#[case::at_home(
    ".netrc",
    None,
    "machine a.test login a password b\nmachine 127.0.0.1 login me password p@ss"
)]
#[case::named("logins", Some("~/logins"), "default login me password \"p@ss\"")]
#[case::commented(
    ".netrc",
    None,
    "\n# The mirror\nmachine 127.0.0.1\n\n  # Since May\n  login me password p@ss\n"
)]
#[case::bare_returns(".netrc", None, "# A note\rmachine 127.0.0.1\rlogin me\rpassword p@ss\r")]
#[case::from_windows(
    "_netrc",
    None,
    "\u{feff}machine 127.0.0.1\r\nlogin me\r\n# A note\r\npassword p@ss\r\n"
)]
fn a_password_comes_from_netrc(#[case] file: &str, #[case] variable: Option<&str>, #[case] text: &str) {
    let site = Site::new();
    fs::write(site.path(file), text).unwrap();
    let mirror = format!("http://{}", locked(&site, "me:p@ss").host);
    assert_installs(command(&site, NAME).env(MIRROR, mirror).envs(variable.map(|path| ("NETRC", path))));
}

#[rstest]
#[case("http://me:secret@", "", "HTTP status 401; the user or password is refused")]
#[case("http://", "machine a.test login me password p@ss", "give a user and password")]
#[case("http://", "machine 127.0.0.1 login me password my secret", ".netrc\" cannot be read")]
#[case("http://me:secret/@", "", "write / as %2F")]
#[case("me:secret@", "", "a mirror starts with https://")]
fn a_refusal_gives_advice_and_no_password(#[case] start: &str, #[case] netrc: &str, #[case] says: &str) {
    let site = Site::new();
    fs::write(site.path(".netrc"), netrc).unwrap();
    assert_refuses(
        command(&site, NAME).env(MIRROR, format!("{start}{}", locked(&site, "me:p@ss").host)),
        says,
    );
}

#[test]
fn a_password_follows_a_redirect_within_its_server() {
    let site = Site::new();
    let mirror = Gateway::answering(&site, |head| {
        Some(format!("301 Moved\r\nLocation: {}", target(head).strip_prefix("/old")?))
    });
    assert_installs(command(&site, NAME).env(MIRROR, format!("http://a:b@{}/old", mirror.host)));
    mirror.assert_each(|request| request.contains("\nAuthorization: Basic YTpi"));
}

#[test]
fn another_server_gets_neither_password_nor_token() {
    let site = Site::new();
    let store = Gateway::open(&site);
    let to = store.host.clone();
    let mirror = Gateway::answering(&site, move |head| {
        Some(format!("302 Found\r\nLocation: http://{to}{}", target(head).replace("/t/secret", "")))
    });
    assert_installs(command(&site, NAME).env(MIRROR, format!("http://a:b@{}/t/secret", mirror.host)));
    store.assert_each(|request| !request.contains("Authorization") && !request.contains("secret"));
}

#[test]
fn each_server_of_a_redirect_has_its_own_proxy_and_netrc_entry() {
    let site = Site::new();
    fs::write(
        site.path(".netrc"),
        "machine 127.0.0.1 login me password one\nmachine localhost login a password b",
    )
    .unwrap();
    let proxy = Gateway::demanding(&site, 407, "Proxy-Authorization", "me:two");
    let mirror = redirecting(&site, site.address.replace("127.0.0.1", "localhost"));
    assert_installs(command(&site, NAME).envs([
        (MIRROR, format!("http://{}", mirror.host)),
        ("http_proxy", format!("me:two@{}", proxy.host)),
        ("no_proxy", "127.0.0.1".into()),
    ]));
    mirror.assert_each(|request| !request.contains("Proxy-"));
    proxy.assert_each(|request| {
        request.starts_with("GET http://localhost:") && request.contains("Basic YTpi")
    });
}

#[rstest]
#[case("", "redirected more than 30 times")]
#[case("file://", "HTTP status 302 leads to no web address")]
fn a_redirect_that_leads_nowhere_is_named(#[case] to: &str, #[case] says: &str) {
    let site = Site::new();
    assert_refuses(
        command(&site, NAME).env(MIRROR, format!("http://{}", redirecting(&site, to.into()).host)),
        says,
    );
}

#[test]
fn a_failure_after_a_redirect_names_the_server_and_no_signature() {
    let site = Site::new();
    let store = Gateway::answering(&site, |_| Some("403 Forbidden".into()));
    let mirror = redirecting(&site, format!("http://{}/?signature=secret", store.host));
    assert_refuses(
        command(&site, NAME).env(MIRROR, format!("http://{}", mirror.host)),
        &format!("HTTP status 403 (after a redirect to http://{})", store.host),
    );
}
