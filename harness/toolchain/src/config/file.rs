//! Reads `rankle.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rankle_protocol::names::UnknownName;
use rankle_protocol::units::Bytes;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Table};

use super::{Config, Containers, EVIDENCE, Mirrors, SiteToolchain};
use crate::container::{Image, Recipe};
use crate::locate::check_name;
use crate::packaged::PackageList;
use crate::stack::{Stack, is_plain_name};
use crate::toml_file::{self, Mistake, unknown_key};
use crate::{Cache, Error, Result, SYSTEM, anchor_name};

const MOST_BYTES: Bytes = Bytes(1 << 20);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    run: Run,
    mirrors: Mirrors,
    containers: Containers,
    toolchain: BTreeMap<Spanned<String>, SiteToolchain>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct Run {
    cache: Option<PathBuf>,
    offline: bool,
    toolchains: Vec<Spanned<String>>,
    require: Vec<String>,
    evidence: Option<Spanned<String>>,
    launcher: Option<String>,
    launcher_args: Vec<String>,
    nodes: Option<Spanned<toml::Value>>,
    hosts: Option<Spanned<Vec<String>>>,
    virtual_hosts: Option<Spanned<toml::Value>>,
    namespaces: Option<String>,
    out: Option<PathBuf>,
    cases: Vec<PathBuf>,
    stacks: Vec<Spanned<PathBuf>>,
    #[serde(deserialize_with = "variables")]
    env: BTreeMap<String, String>,
}

pub(super) fn read(file: &Path) -> Result<Config> {
    let text = toml_file::read(file, MOST_BYTES)?;
    let mistake = |offset, message: String| Mistake::at(&text, offset, message).in_file(file);
    let Document { run, mirrors, containers, toolchain } =
        toml::from_str(&text).map_err(|error| with_advice(&text, &error).in_file(file))?;

    let folder = file.parent().unwrap_or(Path::new("."));
    let mut sites = BTreeMap::new();
    for (name, site) in toolchain {
        if let Some(problem) = problem_with_name(name.get_ref()) {
            let message = format!("a toolchain cannot be called {:?}: {problem}", name.get_ref());
            return Err(mistake(name.span().start, message));
        }
        sites.insert(name.into_inner(), anchor_site(folder, site));
    }
    for name in &run.toolchains {
        check_name(&anchor_name(folder, name.get_ref()), &sites)
            .map_err(|error| mistake(name.span().start, error.to_string()))?;
    }
    if let Some(word) = run.evidence.as_ref().filter(|word| !EVIDENCE.contains(&word.get_ref().as_str())) {
        let error = UnknownName::new("evidence", word.get_ref(), EVIDENCE);
        return Err(mistake(word.span().start, error.to_string()));
    }
    if let Some(hosts) = &run.hosts {
        Config::check_hosts(hosts.get_ref()).map_err(|problem| mistake(hosts.span().start, problem))?;
    }
    let count = |key: &str, value: Spanned<toml::Value>| {
        let count = value.get_ref().as_integer().and_then(|count| u32::try_from(count).ok());
        let advice = format!("{key} is a number from 1, without quotes");
        count.filter(|&count| count > 0).ok_or_else(|| mistake(value.span().start, advice))
    };
    let stack = |path: &Spanned<PathBuf>| match Stack::load(anchor(folder, path.get_ref().clone())) {
        Err(error @ Error::Io { .. }) => Err(mistake(path.span().start, error.to_string())),
        loaded => loaded,
    };
    Ok(Config {
        file: Some(file.to_owned()),
        cache: run.cache.map_or_else(|| Config::default().cache, |cache| Cache::new(anchor(folder, cache))),
        offline: run.offline,
        toolchains: run.toolchains.iter().map(|name| anchor_name(folder, name.get_ref())).collect(),
        require: run.require,
        evidence: run.evidence.map(Spanned::into_inner),
        launcher: run.launcher.map(|it| anchor_unless_bare(folder, it.into()).to_string_lossy().into_owned()),
        launcher_args: run.launcher_args,
        nodes: run.nodes.map(|value| count("nodes", value)).transpose()?,
        hosts: run.hosts.map(Spanned::into_inner).unwrap_or_default(),
        virtual_hosts: run.virtual_hosts.map(|value| count("virtual_hosts", value)).transpose()?,
        namespaces: run.namespaces,
        out: run.out.map(|out| anchor(folder, out)),
        cases: run.cases.into_iter().map(|cases| anchor(folder, cases)).collect(),
        stacks: run.stacks.iter().map(stack).collect::<Result<_>>()?,
        env: run.env,
        mirrors,
        containers: Containers {
            base: containers.base.map(|base| anchor_image(folder, base)),
            mounts: containers.mounts.into_iter().map(|path| anchor(folder, path)).collect(),
            ..containers
        },
        sites,
        granted: Default::default(),
    })
}

