//! Wheels, folders, and the dependencies that are found in them.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Mutex;

use rankle_libcost::{Contents, Error, Progress};
use rstest::rstest;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use crate::fatbin::*;
use crate::{first_row, options, pairs};

/// A shared library with one kernel of `size` bytes, or with no device code if that is 0.
fn shared(soname: &str, needed: &[&str], size: usize) -> Vec<u8> {
    let (mut strings, mut entries) = (vec![0], vec![]);
    for (tag, name) in needed.iter().map(|name| (1, name)).chain([(14, &soname)]) {
        entries.extend(pack(&[(tag, 8), (strings.len(), 8)]));
        strings.extend(name.bytes().chain([0]));
    }
    let mut sections = vec![
        Section { kind: 3, ..section(".dynstr", strings) },
        Section { kind: 6, link: 1, ..section(".dynamic", entries) },
    ];
    sections.extend((size > 0).then(|| section(".nv_fatbin", container(&[plain_cubin(90, &[("k", size)])]))));
    elf(62, sections)
}

fn object_file(size: usize) -> Vec<u8> {
    let mut file = cuda_library(&[container(&[plain_cubin(90, &[("k", size)])])]);
    file[16] = 1;
    file
}

/// `libmain` needs `libdeep` by way of a library without device code. Nothing needs `libother`.
fn package() -> Vec<(&'static str, Vec<u8>)> {
    let main = shared("libmain.so.1", &["libhost.so", "libabsent.so.2", "libc.so.6"], 3000);
    vec![
        ("pkg/__init__.py", b"import ctypes".to_vec()),
        ("pkg/empty", vec![]),
        ("pkg/main.o", object_file(3000)),
        ("pkg/lib/libmain.so.1", main.clone()),
        ("pkg/lib/libmain.so.1.0", main),
        ("pkg/lib/libother.so", shared("libother.so", &[], 100)),
        ("pkg.libs/libhost.so", shared("libhost.so", &["libdeep.so.4", "libmain.so.1"], 0)),
        ("pkg.libs/libdeep-1a2b.so", shared("libdeep.so.4", &[], 2000)),
    ]
}

fn wheel(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut wheel = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        wheel.start_file(*name, SimpleFileOptions::default()).unwrap();
        wheel.write_all(bytes).unwrap();
    }
    wheel.finish().unwrap().into_inner()
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// The row for sm_90 of some paths, in a folder that has the package in several forms.
fn row_of(paths: &[&str], progress: &dyn Progress) -> Result<Value, Error> {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &str| folder.path().join(path);
    for (name, bytes) in package() {
        write(&at("site").join(name), &bytes);
    }
    symlink("libmain.so.1", at("site/pkg/lib/libalias.so")).unwrap();
    symlink("nowhere", at("site/pkg/dangling")).unwrap();
    symlink("..", at("site/pkg/loop")).unwrap();
    let whole = wheel(&package());
    write(&at("wheels/pkg.whl"), &whole);
    write(&at("cut.whl"), &whole[..whole.len() / 2]);
    write(&at("pure.whl"), &wheel(&package()[..2]));
    write(&at("bad.whl"), &wheel(&[("lib/libcut.so", shared("libcut.so", &[], 100)[..200].to_vec())]));
    write(&at("objects/a.o"), &object_file(100));
    let contents = Contents::open(&Vec::from_iter(paths.iter().map(|path| at(path))), progress)?;
    Ok(first_row(&contents.measure_for(&["sm_90".parse()?], progress)?, &options(|_| ())))
}

const ALL: &[&str] = &["libmain.so.1=3050", "libdeep-1a2b.so=2050", "libother.so=150"];

#[rstest]
#[case::folder(&["site"], ALL)]
#[case::wheel(&["wheels/pkg.whl"], ALL)]
#[case::folder_of_wheels(&["wheels"], ALL)]
#[case::each_library_once(&["site", "wheels"], ALL)]
#[case::dependencies_in_a_folder(&["site/pkg/lib/libmain.so.1", "site"], &ALL[..2])]
#[case::dependencies_in_a_wheel(&["site/pkg/lib/libmain.so.1", "wheels/pkg.whl"], &ALL[..2])]
#[case::no_device_code_of_its_own(&["site/pkg.libs/libhost.so", "site"], &ALL[..2])]
#[case::a_library_alone(&["site/pkg/lib/libmain.so.1"], &ALL[..1])]
#[case::object_files_alone(&["objects"], &["a.o=150"])]
fn counts_each_library_that_is_loaded(#[case] paths: &[&str], #[case] libraries: &[&str]) {
    let row = row_of(paths, &()).unwrap();
    assert_eq!(pairs(&row["libraries"], "name", "text_bytes"), libraries);
    assert_eq!(row["kernels"], libraries.len());
}

#[rstest]
#[case("site", json!(["libabsent.so.2"]))]
#[case("site/pkg/lib/libmain.so.1", json!(["libabsent.so.2", "libhost.so"]))]
fn names_the_dependencies_that_are_not_there(#[case] path: &str, #[case] missing: Value) {
    assert_eq!(row_of(&[path], &()).unwrap()["missing_dependencies"], missing);
}

#[rstest]
#[case("cut.whl", "cut.whl\": the file is truncated or damaged")]
#[case("bad.whl", "bad.whl/lib/libcut.so\": the file is truncated or damaged")]
#[case("pure.whl", "no device code")]
fn names_the_file_that_is_wrong(#[case] path: &str, #[case] message: &str) {
    let error = row_of(&[path], &()).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn progress_reaches_the_end_of_each_step() {
    #[derive(Default)]
    struct BytesLeft(Mutex<Vec<(&'static str, u64)>>);

    impl Progress for BytesLeft {
        fn start(&self, step: &'static str, bytes: u64) {
            assert!(bytes > 0);
            self.0.lock().unwrap().push((step, bytes));
        }

        fn advance(&self, bytes: u64) {
            self.0.lock().unwrap().last_mut().unwrap().1 -= bytes;
        }
    }

    let left = BytesLeft::default();
    row_of(&["wheels"], &left).unwrap();
    assert_eq!(left.0.into_inner().unwrap(), [("Unpacking", 0), ("Reading", 0)]);
}
