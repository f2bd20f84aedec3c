//! Reading a `stack.toml`, and the versions of what it describes.

use std::fs;

use rankle_toolchain::Config;
use rankle_toolchain::stack::{Installed, PackageSpec, Stack};
use rstest::rstest;

const GOOD: &str = r#"format = 1
name = "mylib"
libraries = ["libmylib"]
variables = ["MYLIB_"]
error_lines = [
    '^MYLIB ERROR',
    'cannot connect',
]
version_from = [
    { kind = "file_name" },
    { kind = "header", file = "mylib.h", macros = ["MYLIB_VERSION"] },
]
"#;

#[test]
fn each_folder_has_a_stack_of_its_name() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../stacks")).unwrap().flatten();
    let mut folders = Vec::from_iter(entries.filter(|it| it.path().is_dir()).map(|it| it.file_name()));
    folders.sort();
    assert_eq!(Vec::from_iter(Stack::built_in().iter().map(|stack| &*stack.name)), folders);
    // That is how the survey of an image gets them.
    let packages = Vec::from_iter(PackageSpec::built_in().cloned());
    let json = serde_json::to_string(&packages).unwrap();
    assert_eq!(serde_json::from_str::<Vec<PackageSpec>>(&json).unwrap(), packages);
}

#[rstest]
#[case("format = 1", "colour = 1\nformat = 2", ":2: the stack has format 2, and this rankle reads format 1")]
#[case("libraries", "libaries", ":3: unknown key \"libaries\"; did you mean \"libraries\"?")]
#[case("\"mylib\"", "\"my lib\"", ":2: \"my lib\" cannot be a name")]
#[case("libmylib", "build/libmylib.so", ":3: name the library \"build/libmylib.so\" without its folder")]
#[case("\"MYLIB_\"", "\"\"", ":4: \"\" is not the name of a variable")]
#[case("cannot connect", "(cannot", ":7: \"(cannot\" is not a regular expression: unclosed group")]
#[case("cannot connect", "error|", ":7: the pattern \"error|\" needs no text to match")]
#[case("file_name", "filename", ":10: unknown value \"filename\"; did you mean \"file_name\"?")]
#[case("macros", "macro", ":11: unknown key \"macro\"; did you mean \"macros\"?")]
#[case("mylib.h", "../../etc/passwd", ":11: \"../../etc/passwd\" is looked for near the library")]
#[case("format = 1", "calls = [\n'a',\n'b(cuont)']", ":3: ")]
#[case(
    GOOD,
    "[status_codes]\nA = 1\ncalls = [\n'f']",
    ":3: \"calls\" belongs above the file's first [table]"
)]
#[case(GOOD, "[status_codes]\ncalls = ['f']\nname = 'a'", ":2: \"calls\" belongs above")]
#[case(GOOD, "[[headers]]\nnames = []\nerror_lines = ['a']", ":3: \"error_lines\" belongs above")]
#[case(GOOD, "[if_missing.a]\nproduct = 'a'\nremedy = 'b'\nversion = '1'", ":4: \"version\" belongs above")]
#[case(GOOD, "[status_codes]\nA = 'one'", ":2: a status code is a whole number")]
#[case(GOOD, "status_codes = { calls = ['f'] }", ":1: a status code is a whole number")]
#[case(GOOD, "", ":1: the file is empty")]
#[case("format = 1", "version = '1.x'", ":1: \"1.x\" is not a version")]
fn a_mistake_is_shown_with_its_file_and_line(#[case] good: &str, #[case] bad: &str, #[case] says: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("stack.toml"), GOOD.replacen(good, bad, 1)).unwrap();
    let error = Stack::load(folder.path().join("stack.toml")).unwrap_err().to_string();
    assert!(error.contains(&format!("/stack.toml{says}")), "{error}");
}

#[rstest]
#[case::from_windows(&format!("\u{feff}{}", GOOD.replace('\n', "\r\n")))]
#[case::with_no_format(&GOOD.replace("format = 1\n", ""))]
#[case::a_whole_file_name(&GOOD.replace("libmylib", "libmylib.so.1"))]
#[case::a_star_after_a_prefix(&GOOD.replace("\"MYLIB_\"", "\"MYLIB_*\""))]
fn other_spellings_give_the_same_stack(#[case] text: &str) {
    let stack = Stack::from_toml(text).unwrap();
    assert_eq!(stack, Stack::from_toml(GOOD).unwrap());
    assert!(toml::to_string(&stack).unwrap().starts_with("format = 1\n"));
}

