//! pip's settings about the source hold, and its others change nothing.

use std::fs;
use std::process::Command;

use rstest::rstest;

use crate::gateway::Gateway;
use crate::installer::{self, assert_installs, assert_refuses};
use crate::site::Site;
use crate::wheels::{LIBRARY, NAME, with_memfabric};

const MIRROR: &str = "RANKLE_PYPI_MIRROR";
const UNRELATED: [(&str, &str); 14] = [
    ("require-virtualenv", "true"),
    ("quiet", "2"),
    ("json", "true"),
    ("log", "pip.log"),
    ("cache-dir", "pip-cache"),
    ("constraint", "older.txt"),
    ("requirement", "older.txt"),
    ("require-hashes", "true"),
    ("no-binary", ":all:"),
    ("abi", "cp27mu"),
    ("python", "absent"),
    ("user", "true"),
    ("global", "true"),
    ("use-feature", "fast-deps"),
];

fn site() -> Site {
    with_memfabric(Site::new(), &[LIBRARY])
}

/// An installer whose user has `conf` as the `pip.conf` of the home folder.
fn command(site: &Site, conf: &str) -> Command {
    fs::create_dir_all(site.path(".config/pip")).unwrap();
    fs::write(site.path(".config/pip/pip.conf"), conf).unwrap();
    installer::command(site, NAME)
}

#[rstest]
#[case::variables(None)]
#[case::file(Some("global"))]
fn unrelated_settings_and_modules_change_nothing(#[case] section: Option<&str>) {
    let site = site();
    fs::write(site.path("older.txt"), "memfabric-hybrid<2\n").unwrap();
    for module in ["pip.py", "random.py", "runpy.py"] {
        fs::write(site.path(module), "raise SystemExit('the wrong module')").unwrap();
    }
    let lines: String = UNRELATED.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    let mut command =
        command(&site, &section.map_or(String::new(), |section| format!("[{section}]\n{lines}")));
    if section.is_none() {
        command.envs(
            UNRELATED.map(|(name, value)| (format!("PIP_{}", name.to_uppercase().replace('-', "_")), value)),
        );
    }
    assert_installs(&mut command);
    assert!(!site.path("pip.log").exists() && !site.path("pip-cache").exists());
}

#[rstest]
fn the_index_and_its_password_hold(#[values("global", "install", "download")] section: &str) {
    let site = site();
    let index = Gateway::demanding(&site, 401, "Authorization", "me:p@ss");
    let fallback = format!("[global]\nindex-url = {}/absent\n", site.address);
    let conf = format!("[{section}]\nverbose = 3\nindex-url = http://me:p%40ss@{}/simple\n", index.host);
    fs::write(site.path("named.conf"), if section == "global" { conf } else { fallback + &conf }).unwrap();
    let mut command = command(&site, "");
    command.env("PIP_CONFIG_FILE", "named.conf");
    // If the file were passed over, this keeps pip from its default index.
    command.env("https_proxy", &site.address);
    assert_installs(command.env_remove(MIRROR));
}

#[test]
fn the_proxy_holds_and_the_mirror_replaces_the_index() {
    let site = site();
    let proxy = Gateway::open(&site);
    let conf = format!(
        "[global]\nproxy = http://{}\nindex-url = {}/absent\nno-index = true",
        proxy.host, site.address
    );
    assert_installs(&mut command(&site, &conf));
    proxy.assert_each(|request| request.starts_with("GET http://") && !request.contains("absent"));
}

#[rstest]
#[case("[global]\ncert = authorities/ours.pem", &["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], "other.pem")]
#[case("[global]\ncert = other.pem", &["SSL_CERT_FILE"], "authorities/ours.pem")]
#[case("[install]\ntrusted-host = a.test 127.0.0.1", &[], "")]
fn every_named_authority_holds(#[case] conf: &str, #[case] variables: &[&str], #[case] value: &str) {
    let site = site();
    let other = rcgen::generate_simple_self_signed(["other.test".into()]).unwrap();
    fs::write(site.path("other.pem"), other.cert.pem()).unwrap();
    let index = format!("https://{}/simple", Gateway::with_tls(&site).host);
    assert_installs(command(&site, conf).env(MIRROR, index).envs(variables.iter().map(|name| (name, value))));
}

#[test]
fn a_refused_password_is_not_taken_for_a_missing_package() {
    let site = site();
    let index =
        format!("http://me:secret@{}/simple", Gateway::demanding(&site, 401, "Authorization", "a:b").host);
    assert_refuses(command(&site, "").env(MIRROR, index), "401 Client Error");
}

#[rstest]
#[case("[global]\nproxy = http://me:secret@127.0.0.1:port", "with pip: ")]
#[case(
    "proxy = me:secret@127.0.0.1:1",
    "Configuration file could not be loaded. File contains no section headers."
)]
#[case("[global]\ntimeout = long", "timeout")]
fn a_mistake_in_the_settings_is_named_without_a_password(#[case] conf: &str, #[case] says: &str) {
    assert_refuses(&mut command(&site(), conf), says);
}
