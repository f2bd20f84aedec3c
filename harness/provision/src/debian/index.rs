//! Finds packages and their dependencies in Debian's index, for a pin. Installing needs no index.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;

use liblzma::read::XzDecoder;
use rankle_toolchain::packaged::Archive;
use rankle_toolchain::{Config, Source};

use super::{Mirrors, field};
use crate::scratch::Scratch;
use crate::{Error, Result, progress};

const COMPONENTS: [&str; 3] = ["main", "contrib", "non-free"];
const MOST_BYTES: u64 = 1 << 28;

/// The paragraphs of the index, by the names of their packages.
type Index = BTreeMap<String, String>;

/// The packages that `specs` name and all that they depend on, except those `left_out`.
///
/// A specification is `SUITE/PACKAGE`. With several suites, as in `experimental,sid/PACKAGE`, each package comes from
/// the first that has it. A suite is consistent in itself, so the versions in dependencies are not looked at.
/// `SUITE/PACKAGE=VERSION` fails unless Debian's version starts so.
pub(crate) fn resolve(
    specs: &[&str],
    left_out: &[&str],
    platform: &str,
    config: &Config,
) -> Result<Vec<Archive>> {
    let (mut indexes, mut archives) = (BTreeMap::new(), BTreeMap::new());
    for spec in specs {
        let unsolvable = |reason: String| Error::Unsolvable { name: format!("debian:{spec}"), reason };
        let (suites, package) =
            spec.split_once('/').ok_or_else(|| unsolvable("write debian:SUITE/PACKAGE".into()))?;
        if !indexes.contains_key(suites) {
            indexes.insert(suites, load(suites, platform, config)?);
        }
        let (index, (package, wanted)) = (&indexes[suites], package.split_once('=').unwrap_or((package, "")));
        let found = index.get(package).and_then(|paragraph| field(paragraph, "Version"));
        if let Some(found) = found.filter(|found| !found.starts_with(wanted)) {
            return Err(unsolvable(format!("{suites} now has version {found}")));
        }
        let mut pending = BTreeSet::from([package.to_owned()]);
        while let Some(name) = pending.pop_first() {
            if left_out.contains(&&*name) || archives.contains_key(&name) {
                continue;
            }
            let lacking = || {
                unsolvable(format!("{suites} has no usable {name}; the specification -{name} leaves it out"))
            };
            let paragraph = index.get(&name).ok_or_else(lacking)?;
            let archive = archive(&name, paragraph).ok_or_else(lacking)?;
            pending.extend(dependencies(paragraph, index));
            archives.insert(name, archive);
        }
    }
    Ok(archives.into_values().collect())
}

fn load(suites: &str, platform: &str, config: &Config) -> Result<Index> {
    if config.offline {
        return Err(Error::Offline { what: "the index of Debian".into() });
    }
    let (mirror, bar) = (Mirrors::find(config)?.main, progress::spinner("indexing"));
    let scratch = Scratch::new("debian-index", &config.cache)?;
    let path = scratch.path().join("Packages.xz");
    let architecture = if platform == "linux-aarch64" { "arm64" } else { "amd64" };
    let mut index = Index::new();
    for (suite, component) in suites.rsplit(',').flat_map(|suite| COMPONENTS.map(|it| (suite, it))) {
        let file = format!("dists/{suite}/{component}/binary-{architecture}/Packages.xz");
        if mirror.download_if_there(&file, &(0..=MOST_BYTES), &path, &bar)? {
            let text = File::open(&path).map(XzDecoder::new).and_then(io::read_to_string);
            let text = text.map_err(|error| mirror.failed(&file, &format!("not an index: {error}")))?;
            index.extend(text.split("\n\n").filter_map(|it| Some((field(it, "Package")?, it.to_owned()))));
        }
    }
    Ok(index)
}

/// The packages that `paragraph` depends on. Of alternatives, it takes the first that is a real package.
fn dependencies(paragraph: &str, index: &Index) -> Vec<String> {
    let lists = ["Pre-Depends", "Depends"].map(|name| field(paragraph, name));
    let choose = |alternatives: &str| {
        let mut names = alternatives.split('|').filter_map(|it| it.trim().split([' ', ':', '(']).next());
        names.clone().find(|name| index.contains_key(*name)).or(names.next()).map(String::from)
    };
    lists.iter().flatten().flat_map(|list| list.split(',')).filter_map(choose).collect()
}

fn archive(name: &str, paragraph: &str) -> Option<Archive> {
    let build = field(paragraph, "Version")?;
    // In `1:2.0.3+dfsg-4`, the makers' version is the numbers after the epoch.
    let version = build.rsplit(':').next()?.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    Some(Archive {
        name: name.to_owned(),
        version: version.trim_end_matches('.').parse().ok()?,
        build,
        source: Source::Debian,
        file: field(paragraph, "Filename")?,
        bytes: field(paragraph, "Size")?.parse().ok()?,
        sha256: field(paragraph, "SHA256")?,
        optional: false,
    })
}