/// Says why a site's toolchain cannot have this name. Results are filed by it, so it must be unique and fit in a
/// path.
fn problem_with_name(name: &str) -> Option<&'static str> {
    if !is_plain_name(name) {
        Some("use letters, digits and . _ + -")
    } else if name == SYSTEM || name.parse::<PackageList>().is_ok() {
        Some("that names one of rankle's own; put the site's name in front")
    } else {
        None
    }
}

/// Where an unknown key is a right one in the wrong place, says where it belongs.
fn with_advice(text: &str, error: &toml::de::Error) -> Mistake {
    let mistake = Mistake::of_parser(text, error);
    let Some(given) = unknown_key(error) else { return mistake };
    let line = mistake.line_in(text).trim();
    let header = line.strip_prefix("[toolchain.").and_then(|rest| Some(rest.split_once(']')?.0));
    let is_key_of_run = || {
        let error = Table::from_iter([(given.to_owned(), 0.into())]).try_into::<Run>().err();
        error.is_none_or(|error| unknown_key(&error).is_none())
    };
    let message = match header {
        Some(name) if given.starts_with(|c: char| c.is_ascii_digit()) && !name.contains(['"', '\'']) => {
            format!("a name with dots needs quotes: [toolchain.{name:?}]")
        }
        None if !line.starts_with("[toolchains") && is_key_of_run() => {
            format!("{given:?} belongs under [run]")
        }
        _ => return mistake,
    };
    Mistake { message, ..mistake }
}

/// Resolves `~`, and a path relative to `folder`.
pub(super) fn anchor(folder: &Path, path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// Like [`anchor`], but leaves a bare name for the toolchain's search paths.
fn anchor_unless_bare(folder: &Path, path: PathBuf) -> PathBuf {
    if path.components().count() > 1 { anchor(folder, path) } else { path }
}

fn anchor_image(folder: &Path, image: String) -> String {
    if image.ends_with(".sif") { anchor(folder, image.into()).to_string_lossy().into_owned() } else { image }
}

fn anchor_site(folder: &Path, site: SiteToolchain) -> SiteToolchain {
    if let Some(image) = site.image.clone() {
        return SiteToolchain { image: Some(anchor_image(folder, image)), ..site };
    }
    let unless_bare = |path| anchor_unless_bare(folder, path);
    SiteToolchain {
        prefix: site.prefix.map(|path| anchor(folder, path)),
        script: site.script.map(|path| anchor(folder, path)),
        compiler: site.compiler.map(unless_bare),
        launcher: site.launcher.map(unless_bare),
        preload: site.preload.into_iter().map(unless_bare).collect(),
        ..site
    }
}

pub(super) fn image<'de, D: Deserializer<'de>>(text: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(text)? {
        Some(name) if !Image::can_be_called(&name) => {
            Err(D::Error::custom(format!("{name:?} names no image")))
        }
        name => Ok(name),
    }
}

pub(super) fn build_arguments<'de, D: Deserializer<'de>>(
    table: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let arguments = variables(table)?;
    match arguments.keys().find(|name| !Recipe::argument_names().any(|known| known == *name)) {
        Some(name) => {
            Err(D::Error::custom(UnknownName::new("build argument", name, Recipe::argument_names())))
        }
        None => Ok(arguments),
    }
}

/// Reads a table of variables, in which whole numbers need no quotes.
pub(super) fn variables<'de, D: Deserializer<'de>>(table: D) -> Result<BTreeMap<String, String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "put this variable's value in quotes")]
    enum Value {
        Text(String),
        Number(i64),
    }
    let entries = BTreeMap::<VariableName, Value>::deserialize(table)?.into_iter();
    let text = |(VariableName(name), value)| match value {
        Value::Text(text) if text.contains('\0') => {
            Err(D::Error::custom(format!("{name:?} holds a zero byte")))
        }
        Value::Text(text) => Ok((name, text)),
        Value::Number(number) => Ok((name, number.to_string())),
    };
    entries.map(text).collect()
}

/// A variable's name. It is a type of its own, so that a mistake is shown at its line and not at the table's.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct VariableName(String);

impl TryFrom<String> for VariableName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_valid = !name.is_empty() && !name.contains(['=', '\0']);
        if is_valid { Ok(Self(name)) } else { Err(format!("{name:?} cannot be set as a variable")) }
    }
}
