//! Debian's packages: pinning, unpacking and linking them, and those that have gone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankle_provision::{Error, install, pin};
use rankle_toolchain::packaged::{Archive, BUILD_TOOLS, Folder};
use rankle_toolchain::{Source, multiarch};
use rstest::rstest;
use tar::EntryType::{self, Directory, Link, Regular, Symlink};

use crate::packages::{deb, sha256};
use crate::site::{Mishap, Site, entries};

const NAME: &str = "nccl-9.1.0";
const FILE: &str = "pool/main/p/package_9.1.0-1_all.deb";

/// A site whose mirror has `bytes` as the package `name`, to which [`NAME`] is pinned.
fn site_with(name: &str, bytes: Vec<u8>) -> Site {
    let mut site = Site::new();
    let archive = Archive {
        name: name.into(),
        version: "9.1.0".parse().unwrap(),
        build: "9.1.0-1".into(),
        source: Source::Debian,
        file: FILE.into(),
        bytes: bytes.len() as u64,
        sha256: sha256(&bytes),
        optional: false,
    };
    site.config.cache.pin(NAME, vec![archive]);
    site.mirror().files.insert(FILE.into(), bytes);
    site
}

fn installed(site: &Site) -> PathBuf {
    install(NAME, &site.config).unwrap().roots.remove(0)
}

#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[rstest]
fn usr_becomes_the_prefix_and_links_follow(#[values("", ".xz", ".zst")] ending: &str) {
    let library = format!("./usr/{}/liba.so.1", multiarch());
    let members: &[(&str, EntryType, &[u8])] = &[
        ("./", Directory, b""),
        ("./usr/", Directory, b""),
        (&library, Regular, b"code"),
        ("./etc/a.conf", Regular, b"settings"),
        ("./usr/bin/hard", Link, library.as_bytes()),
        ("./usr/bin/absolute", Symlink, &library.as_bytes()[1..]),
        ("./usr/bin/out_of_usr", Symlink, b"../../etc/a.conf"),
        ("./usr/share/doc/a/copyright", Regular, b"terms"),
        ("./usr/share/doc/a/changelog.gz", Regular, b"history"),
    ];
    let site = site_with("liba1", deb(members, ending));
    let toolchain = install(NAME, &site.config).unwrap();
    let read = |path: &str| fs::read_to_string(toolchain.roots[0].join(path)).ok();
    let found =
        ["bin/hard", "bin/absolute", "bin/out_of_usr", "share/doc/a/copyright"].map(|it| read(it).unwrap());
    assert_eq!(found, ["code", "code", "settings", "terms"]);
    assert_eq!(read("share/doc/a/changelog.gz"), None);
    assert_eq!(toolchain.find_library("liba.so"), Some(toolchain.roots[0].join("lib/liba.so.1")));
    assert!(!toolchain.packages[0].is_stack());
}

#[rstest]
#[case::path(&[("../stray", Regular, &b"x"[..])])]
#[case::link(&[("./usr/a", Symlink, &b"../../stray"[..])])]
#[case::hard_link(&[("./usr/a", Link, &b"../stray"[..])])]
#[case::through_a_link(&[("./a", Symlink, &b"."[..]), ("./a/b", Symlink, b"../stray")])]
#[case::the_prefix_itself(&[("./usr", Symlink, &b"elsewhere"[..])])]
fn nothing_leaves_the_toolchain(#[case] members: &[(&str, EntryType, &[u8])]) {
    let site = site_with("liba1", deb(members, ""));
    site.refuses(NAME, "leads outside the toolchain");
    assert_eq!(entries(Folder::of(NAME, &site.config).path.parent().unwrap()), [] as [PathBuf; 0]);
}

#[rstest]
#[case(b"<html>".to_vec(), "cannot unpack")]
#[case(deb(&[], ".lz4"), "data.tar.lz4 has an unknown compression")]
#[case(deb(&[], ".gz"), "cannot unpack")]
fn what_is_no_package_is_named(#[case] bytes: Vec<u8>, #[case] says: &str) {
    site_with("liba1", bytes).refuses(NAME, says);
}