#[rstest]
#[case("libmpi_gnu_123.so.12", true)]
#[case("libucp-1a2b3c.so.0.0.0", true)]
#[case("libmf_smem.so", true)]
#[case("libmpifort.so.12", false)]
#[case("libucpu.so", false)]
fn a_library_is_told_by_its_name(#[case] file: &str, #[case] is_of_stack: bool) {
    assert_eq!(Stack::built_in().iter().any(|stack| stack.has_library(file.as_ref())), is_of_stack);
}

#[rstest]
#[case::by_default("", Some("1.2.3"))]
#[case::stated("version = '9.9'", Some("9.9"))]
#[case::one_macro(
    "version_from = [{ kind = 'header', file = 'my.h', macros = ['MY_VERSION'] }]",
    Some("2.1.0rc1")
)]
#[case::two_macros(
    "version_from = [{ kind = 'header', file = 'my.h', macros = ['MAJOR', 'MINOR'] }]",
    Some("2.1")
)]
#[case::a_file("version_from = [{ kind = 'text', file = 'VERSION' }]", Some("3.0.1"))]
#[case::a_line("version_from = [{ kind = 'text', file = 'VERSION', after = 'abi =' }]", Some("7.1"))]
#[case::a_string("version_from = [{ kind = 'library', after = 'my version ' }]", Some("4.5.6"))]
#[case::nothing("version_from = [{ kind = 'text', file = 'gone' }]", None)]
#[case::the_fallback("version = '9.9'\nversion_from = [{ kind = 'text', file = 'gone' }]", Some("9.9"))]
fn a_version_is_read_from_files(#[case] keys: &str, #[case] expected: Option<&str>) {
    let root = tempfile::tempdir().unwrap();
    for (file, content) in [
        ("lib/libmy.so.1.2.3", "\x7fELF\0my version %s\0my version 4.5.6.\n\0"),
        (
            "include/my.h",
            "\u{feff}#define MY_VERSION \"2.1.0rc1\"\r\n#define MAJOR (2)\r\n# define MINOR 1\r\n",
        ),
        ("VERSION", "v3.0.1\r\nabi = \"7.1\"\r\n"),
    ] {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), content).unwrap();
    }
    let library = root.path().join("lib/libmy.so");
    std::os::unix::fs::symlink("libmy.so.1.2.3", &library).unwrap();
    let package =
        Stack::from_toml(&format!("libraries = ['libmy']\n{keys}")).unwrap().packages_or_itself().remove(0);
    let version = |installed| package.version_of(&installed).map(|it| it.to_string());
    assert_eq!(version(Installed::at(&library)).as_deref(), expected);

    let unreadable = Installed { may_read: &|_| false, ..Installed::at(&library) };
    assert_eq!(version(unreadable), package.version.as_ref().map(ToString::to_string));
}

#[test]
fn the_settings_name_stacks_from_their_own_folder() {
    let root = tempfile::tempdir().unwrap();
    let inner = root.path().join("inner");
    fs::create_dir(&inner).unwrap();
    fs::write(root.path().join("mine.toml"), GOOD).unwrap();
    fs::write(inner.join("other.toml"), "name = 'other'").unwrap();
    let names = |settings: &str, variable: Option<&str>| {
        fs::write(root.path().join("rankle.toml"), settings).unwrap();
        let config =
            Config::load_from(&inner, |name| variable.filter(|_| name == "RANKLE_STACKS").map(Into::into));
        config.map(|config| Vec::from_iter(config.stacks.into_iter().map(|stack| stack.name)))
    };
    assert_eq!(names("[run]\nstacks = ['mine.toml']", None).unwrap(), ["mylib"]);
    assert_eq!(names("[run]\nstacks = ['mine.toml']", Some("other.toml")).unwrap(), ["other"]);
    let error = names("[run]\nstacks = ['gone.toml']", None).unwrap_err().to_string();
    assert!(error.contains("rankle.toml:2: cannot read") && error.contains("gone.toml"), "{error}");
}
