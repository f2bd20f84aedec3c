//! From a name without a pin to packages.

use rankle_provision::{install, releases};
use rankle_toolchain::{MpiAbi, Origin, Source};
use rstest::rstest;

use crate::packages::{Conda, sha256};
use crate::site::{NAME, Site, mpich};

fn library(package: &'static str, version: &'static str) -> Conda {
    Conda::new(package, version).file(if package == "ucx" { "lib/libucp.so" } else { "lib/libmpi.so" }, "")
}

fn channel() -> Site {
    Site::with(&[
        mpich(),
        library("mpich", "9.1.4.1"),
        library("mpich", "9.10.0"),
        library("mpich", "8.0.0").needs("libgone"),
        library("openmpi", "7.0.0"),
        library("ucx", "3.0.0"),
        library("ucx", "3.1.0"),
    ])
}

#[test]
fn the_toolchain_says_what_it_is_made_of() {
    let toolchain = install(NAME, &channel().config).unwrap();
    let package = toolchain.package("mpich").unwrap();
    assert_eq!((toolchain.origin, package.source), (Origin::Resolved, Source::CondaForge));
    assert_eq!(
        (package.build.as_deref(), package.sha256.clone()),
        (Some("0"), Some(sha256(&mpich().bytes())))
    );
    assert_eq!(toolchain.mpi.unwrap().abi, MpiAbi::Mpich);
    assert_eq!(toolchain.library_path, [toolchain.roots[0].join("lib")]);
}

#[rstest]
#[case::with_a_dependency(NAME, "hwloc 2.0, mpich 9.1.0")]
#[case::repackaged("mpich-9.1.4", "mpich 9.1.4.1")]
#[case::open_mpi_gets_a_ucx("openmpi-7.0.0", "openmpi 7.0.0, ucx 3.1.0")]
#[case::two_named("openmpi-7.0.0+ucx-3.0.0", "openmpi 7.0.0, ucx 3.0.0")]
fn a_name_chooses_its_packages(#[case] name: &str, #[case] expected: &str) {
    let packages = install(name, &channel().config).unwrap().packages;
    let packages: Vec<_> = packages.iter().map(|it| format!("{} {}", it.name, it.version)).collect();
    assert_eq!(packages.join(", "), expected);
}

#[rstest]
#[case("mpich-9.1.1", "unknown version \"9.1.1\" of mpich; did you mean \"mpich-9.1.0\"?")]
#[case("mpich-9.1", "did you mean \"mpich-9.1.4.1\"?")]
#[case("mpich-12.0.0", "did you mean \"mpich-9.10.0\"?")]
#[case("openmpi-7.0.1+ucx-3.0.0", "did you mean \"openmpi-7.0.0+ucx-3.0.0\"?")]
#[case("mpich-8.0.0", "libgone")]
#[case("mvapich-9.0", "no source has mvapich")]
fn what_cannot_be_had_is_explained(#[case] name: &str, #[case] says: &str) {
    channel().refuses(name, says);
}

#[test]
fn releases_come_in_order_from_one_reading_of_the_index() {
    let site = channel();
    assert_eq!(format!("{:?}", releases("mpich", &site.config).unwrap()), "[8.0.0, 9.1.0, 9.1.4.1, 9.10.0]");
    site.installs();
    assert_eq!(site.requests_for("noarch/repodata.json"), 1);
}