#[test]
fn an_archive_is_linked_against_the_shared_runtime_and_not_its_own_fallback() {
    let scratch = tempfile::tempdir().unwrap();
    let sources = [
        ("fallback.c", "__attribute__((weak)) int cudaAnswer(void) { return -1; }"),
        (
            "public.c",
            "int cudaAnswer(void); long __isoc23_strtol(const char *, char **, int);\n\
             long ncclAnswer(void) { return cudaAnswer() + __isoc23_strtol(\"2\", 0, 10); }",
        ),
        ("runtime.c", "int cudaAnswer(void) { return 40; }"),
        ("runtime.map", "libcudart.so.12 { global: *; };"),
        (
            "main.c",
            "#include <stdio.h>\nlong ncclAnswer(void); int main(void) { printf(\"%ld\", ncclAnswer()); }",
        ),
    ];
    sources.iter().for_each(|(name, text)| fs::write(scratch.path().join(name), text).unwrap());
    shell(scratch.path(), "cc -c -fPIC fallback.c public.c; ar rcs static.a fallback.o public.o");
    let archive = fs::read(scratch.path().join("static.a")).unwrap();
    let site = site_with(
        "nccl",
        deb(&[(&format!("./usr/{}/libnccl_static.a", multiarch()), Regular, &archive)], ".xz"),
    );

    let prefix = installed(&site);
    let script = format!(
        "cc -shared -fPIC runtime.c -o libcudart.so.12 -Wl,-soname,libcudart.so.12,--version-script=runtime.map
        export LD_LIBRARY_PATH=.:{0}/lib; cc main.c -L{0}/lib -lnccl; ./a.out",
        prefix.display()
    );
    assert_eq!(shell(scratch.path(), &script), "42");
    assert_eq!(
        shell(&prefix, "find . -type f ! -name 'rankle-*'"),
        "./lib/libnccl.so.9.1.0\n",
        "neither the archive nor the stub is kept"
    );
}

#[test]
fn a_package_that_has_gone_is_remembered_until_it_is_back() {
    let mut site = site_with("liba1", deb(&[("./usr/lib/liba.so", Regular, b"code")], ".xz"));
    let why = |site: &Site| Folder::of(NAME, &site.config).why_unobtainable();
    site.befall(".deb", Mishap::Status(403), usize::MAX);
    site.refuses(NAME, "HTTP status 403");
    assert_eq!(why(&site), None);

    site.befall(".deb", Mishap::Status(404), usize::MAX);
    let message = site.refuses(NAME, &format!("the package {FILE} has gone from {}", site.address));
    assert_eq!(why(&site), Some(message));
    site.config.offline = true;
    assert!(matches!(install(NAME, &site.config), Err(Error::Unobtainable { .. })));

    site.config.offline = false;
    site.repair();
    installed(&site);
    assert_eq!(why(&site), None);
}

#[test]
fn an_optional_package_that_has_gone_is_left_out() {
    let mut site = site_with("liba1", deb(&[("./usr/lib/liba.so", Regular, b"code")], ""));
    let present = Folder::of(NAME, &site.config).pin.unwrap().remove(0);
    let (name, file, sha256) = ("liba-dev".into(), "pool/gone.deb".into(), "0".repeat(64));
    site.config
        .cache
        .pin(NAME, vec![Archive { name, file, sha256, optional: true, ..present.clone() }, present]);
    let packages = install(NAME, &site.config).unwrap().packages;
    assert_eq!(Vec::from_iter(packages.iter().map(|it| &*it.name)), ["liba1"]);
}

