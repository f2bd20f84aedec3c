//! Mirrors whose certificate comes from a site's own authority.

use std::fs;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};
use rstest::rstest;

use crate::gateway::Gateway;
use crate::installer::{assert_installs, assert_refuses, command};
use crate::site::{NAME, Site};

fn over_tls(site: &Site, variables: &[(&str, &str)]) -> Command {
    let mut command = command(site, NAME);
    command.env("RANKLE_CONDA_MIRROR", format!("https://{}", Gateway::with_tls(site).host));
    command.envs(variables.iter().copied());
    command
}

#[rstest]
#[case(&[("SSL_CERT_FILE", "authorities/ours.pem")])]
#[case(&[("SSL_CERT_DIR", "authorities")])]
#[case(&[("REQUESTS_CA_BUNDLE", "authorities")])]
#[case(&[("REQUESTS_CA_BUNDLE", "authorities/ours.pem"), ("CURL_CA_BUNDLE", "absent.pem")])]
#[case(&[("REQUESTS_CA_BUNDLE", ""), ("CURL_CA_BUNDLE", "authorities/ours.pem")])]
fn a_named_authority_is_trusted(#[case] variables: &[(&str, &str)]) {
    assert_installs(&mut over_tls(&Site::new(), variables));
}

#[rstest]
fn a_bundle_may_come_from_windows(#[values("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")] variable: &str) {
    let site = Site::new();
    let mut command = over_tls(&site, &[(variable, "saved.pem")]);
    let text = fs::read_to_string(site.path("authorities/ours.pem")).unwrap();
    fs::write(site.path("saved.pem"), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_installs(&mut command);
}

#[rstest]
#[case(&[], "SSL_CERT_FILE can name the authority to trust")]
#[case(&[("CURL_CA_BUNDLE", "")], "SSL_CERT_FILE can name the authority to trust")]
#[case(&[("CURL_CA_BUNDLE", "absent.pem")], "CURL_CA_BUNDLE names \"absent.pem\", which does not exist")]
#[case(&[("REQUESTS_CA_BUNDLE", "/dev/null")], "in which no PEM certificate can be read")]
fn an_unknown_authority_is_refused(#[case] variables: &[(&str, &str)], #[case] says: &str) {
    let site = Site::new();
    assert_refuses(&mut over_tls(&site, variables), says);
    assert_eq!(site.requests_for(""), 0);
}

#[test]
fn plain_http_needs_no_authority() {
    assert_installs(
        command(&Site::new(), NAME)
            .envs([("REQUESTS_CA_BUNDLE", "absent.pem"), ("SSL_CERT_FILE", "/dev/null")]),
    );
}

#[rstest]
#[case::trusted("127.0.0.1", 4000, true, None)]
#[case::not_trusted("127.0.0.1", 4000, false, Some("UnknownIssuer"))]
#[case::of_another_host("mirror.test", 4000, true, Some("not valid for name"))]
#[case::expired("127.0.0.1", 2001, true, Some("expired"))]
fn a_self_signed_certificate_holds_only_if_it_is_trusted_and_valid(
    #[case] host: &str,
    #[case] last_year: i32,
    #[case] is_trusted: bool,
    #[case] refusal: Option<&str>,
) {
    let site = Site::new();
    let mut parameters = CertificateParams::new([host.into()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.not_after = date_time_ymd(last_year, 1, 1);
    let key = KeyPair::generate().unwrap();
    let certificate = parameters.self_signed(&key).unwrap();
    let lookalike = parameters.self_signed(&KeyPair::generate().unwrap()).unwrap();
    fs::write(site.path("trusted.pem"), if is_trusted { certificate.pem() } else { lookalike.pem() })
        .unwrap();

    let mut command = command(&site, NAME);
    command.env(
        "RANKLE_CONDA_MIRROR",
        format!("https://{}", Gateway::presenting(&site, certificate, &key).host),
    );
    command.env("REQUESTS_CA_BUNDLE", "trusted.pem");
    match refusal {
        None => assert_installs(&mut command),
        Some(says) => assert_refuses(&mut command, says),
    }
}
