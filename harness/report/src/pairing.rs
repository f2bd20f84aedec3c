//! Pairs each result with the baseline's result that it is compared with.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rankle::CaseResult;
use rankle_toolchain::Version;
use serde::Serialize;

use crate::cell::Cell;

/// Splits a toolchain's name into the parts without versions and the versions. Use it to sort names by version.
pub fn order(toolchain: &str) -> (Vec<String>, Vec<Version>) {
    let split = |package: &str| {
        let (mut words, mut versions) = (Vec::new(), Vec::new());
        for word in package.split(['-', '@']) {
            match word.parse::<Version>().ok().filter(|_| word.starts_with(|c: char| c.is_ascii_digit())) {
                Some(version) => versions.push(version),
                None => words.push(word),
            }
        }
        (words.join("-"), versions)
    };
    let mut packages = Vec::from_iter(toolchain.split('+').map(split));
    packages.sort();
    let (names, versions): (_, Vec<Vec<Version>>) = packages.into_iter().unzip();
    (names, versions.concat())
}

/// A cell's counterpart in the baseline.
#[derive(Debug, Clone, Copy)]
pub struct Counterpart {
    /// The counterpart's index in the baseline.
    pub place: usize,
    /// How many toolchains differed only in versions, if the baseline did not have the same toolchain.
    pub candidates: usize,
}

/// Finds each cell's counterpart: the same case and variant on the same toolchain, or else on one that differs only
/// in versions. Among several that ran, the nearest older version wins, or else the nearest newer.
pub fn counterparts(cells: &[Cell], baseline: &[Cell]) -> Vec<Option<Counterpart>> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    let (mut same, mut experiments) = (BTreeMap::new(), BTreeMap::new());
    for (place, cell) in baseline.iter().enumerate() {
        let CaseResult { case, variant, toolchain, .. } = cell.worst;
        let (family, versions) = order(toolchain);
        same.insert((case, variant, toolchain), place);
        experiments.extend(cell.worst.experiment.as_ref().map(|experiment| (experiment, place)));
        families.entry((case, variant, family)).or_default().push((versions, place));
    }
    let counterpart = |cell: &Cell| {
        let CaseResult { case, variant, toolchain, .. } = cell.worst;
        // Experiments of one name are numbered in the order of their runs, which may have changed.
        let named = same.get(&(case, variant, toolchain));
        let is_it = |place: &&usize| baseline[**place].worst.experiment == cell.worst.experiment;
        let very_same = cell.worst.experiment.as_ref().and_then(|experiment| experiments.get(experiment));
        if let Some(&place) = named.filter(is_it).or(very_same).or(named) {
            let is_alike = very_same.is_some()
                || !is_numbered(variant)
                || asked(baseline[place].worst) == asked(cell.worst);
            return is_alike.then_some(Counterpart { place, candidates: 0 });
        }
        let (family, own) = order(toolchain);
        let family = families.get(&(case, variant, family))?;
        let some_ran = family.iter().any(|(_, place)| baseline[*place].ran());
        let candidates = family.iter().filter(|(_, place)| baseline[*place].ran() == some_ran);
        let place = *predecessor(&own, candidates.clone().map(|(versions, place)| (versions, place)))?;
        Some(Counterpart { place, candidates: candidates.count() })
    };
    cells.iter().map(counterpart).collect()
}

/// Picks the candidate with the nearest version up to `own`, or else the nearest newer one.
pub fn predecessor<'a, T: Ord>(
    own: &Vec<Version>,
    candidates: impl Iterator<Item = (&'a Vec<Version>, T)> + Clone,
) -> Option<T> {
    let older = candidates.clone().filter(|(versions, _)| *versions <= own).max();
    older.or_else(|| candidates.min()).map(|(_, candidate)| candidate)
}

/// Whether `variant` ends in a number such as `#2`, which gives only the order of experiments with one name.
fn is_numbered(variant: &str) -> bool {
    variant.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

/// Identifies what a result was asked to run, ignoring the output folder.
fn asked(result: &CaseResult) -> (Vec<&String>, Vec<&str>) {
    let words = Vec::from_iter(result.rerun.iter().flat_map(|line| line.split(' ')));
    let is_folder =
        |place: usize| words[place].starts_with("--out") || words[..place].last() == Some(&"--out");
    let kept = (0..words.len()).filter(|place| !is_folder(*place)).map(|place| words[place]).collect();
    (result.faults.iter().map(|fault| &fault.spec).collect(), kept)
}

/// A package or image whose version differs between two results.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|version| version.as_deref().unwrap_or("none"));
        write!(f, "{} {from} → {to}", self.name)
    }
}

/// Lists the packages and the image that differ. A skip lists no packages, so the toolchains' names are used then.
pub fn differences(before: &CaseResult, now: &CaseResult) -> Vec<Difference> {
    let mut parts = Vec::new();
    if !before.packages.is_empty() && !now.packages.is_empty() {
        for name in BTreeSet::from_iter(before.packages.iter().chain(&now.packages).map(|it| &it.name)) {
            let both = [before, now].map(|result| result.packages.iter().find(|it| it.name == *name));
            let rebuilt = matches!(both, [Some(from), Some(to)] if from.version == to.version);
            let text = |it: &rankle_toolchain::Package| match it.build.as_ref().filter(|_| rebuilt) {
                Some(build) => format!("{} ({build})", it.version),
                None => it.version.to_string(),
            };
            parts.push((name.as_str(), both.map(|package| package.map(text))));
        }
    }
    if let (Some(from), Some(to)) = (&before.container, &now.container) {
        const SHORT_DIGEST: usize = "sha256:".len() + 12;
        parts.push(("image", [from, to].map(|it| Some(it.digest.chars().take(SHORT_DIGEST).collect()))));
    }
    parts.retain(|(_, [from, to])| from != to);
    if parts.is_empty() && before.toolchain != now.toolchain {
        parts.push(("toolchain", [before, now].map(|result| Some(result.toolchain.clone()))));
    }
    parts.into_iter().map(|(name, [from, to])| Difference { name: name.into(), from, to }).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::order;

    #[rstest]
    #[case("ucx-1.9.0", "ucx-1.20.1", true)]
    #[case("openmpi-5.0.10+ucx-1.20.1", "ucx-1.21.0+openmpi-5.0.10", true)]
    #[case("ucx-1.20.1@qemu", "ucx-1.21.0@qemu", true)]
    #[case("ucx-1.20.1", "ucx-1.21.0@qemu", false)]
    #[case("cann-8.2.RC1", "cann-8.2.0", true)]
    #[case("cray-8.1.25-gnu", "cray-8.1.31-gnu", true)]
    #[case("cray-8.1.25-gnu", "cray-8.1.31-intel", false)]
    #[case("openmpi-5.0.10", "openmpi-5.0.10+ucx-1.20.1", false)]
    #[case("mpich-4.1", "mvapich-4.1", false)]
    #[case("trixie-mpich", "trixie-openmpi", false)]
    fn names_differ_only_in_versions(#[case] older: &str, #[case] newer: &str, #[case] related: bool) {
        assert_eq!(order(older).0 == order(newer).0, related);
        assert!(order(older) < order(newer));
    }
}