#[test]
fn a_pin_has_a_package_with_its_dependencies_from_the_first_suite_that_has_each() {
    let site = Site::new();
    let add = |folder: &str, packages: &[(&str, &str, &str)]| {
        let paragraph = |(name, version, more): &(&str, &str, &str)| {
            format!(
                "Package: {name}\nVersion: {version}\n{more}Filename: pool/{name}.deb\nSize: 1\nSHA256: 00\n\n"
            )
        };
        let index =
            liblzma::encode_all(String::from_iter(packages.iter().map(paragraph)).as_bytes(), 1).unwrap();
        site.mirror().files.insert(format!("dists/{folder}/binary-arm64/Packages.xz"), index);
    };
    let depends = "Pre-Depends: early\nDepends: unwanted (= 1), virtual | real:any (>= 2),\n new\n";
    add("old/contrib", &[("libnccl-dev", "1:2.1+dfsg-3~b1", depends)]);
    add(
        "old/main",
        &[("early", "1-1", "Depends: real\n"), ("real", "2-1", "Depends: early\n"), ("new", "1-1", "")],
    );
    add("next/main", &[("new", "2-1", ""), ("unrelated", "1-1", "")]);

    let resolve = |also: &[&str]| {
        pin(BUILD_TOOLS, &Vec::from_iter(also.iter().map(|it| it.to_string())), "linux-aarch64", &site.config)
    };
    let archives =
        resolve(&["debian:next,old/libnccl-dev", "-unwanted", "linux-64:debian:next/unrelated"]).unwrap();
    let found = Vec::from_iter(archives.iter().map(|it| format!("{} {} {}", it.name, it.version, it.build)));
    assert_eq!(found, ["early 1 1-1", "nccl 2.1 1:2.1+dfsg-3~b1", "new 2 2-1", "real 2 2-1"]);
    let message = resolve(&["debian:old/libnccl-dev"]).unwrap_err().to_string();
    assert!(message.contains("old has no usable unwanted"), "{message}");
}

#[test]
fn a_pin_takes_the_release_in_its_name_only_from_the_version_that_it_asks_for() {
    let site = Site::new();
    let index = "Package: librccl1\nVersion: 5.4.3-3\nFilename: pool/rccl.deb\nSize: 1\nSHA256: 00\n";
    let index = liblzma::encode_all(index.as_bytes(), 1).unwrap();
    site.mirror().files.insert("dists/old/main/binary-amd64/Packages.xz".into(), index);
    let resolve = |spec: &str| {
        let archives = pin("rccl-2.13.4", &[spec.into()], "linux-64", &site.config);
        archives.map_or_else(|error| error.to_string(), |it| format!("{} {}", it[0].name, it[0].version))
    };
    assert_eq!(resolve("debian:old/librccl1=5.4.3"), "rccl 2.13.4");
    assert_eq!(resolve("debian:old/librccl1"), "rccl 5.4.3");
    assert!(resolve("debian:old/librccl1=5.4.2").ends_with("old now has version 5.4.3-3"));
}

/// A site with a program that calls `functions` of a glibc newer than any, and prints the value of `expression`.
fn site_needing(functions: &[&str], expression: &str) -> Site {
    let scratch = tempfile::tempdir().unwrap();
    let each = |text: &str| String::from_iter(functions.iter().map(|name| format!("long {name}(){text}\n")));
    let main = format!("int printf(const char *, ...); int main(void) {{ printf(\"%ld\", {expression}); }}");
    fs::write(scratch.path().join("main.c"), each(";") + &main).unwrap();
    fs::write(scratch.path().join("new.c"), each(" { return 0; }")).unwrap();
    shell(
        scratch.path(),
        "echo 'GLIBC_2.99 { global: *; };' >new.map
        cc -std=c11 -shared -fPIC new.c -o new.so -Wl,-soname,libm.so.6,--version-script=new.map
        cc -std=c11 main.c new.so; ! ./a.out",
    );
    let program = fs::read(scratch.path().join("a.out")).unwrap();
    site_with("program", deb(&[("./usr/bin/program", Regular, &program)], ""))
}

#[test]
fn a_binary_for_a_newer_glibc_runs_on_this_one() {
    let sum = r#"__isoc23_strtol("41", 0L, 10) + (int)__inet_pton_chk(2, "127.0.0.1", (char[4]){0}, 4L)"#;
    let site = site_needing(&["__isoc23_strtol", "__inet_pton_chk"], sum);
    assert_eq!(shell(&installed(&site), "chmod +x bin/program; bin/program 2>&1"), "42");
}

#[test]
fn a_binary_that_needs_a_new_function_is_refused() {
    let says = "\"bin/program\": it needs brand_new of GLIBC_2.99, which glibc 2.34 lacks";
    site_needing(&["brand_new"], "brand_new()").refuses(NAME, says);
}
