//! `rankle.toml` and the variables that override it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rankle_toolchain::{Config, Error, Result};
use rstest::rstest;
use tempfile::TempDir;

const EVERY_KEY: &str = include_str!("data/every-key.toml");

/// Loads from a folder below the one that holds the file.
fn load(file: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> (TempDir, Result<Config>) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("rankle.toml"), file).unwrap();
    let variable = |name: &str| Some(variables.iter().find(|(it, _)| *it == name)?.1.into());
    let config = Config::load_from(&folder.path().join("below"), variable);
    (folder, config)
}

fn table<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

#[rstest]
#[case::as_it_is(EVERY_KEY.into())]
#[case::saved_on_windows(format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n")))]
fn every_key_is_read(#[case] text: String) {
    let (folder, config) = load(text, &[]);
    let (folder, config) = (folder.path(), config.unwrap());
    assert_eq!(config.file, Some(folder.join("rankle.toml")));
    assert_eq!(
        (config.cache.root(), config.out),
        (&*folder.join("my cache"), Some("/scratch/records".into()))
    );
    assert_eq!((config.offline, config.nodes), (true, Some(2)));
    assert_eq!((config.hosts.join("|"), config.virtual_hosts), ("n1|n2.site".into(), Some(3)));
    assert_eq!(
        [config.toolchains, config.require, config.launcher_args].map(|list| list.join("|")),
        ["mpich-5.0.2|hpcx-2.21", "cuda", "--time|5"]
    );
    assert_eq!(
        [config.evidence, config.launcher, config.namespaces].map(Option::unwrap),
        ["hardware", "srun", "mount"]
    );
    assert_eq!(config.env, table([("OMP_NUM_THREADS", "1"), ("UCX_TLS", "sm,self")]));
    assert_eq!(
        [config.mirrors.conda, config.mirrors.pypi, config.mirrors.debian].map(Option::unwrap),
        ["/srv/conda", "file:///srv/simple", "/srv/debian"]
    );

    let site = &config.sites["hpcx-2.21"];
    assert_eq!(site.prefix, Some(env::home_dir().unwrap().join("hpcx")));
    assert_eq!(site.script, Some(folder.join("set-up.sh")));
    assert_eq!((&site.compiler, &site.launcher), (&Some("mpiicc".into()), &Some(folder.join("bin/start"))));
    assert_eq!(site.preload, [PathBuf::from("libgtl.so"), folder.join("lib/libtrace.so")]);
    assert_eq!([site.modules.join("|"), site.launcher_args.join("|")], ["gcc|cuda/12.4", "--bind-to|none"]);
    assert_eq!(site.env, table([("OMPI_CC", "gcc")]));
    assert_eq!(site.versions["ucx"].to_string(), "1.18.0");
}

#[test]
fn every_variable_overrides_its_key() {
    let variables = [
        ("RANKLE_CACHE", "~/cache"),
        ("RANKLE_OUT", "records"),
        ("RANKLE_OFFLINE", "No"),
        ("RANKLE_NODES", " 4"),
        ("RANKLE_HOSTS", "a, b"),
        ("RANKLE_VIRTUAL_HOSTS", "2"),
        ("RANKLE_TOOLCHAINS", "system, ucx-1.22.0"),
        ("RANKLE_REQUIRE", "rocm ascend"),
        ("RANKLE_LAUNCHER_ARGS", "-J 'my job'"),
        ("RANKLE_EVIDENCE", "virtual"),
        ("RANKLE_LAUNCHER", "mpirun"),
        ("RANKLE_NAMESPACES", "network"),
        ("RANKLE_CONDA_MIRROR", "/a"),
        ("RANKLE_PYPI_MIRROR", "/b"),
    ];
    let (folder, config) = load(EVERY_KEY, &variables);
    let config = config.unwrap();
    assert_eq!(config.cache.root(), env::home_dir().unwrap().join("cache"));
    assert_eq!(config.out, Some(folder.path().join("below/records")));
    assert_eq!((config.offline, config.nodes), (false, Some(4)));
    assert_eq!((config.hosts.join("|"), config.virtual_hosts), ("a|b".into(), Some(2)));
    assert_eq!(
        [config.toolchains, config.require, config.launcher_args].map(|list| list.join("|")),
        ["system|ucx-1.22.0", "rocm|ascend", "-J|my job"]
    );
    let texts =
        [config.evidence, config.launcher, config.namespaces, config.mirrors.conda, config.mirrors.pypi];
    assert_eq!(texts.map(Option::unwrap), ["virtual", "mpirun", "network", "/a", "/b"]);
}

