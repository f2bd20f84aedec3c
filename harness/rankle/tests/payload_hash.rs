//! The payload's hash changes with what is compiled into the payload, and with nothing else.

#[path = "../build/payload_sources.rs"]
mod payload_sources;

use std::fs;
use std::path::Path;
use std::process::Command;

use rstest::rstest;

/// Whether the hash changes when `edit` is applied to the file at `path`, in a copy of the checkout.
fn changes_hash(path: &str, edit: impl Fn(String) -> String) -> bool {
    let copy = tempfile::tempdir().unwrap();
    let mut cp = Command::new("cp");
    cp.args(["-R", "Cargo.toml", "Cargo.lock", "containers", "harness"]).arg(copy.path());
    assert!(cp.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).status().unwrap().success());
    let before = payload_sources::read(copy.path()).unwrap();
    assert!(before.members.contains("harness/protocol") && before.files.contains_key("Cargo.lock"));

    let path = copy.path().join(path);
    let text = fs::read_to_string(&path).unwrap_or_default();
    let edited = edit(text.clone());
    assert_ne!(edited, text, "the edit does not apply to {path:?}");
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, edited)).unwrap();
    payload_sources::read(copy.path()).unwrap().hash != before.hash
}

#[rstest]
#[case("harness/shim/src/main.rs", true)]
#[case("harness/protocol/src/lib.rs", true)]
#[case("harness/devices/hip/versions.map", true)]
#[case("harness/devices/link.rs", true)]
#[case("harness/stacks/scan.rs", true)]
#[case("harness/stacks/mpi/program/src/main.rs", true)]
#[case("harness/stacks/new/calls.rs", true)]
#[case("harness/stacks/new/detect/release.rs", true)]
#[case("harness/stacks/new/preload.rs", true)]
#[case("harness/stacks/new/rank.rs", true)]
#[case("harness/stacks/new/shared.rs", true)]
#[case("harness/stacks/new/workloads.rs", true)]
#[case("harness/stacks/new/stack.toml", false)]
#[case("harness/stacks/new/hooks.rs", false)]
#[case("harness/stacks/new/hooks/doctor.rs", false)]
#[case("harness/stacks/mpi/pins/mpich-5.0.2.toml", false)]
#[case("harness/stacks/cann/reader/src/lib.rs", false)]
#[case("harness/protocol/tests/protocol/main.rs", false)]
#[case("harness/shim/README.md", false)]
#[case("harness/rankle/src/lib.rs", false)]
#[case("containers/images/cpu.Containerfile", false)]
#[case("containers/toolchains/build-tools.toml", false)]
fn a_file_counts_if_it_is_compiled_into_the_payload(#[case] path: &str, #[case] counts: bool) {
    assert_eq!(changes_hash(path, |text| text + "\n// A new line.\n"), counts);
}

#[rstest]
#[case::a_dependency("seccompiler", true)]
#[case::a_dependency_of_a_dependency("unicode-ident", true)]
#[case::a_dependency_of_the_mpi_program("mpi-sys", true)]
#[case::only_of_the_harness("clap", false)]
#[case::only_of_tests("rstest", false)]
fn a_locked_release_counts_if_the_payload_uses_it(#[case] package: &str, #[case] counts: bool) {
    let start = format!("name = \"{package}\"\nversion = \"");
    assert_eq!(changes_hash("Cargo.lock", |text| text.replace(&start, &format!("{start}9"))), counts);
}

#[rstest]
#[case::a_dependency("Cargo.toml", "\nlibc = \"", "\nlibc = \">=", true)]
#[case::a_dependency_of_the_harness("Cargo.toml", "\nindicatif = \"", "\nindicatif = \">=", false)]
#[case::its_profile("Cargo.toml", "[profile.payload]", "[profile.payload]\nlto = true", true)]
#[case::another_profile("Cargo.toml", "[profile.dev]", "[profile.dev]\nlto = true", false)]
#[case::a_dependency_of_tests(
    "harness/shim/Cargo.toml",
    "[dev-dependencies]",
    "[dev-dependencies]\nnew = \"1\"",
    false
)]
fn a_line_of_a_manifest_counts_if_it_affects_the_payload(
    #[case] path: &str,
    #[case] old: &str,
    #[case] new: &str,
    #[case] counts: bool,
) {
    assert_eq!(changes_hash(path, |text| text.replace(old, new)), counts);
}
