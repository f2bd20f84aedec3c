//! Mirrors, and the ways in which they fail.

use std::fs;

use rstest::rstest;

use crate::site::{ARCHIVE, Mishap, NAME, Site};

#[rstest]
#[case::wrong_hash(Mishap::FlippedByte, "its SHA-256 is", 1)]
#[case::too_long(Mishap::OneByteMore, "longer than the expected", 1)]
#[case::absent(Mishap::Status(404), "not found", 1)]
#[case::forbidden(Mishap::Status(403), "HTTP status 403", 1)]
#[case::overloaded(Mishap::Status(503), "HTTP status 503", 3)]
#[case::cut(Mishap::Cut, "cut off after 10 bytes", 3)]
#[case::cut_unannounced(Mishap::CutUnannounced, "cut off after 10 bytes", 3)]
fn a_failed_download_is_named_and_not_kept(#[case] mishap: Mishap, #[case] says: &str, #[case] tries: usize) {
    let site = Site::new();
    site.befall(ARCHIVE, mishap, usize::MAX);
    let message = site.refuses(NAME, says);
    assert!(message.contains(ARCHIVE), "{message}");
    assert_eq!(site.requests_for(ARCHIVE), tries);
    assert_eq!((site.downloads(ARCHIVE), site.downloads(".part")), (vec![], vec![]));

    site.repair();
    site.installs();
}

#[rstest]
#[case(Mishap::Status(503))]
#[case(Mishap::Cut)]
#[case(Mishap::CutUnannounced)]
fn a_passing_failure_is_outlasted(#[case] mishap: Mishap) {
    let site = Site::new();
    site.befall(ARCHIVE, mishap, 1);
    site.installs();
    assert_eq!(site.requests_for(ARCHIVE), 2);
}

#[rstest]
#[case::login_page("<html>Please log in</html>")]
#[case::empty("")]
#[case::broken_inside("{\"packages\": \u{1b}[2J }")]
fn a_bad_index_is_named_and_not_kept(#[case] body: &'static str) {
    let site = Site::new();
    site.befall("repodata.json.zst", Mishap::Body(body), 1);
    site.refuses(NAME, "repodata.json: not an index");
    site.installs();
}

#[test]
fn a_mirrors_secrets_stay_out_of_messages() {
    let mut site = Site::new();
    let address = site.address.replace("//", "//me:swordfish@") + "/t/abracadabra/conda-forge/";
    site.config.mirrors.conda = Some(address);
    let message = site.refuses(NAME, &format!("{}/t/***/conda-forge/linux-", site.address));
    assert!(!message.contains("swordfish") && !message.contains("abracadabra"), "{message}");
}

#[rstest]
#[case("", "a mirror")]
#[case("file://", "a mirror/")]
#[case("file://", "a%20mirror")]
fn a_folder_can_be_the_mirror(#[case] scheme: &str, #[case] spelling: &str) {
    let mut site = Site::new();
    for (file, bytes) in &site.mirror().files {
        let path = site.path("a mirror").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    site.config.mirrors.conda = Some(format!("{scheme}{}", site.path(spelling).display()));
    site.installs();
    assert_eq!(site.requests_for(""), 0);
}

#[test]
fn a_mirror_needs_a_scheme() {
    let mut site = Site::new();
    site.config.mirrors.conda = Some(site.address.replace("http://", ""));
    site.refuses(NAME, "a mirror starts with https://");
}
