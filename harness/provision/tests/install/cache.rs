//! The cache: reused, damaged, moved, shared, and all there is when offline.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rankle_provision::{install_build_tools, releases, repair};
use rankle_toolchain::{Located, known_names, locate};
use rstest::rstest;

use crate::site::{ARCHIVE, NAME, Site, entries};

#[test]
fn an_installed_toolchain_is_left_alone() {
    let site = Site::new();
    let witness = site.installs().join("witness");
    fs::write(&witness, "").unwrap();
    site.mirror().requests.clear();
    site.installs();
    repair(NAME, &site.config).unwrap();
    assert!(witness.exists());
    assert_eq!(site.requests_for(""), 0);
    assert!(known_names(&site.config).contains(&NAME.to_owned()));
}

#[rstest]
#[case::resolved(NAME)]
#[case::pinned("ucx-1.22.0")]
#[case::wheel("memfabric-1.3.0")]
fn offline_refuses_what_is_absent(#[case] name: &str) {
    let mut site = Site::new();
    site.config.offline = true;
    site.refuses(name, &format!("cannot download {name} while offline; run `rankle toolchain install`"));
    assert_eq!(site.requests_for(""), 0);
}

#[test]
fn offline_asks_for_no_index_and_no_tools() {
    let mut site = Site::new();
    site.config.offline = true;
    for error in [
        releases("mpich", &site.config).unwrap_err(),
        releases("memfabric", &site.config).unwrap_err(),
        install_build_tools(&site.config).unwrap_err(),
    ] {
        assert!(error.to_string().contains("while offline"), "{error}");
    }
    assert_eq!(site.requests_for(""), 0);
}

#[rstest]
#[case::lost_file("lib/libhwloc.so", None)]
#[case::lost_link("lib/libmpi.so", None)]
#[case::cut_file("lib/libmpi.so.12", Some("code"))]
#[case::broken_list("rankle-files.json", Some("{"))]
fn damage_is_repaired_offline(#[case] file: &str, #[case] content: Option<&str>) {
    let mut site = Site::new();
    let path = site.installs().join(file);
    let before = fs::read(&path).unwrap();
    content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
    site.config.offline = true;
    site.installs();
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(site.requests_for(ARCHIVE), 1);
}

#[test]
fn repair_finds_a_change_that_keeps_the_size() {
    let site = Site::new();
    let path = site.installs().join("lib/libhwloc.so");
    fs::write(&path, "0.2").unwrap();
    repair(NAME, &site.config).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"2.0");
}

#[test]
fn a_folder_without_a_whole_receipt_is_unpacked_afresh() {
    let site = Site::new();
    let prefix = site.installs();
    fs::write(prefix.join("rankle-receipt.json"), "{\"schema\"").unwrap();
    fs::write(prefix.join("lib/half-written"), "").unwrap();
    assert_eq!(locate(NAME, &site.config).unwrap(), Located::NotInstalled);
    site.installs();
    assert!(!prefix.join("lib/half-written").exists());
    assert_eq!(site.requests_for(ARCHIVE), 1);
}

#[test]
fn a_damaged_download_is_never_unpacked() {
    let mut site = Site::new();
    fs::remove_dir_all(site.installs().join("lib")).unwrap();
    fs::write(&site.downloads(ARCHIVE)[0], "rot").unwrap();
    site.config.offline = true;
    site.refuses(NAME, &format!("{ARCHIVE} is damaged"));
    site.config.offline = false;
    site.installs();
    assert_eq!(site.requests_for(ARCHIVE), 2);
}

#[test]
fn a_damaged_index_is_read_again() {
    let site = Site::new();
    releases("mpich", &site.config).unwrap();
    for index in entries(&site.path("cache/indexes")) {
        fs::write(index, "rot").unwrap();
    }
    site.installs();
    assert_eq!(site.requests_for("noarch/repodata.json"), 2);
}

#[test]
fn a_cache_that_was_moved_works_offline() {
    let mut site = Site::new();
    site.installs();
    fs::rename(site.path("cache"), site.path("moved")).unwrap();
    site.use_cache("moved");
    site.config.offline = true;
    let prefix = site.installs();
    let wrapper = fs::read_to_string(prefix.join("bin/mpicc")).unwrap();
    assert!(wrapper.contains(site.path("moved").to_str().unwrap()), "{wrapper}");
}

#[test]
fn everyone_can_use_what_was_installed() {
    fn check(path: &Path) {
        let mode = path.metadata().unwrap().permissions().mode();
        let wanted = if mode & 0o100 == 0 { 0o444 } else { 0o555 };
        assert_eq!(mode & wanted, wanted, "{path:?} has mode {mode:o}");
        entries(path).iter().for_each(|entry| check(entry));
    }
    let site = Site::new();
    site.installs();
    check(&site.path("cache/toolchains"));
    check(&site.path("cache/downloads"));
}

#[rstest]
#[case::colon("a:b", "cannot hold : ; $ or control characters; set RANKLE_CACHE")]
#[case::newline("a\nb", "cannot hold : ; $ or control characters; set RANKLE_CACHE")]
#[case::under_a_file("file/cache", "cannot write to the cache")]
#[case::too_long(&"long/".repeat(50), "set RANKLE_CACHE to a shorter path")]
fn an_unusable_cache_is_named(#[case] cache: &str, #[case] says: &str) {
    let mut site = Site::new();
    fs::write(site.path("file"), "").unwrap();
    site.use_cache(cache);
    site.refuses(NAME, says);
}
