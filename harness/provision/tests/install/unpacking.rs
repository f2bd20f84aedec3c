//! What a verified package may do to the disk, and what it may not.

use std::fs;

use rankle_provision::install;
use rstest::rstest;
use tar::EntryType::{self, Link, Regular, Symlink};

use crate::packages::{Conda, placeholder};
use crate::site::{NAME, Site, entries, mpich};

/// From a toolchain's prefix to the folder that holds the cache.
const OUT: &str = "../../../..";

#[test]
fn the_prefix_is_written_into_binaries_without_moving_a_byte() {
    let site = Site::new();
    let prefix = site.installs();
    let padding = "\0".repeat(2 * (placeholder().len() - prefix.as_os_str().len()));
    let expected = format!("code\0{0}/lib:{0}/lib64{padding}\0more code", prefix.display());
    assert_eq!(fs::read_to_string(prefix.join("lib/libmpi.so.12")).unwrap(), expected);
    assert!(!prefix.join("info").exists());
}

#[rstest]
#[case("plain", true)]
#[case("größe", true)]
#[case("my  cache", false)]
#[case("it's (a, b) & `c` *", false)]
fn the_compiler_works_under_any_cache(#[case] cache: &str, #[case] is_the_packages_own: bool) {
    let mut site = Site::new();
    site.use_cache(cache);
    let toolchain = install(NAME, &site.config).unwrap();
    let compiler = &toolchain.mpi.as_ref().unwrap().compiler;
    fs::write(site.path("a.c"), "#include <mpi.h>\nFROM_THE_TOOLCHAIN\n").unwrap();
    let run = |arguments: &[&str]| {
        // Through `sh`, since a fork in another test can keep a new file busy.
        let output = toolchain
            .command("sh")
            .arg(compiler)
            .args(arguments)
            .current_dir(site.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(run(&["-E", "-P", "a.c"]).trim(), "42");
    assert_eq!(fs::read_to_string(compiler).unwrap().contains("$MPICH_CC"), is_the_packages_own);
    if !is_the_packages_own {
        let shown = shlex::split(&run(&["-show"])).unwrap();
        assert!(shown.contains(&format!("-L{}/lib", toolchain.roots[0].display())), "{shown:?}");
    }
}

#[rstest]
#[case::climbs(&[("OUT/witness", Regular, "new")])]
#[case::absolute(&[("ROOT/witness", Regular, "new")])]
#[case::through_a_link(&[("lib/out", Symlink, "../OUT"), ("lib/out/witness", Regular, "new")])]
#[case::hard_link(&[("lib/out", Link, "OUT/witness")])]
#[case::link_where_we_write(&[("rankle-files.json", Symlink, "OUT/witness")])]
#[case::absolute_link(&[("rankle-receipt.part", Symlink, "ROOT/witness")])]
#[case::link_through_a_link(&[("lib/up", Symlink, ".."), ("lib/out", Symlink, "up/..")])]
fn nothing_is_written_outside(#[case] members: &[(&str, EntryType, &str)]) {
    // Under /tmp, since the plain tar header has room for only 100 bytes of a path.
    let elsewhere = tempfile::tempdir_in("/tmp").unwrap();
    let spell = |path: &str| path.replace("OUT", OUT).replace("ROOT", elsewhere.path().to_str().unwrap());
    let add = |package: Conda, &(path, kind, content): &(&str, EntryType, &str)| {
        package.member(&spell(path), kind, &spell(content))
    };
    let site = Site::with(&[members.iter().fold(mpich(), add)]);
    let witnesses = [site.path("witness"), elsewhere.path().join("witness")];
    witnesses.iter().for_each(|witness| fs::write(witness, "old").unwrap());

    site.refuses(NAME, "outside");
    assert_eq!(witnesses.map(|witness| fs::read_to_string(witness).unwrap()), ["old", "old"]);
    assert_eq!(entries(&entries(&site.path("cache/toolchains"))[0]).len(), 0);
}

#[test]
fn the_prefix_is_written_into_nothing_outside() {
    let site = Site::with(&[mpich().relocating(&format!("{OUT}/witness"), "text")]);
    fs::write(site.path("witness"), placeholder()).unwrap();
    site.refuses(NAME, "witness\" leads outside the toolchain");
    assert_eq!(fs::read_to_string(site.path("witness")).unwrap(), placeholder());
}

#[test]
fn an_mpi_without_its_library_is_not_installed() {
    Site::with(&[Conda::new("mpich", "9.1.0")]).refuses(NAME, "its packages lack the expected libraries");
}