#[test]
fn an_empty_variable_is_unset() {
    let (folder, config) =
        load(EVERY_KEY, &[("RANKLE_CACHE", ""), ("RANKLE_OFFLINE", ""), ("RANKLE_CONFIG", "")]);
    let config = config.unwrap();
    assert_eq!((config.cache.root(), config.offline), (&*folder.path().join("my cache"), true));
}

#[test]
fn a_variable_names_another_file() {
    let other = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/every-key.toml");
    let config = load("not toml", &[("RANKLE_CONFIG", other.to_str().unwrap())]).1.unwrap();
    assert_eq!(config.cache.root(), other.with_file_name("my cache"));
}

#[rstest]
#[case("RANKLE_OFFLINE", "maybe", "RANKLE_OFFLINE=\"maybe\": expected 1 or 0")]
#[case("RANKLE_EVIDENCE", "real", "RANKLE_EVIDENCE=\"real\": expected hardware or virtual")]
#[case("RANKLE_NODES", "0", "RANKLE_NODES=\"0\": expected a number of nodes")]
#[case("RANKLE_HOSTS", "a,-oProxyCommand=b", "expected names of hosts")]
#[case("RANKLE_LAUNCHER_ARGS", "'open", "with every quote closed")]
#[case("RANKLE_CONFIG", "gone.toml", "gone.toml\": No such file")]
#[case("RANKLE_CONFIG", "/dev/zero", "larger than the limit of 1 MiB")]
fn a_bad_variable_is_named(#[case] name: &str, #[case] value: &str, #[case] says: &str) {
    let message = load("", &[(name, value)]).1.unwrap_err().to_string();
    assert!(message.contains(says), "{message}");
}

