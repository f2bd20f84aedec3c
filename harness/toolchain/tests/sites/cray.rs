//! Finding Cray MPICH, in a double of a Cray's programming environment.

use std::fs;
use std::process::Command;

use rstest::rstest;

use super::*;

const HOME: &str = "pe/mpich/9.0.1/ofi/gnu/12.3";

fn cray() -> Site {
    let site = Site::new();
    let make = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/cray/make-double");
    assert!(Command::new("bash").arg(make).arg(site.path("")).status().unwrap().success());
    site
}

/// The toolchain after the modules have been loaded, and then `script` has run in the site's folder.
fn loaded(site: &Site, script: &str, keys: &str) -> Result<Toolchain, String> {
    file(&site.path("set-up.sh"), &format!("cd {:?}; . ./modules.sh\n{script}", site.path("")));
    site.describe(&format!("script = 'set-up.sh'\n{keys}"))
}

fn versions(toolchain: &Toolchain) -> String {
    let version = |name| toolchain.package(name).map_or("none".into(), |it| it.version.to_string());
    ["cray-mpich", "cray-gtl"].map(version).join(" ")
}

#[test]
fn the_loaded_release_comes_before_the_systems_default() {
    let site = cray();
    let toolchain = loaded(&site, "", "").unwrap();
    assert_eq!(versions(&toolchain), "9.0.1.498 9.0.1");
    assert_eq!(toolchain.launcher, Some(site.path("slurm/srun")));
    let (compiler, library) =
        (site.path("pe/craype/2.7.35/bin/cc"), site.path(HOME).join("lib/libmpi_gnu_123.so"));
    assert_eq!(toolchain.mpi, Some(Mpi { abi: MpiAbi::Mpich, compiler, library }));
    let in_order = [&format!("{HOME}/lib"), "pe/mpich/9.0.1/gtl/lib", "pe/lib64"].map(|it| site.path(it));
    assert_eq!(toolchain.library_path, in_order);
}

#[rstest]
#[case::a_gtl_of_the_users_choice("LD_LIBRARY_PATH=$PWD/pe/mpich/8.1.31/gtl/lib", "", "9.0.1.498 8.1.31")]
#[case::only_the_module_has_a_version(": >$CRAY_MPICH_DIR/include/cray_version.h", "", "9.0.1 9.0.1")]
#[case::only_the_header_has_one(
    "unset CRAY_MPICH_VERSION CRAY_MPICH_ROOTDIR CRAY_LD_LIBRARY_PATH",
    "",
    "9.0.1.498 9.0.1"
)]
#[case::declared(
    "rm $CRAY_MPICH_DIR/include/cray_version.h; unset CRAY_MPICH_VERSION",
    "versions.cray-mpich = '9.0'",
    "9.0 9.0.1"
)]
#[case::behind_another_cc("PATH=/usr/bin:$PATH", "", "9.0.1.498 9.0.1")]
#[case::for_nvidia(
    "rm pe/lib64/*gtl* pe/mpich/*/gtl/lib/*; touch pe/mpich/9.0.1/gtl/lib/libmpi_gtl_cuda.so.0",
    "",
    "9.0.1.498 9.0.1"
)]
fn the_versions_of_the_mpi_and_its_gtl(#[case] script: &str, #[case] keys: &str, #[case] expected: &str) {
    let toolchain = loaded(&cray(), script, keys).unwrap();
    assert_eq!(versions(&toolchain), expected);
    assert!(toolchain.launcher.unwrap().ends_with("srun"));
}

#[test]
fn a_header_may_have_a_byte_order_mark_and_crlf() {
    let site = cray();
    fs::write(
        site.path(HOME).join("include/cray_version.h"),
        "\u{feff}#define CRAY_MPICH_VERSION 9.0.1.7\r\n",
    )
    .unwrap();
    assert_eq!(versions(&loaded(&site, "", "").unwrap()), "9.0.1.7 9.0.1");
}

#[test]
fn without_the_driver_the_mpi_has_a_wrapper_of_its_own() {
    let site = cray();
    let line = format!("echo gcc -I{0}/include -L{0}/lib -lmpi_gnu_123", site.path(HOME).display());
    program(&site.path(HOME).join("bin/mpicc"), &line);
    let toolchain = loaded(&site, "rm -r pe/craype; PATH=$CRAY_MPICH_DIR/bin:$PATH", "").unwrap();
    assert_eq!(versions(&toolchain), "9.0.1.498 9.0.1");
}

#[test]
fn a_driver_that_fails_says_why() {
    let site = cray();
    program(&site.path("pe/craype/2.7.35/bin/cc"), "echo 'Error invoking pkg-config!' >&2; exit 1");
    let reason = loaded(&site, "", "compiler = 'cc'").unwrap_err();
    assert!(reason.contains("Error invoking pkg-config!"), "{reason}");
}
