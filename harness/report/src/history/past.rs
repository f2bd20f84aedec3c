//! When a case's present state began, and which versions changed then.

use rankle::CaseResult;
use rankle_toolchain::Version;
use rankle_toolchain::packaged::PackageList;
use rankle_toolchain::stack::PackageSpec;

use super::{History, Series};
use crate::counted;
use crate::pairing::{Difference, differences};

/// The facts about a case's past that every output format shows.
#[derive(Debug)]
pub struct Past<'a> {
    /// The first night of its present state.
    pub since: &'a str,
    /// How many nights the present state has lasted, both ends included.
    pub age: usize,
    pub last_good: Option<&'a str>,
    /// What differs between the last good night and the first of this state.
    pub versions: Vec<Difference>,
    /// For a case that fails, a command that finds the release at which it began.
    pub bisect: Option<String>,
}

impl<'a> Past<'a> {
    pub fn of(series: &Series, history: &'a History) -> Self {
        let (since, good) = (series.since(), series.last_good());
        let ends = good.filter(|good| good.night < since.night).map(|good| (good.any(), since.any()));
        let name = |night: usize| history.nights[night].as_str();
        Self {
            since: name(since.night),
            age: history.nights.len() - since.night,
            last_good: good.map(|good| name(good.night)),
            versions: ends.map_or(Vec::new(), |(good, bad)| differences(good, bad)),
            bisect: ends.filter(|_| series.is_red()).and_then(|(good, bad)| bisect(good, bad)),
        }
    }

    pub fn since_text(&self) -> String {
        format!("{} ({})", self.since, counted(self.age, "night", "nights"))
    }

    /// The last good night and what changed after it, unless the case has been good all along.
    pub fn last_good_text(&self) -> Option<String> {
        let night = self.last_good.filter(|night| *night < self.since)?;
        let versions = Vec::from_iter(self.versions.iter().map(ToString::to_string)).join(", ");
        Some(format!("{night}, then {}", if versions.is_empty() { "no version changed" } else { &versions }))
    }

    /// Returns the available facts as pairs of a label and a text.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let rows = [
            ("since", Some(self.since_text())),
            ("last good", self.last_good_text()),
            ("bisect", self.bisect.clone()),
        ];
        rows.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
    }
}

/// Builds a `rankle bisect` command, if a package changed whose releases rankle can install.
fn bisect(good: &CaseResult, bad: &CaseResult) -> Option<String> {
    let list = |result: &CaseResult| result.toolchain.parse::<PackageList>().ok();
    let packages = |result: &CaseResult| -> Vec<(String, Version)> {
        let named =
            list(result).into_iter().flat_map(|list| list.0).map(|(stack, it)| (stack.name.clone(), it));
        named.chain(result.packages.iter().map(|it| (it.name.clone(), it.version.clone()))).collect()
    };
    let earlier = packages(good);
    let changed = packages(bad).into_iter().filter_map(|(name, to)| {
        let (_, from) = earlier.iter().find(|(other, _)| *other == name)?;
        (*from != to && PackageSpec::named(&name).is_ok()).then(|| (name, [from.clone(), to]))
    });
    // If several packages changed, prefer the one that the case's suite is named after.
    let (name, mut ends) = changed.min_by_key(|(name, _)| !bad.case.starts_with(&format!("{name}::")))?;
    ends.sort();
    let ([from, to], label) = (ends.map(|version| version.to_string()), bad.label());
    let mut words = vec!["rankle", "bisect", &label, "--package", &name, "--from", &from, "--to", &to];
    words.extend(list(bad).iter().flat_map(|_| ["--toolchain", bad.toolchain.as_str()]));
    shlex::try_join(words).ok()
}