#[rstest]
#[case(b"[run]\nofline = true", "2: unknown key \"ofline\"; did you mean \"offline\"?")]
#[case(b"[mirrors]\npipy = 'a'", "2: unknown key \"pipy\"; did you mean \"pypi\"?")]
#[case(b"\n[toolchains.a]", "2: unknown key \"toolchains\"; did you mean \"toolchain\"?")]
#[case(b"[toolchain.a]\r\n\r\nprefx = 'a'", "3: unknown key \"prefx\"; did you mean \"prefix\"?")]
#[case(b"[run]\n\"\\u001b[2J\" = 1", "2: unknown key \"\\u{1b}[2J\"")]
#[case(b"cache = 'a'", "1: \"cache\" belongs under [run]")]
#[case(b"toolchains = ['system']", "1: \"toolchains\" belongs under [run]")]
#[case(b"[toolchain.hpcx-2.21]", "1: a name with dots needs quotes: [toolchain.\"hpcx-2.21\"]")]
#[case(b"[toolchain.hpcx-2.21.0]", "1: a name with dots needs quotes: [toolchain.\"hpcx-2.21.0\"]")]
#[case(b"\n[toolchain.system]", "2: a toolchain cannot be called \"system\"")]
#[case(b"[toolchain.'mpich-4.2']", "1: a toolchain cannot be called \"mpich-4.2\": that names one of")]
#[case(b"[toolchain.'../a']", "1: a toolchain cannot be called \"../a\": use letters")]
#[case(
    b"[run]\ntoolchains = [\n'mine',\n'mien']\n[toolchain.mine]",
    "4: unknown toolchain \"mien\"; did you mean"
)]
#[case(b"[run]\nhosts = ['a', 'A']", "2: the host A is listed twice")]
#[case(b"[run]\nhosts = ['n[1-4]']", "2: \"n[1-4]\" names no host")]
#[case(b"[run]\nvirtual_hosts = 0", "2: virtual_hosts is a number from 1")]
#[case(b"[run]\nnodes = 0", "2: nodes is a number from 1")]
#[case(b"[run]\nnodes = '2'", "2: nodes is a number from 1, without quotes")]
#[case(b"[run]\nevidence = 'Hardware.'", "2: unknown evidence \"Hardware.\"; did you mean \"hardware\"?")]
#[case(b"[run]\noffline = 'yes'", "2: invalid type: string \"yes\", expected a boolean")]
#[case(b"[toolchain.a]\nprefix = /opt/mpi", "2: string values must be quoted")]
#[case(b"[toolchain.a]\n[toolchain.a]", "2: duplicate key")]
#[case(b"[toolchain.a.versions]\nucx = '1.x'", "2: \"1.x\" is not a version")]
#[case(b"[run.env]\nA = 'a'\nB = true", "3: put this variable's value in quotes")]
#[case(b"[run.env]\nA = 'a'\n'B=C' = 'a'", "3: \"B=C\" cannot be set as a variable")]
#[case(b"[run]\n# gr\xf6\xdfe", "2: save this file as UTF-8")]
fn a_mistake_is_shown_with_its_line(#[case] text: &[u8], #[case] says: &str) {
    let (folder, config) = load(text, &[]);
    let message = config.unwrap_err().to_string();
    assert!(message.starts_with(&format!("{}/rankle.toml:{says}", folder.path().display())), "{message}");
    assert!(!message.contains(char::is_control), "{message:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_setting_is_read_as_it_was_written(
        variables in prop::collection::btree_map("[^=\0]{1,6}", "[^\0]{0,8}|[ -~\n]{0,8}", 0..4),
        arguments in prop::collection::vec("[ -~\n]{0,8}", 0..4),
        nodes in 1..=u32::MAX,
        site in "site[a-z0-9._+-]{0,8}",
        pretty: bool,
    ) {
        let document = serde_json::json!({
            "run": {"env": variables, "launcher_args": arguments, "nodes": nodes, "toolchains": [site]},
            "toolchain": {&site: {"env": variables, "modules": arguments}},
        });
        let text = if pretty { toml::to_string_pretty(&document) } else { toml::to_string(&document) };
        let config = load(text.unwrap(), &[]).1.unwrap();
        prop_assert_eq!((&config.env, &config.launcher_args, config.nodes), (&variables, &arguments, Some(nodes)));
        prop_assert_eq!((&config.sites[&site].env, &config.sites[&site].modules), (&variables, &arguments));
        prop_assert_eq!(config.toolchains, [site]);
    }

    #[test]
    fn a_slip_in_any_key_is_shown_with_its_line_and_remedy(which: Index, place: Index) {
        let mut lines = Vec::from_iter(EVERY_KEY.lines().map(String::from));
        let keys = EVERY_KEY.lines().enumerate().filter_map(|(line, text)| Some((line, text.split_once(" = ")?.0)));
        let (line, key) = *which.get(&Vec::from_iter(keys));
        lines[line].insert(place.index(key.len() + 1), 'q');
        let says = format!(":{}: unknown key {:?}; did you mean {key:?}?", line + 1, &lines[line][..=key.len()]);
        let message = load(lines.join("\n"), &[]).1.unwrap_err().to_string();
        prop_assert!(message.ends_with(&says), "{message}");
    }

    /// From the first table on that does not name a later one.
    #[test]
    fn a_file_that_ends_inside_a_line_is_refused_at_that_line(cut: Index) {
        let text = &EVERY_KEY[EVERY_KEY.find("[mirrors]").unwrap()..];
        let (kept, lost) = text.split_at(cut.index(text.len()));
        let is_between_lines = kept.is_empty() || kept.ends_with('\n') || lost.starts_with('\n');
        match load(kept, &[]).1 {
            Err(Error::Config { line, .. }) => prop_assert!(!is_between_lines && line == kept.lines().count()),
            other => prop_assert!(is_between_lines && other.is_ok(), "{other:?}"),
        }
    }
}
