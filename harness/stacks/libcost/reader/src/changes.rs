//! Compares the groups of two builds. A group that was renamed is one change, not two large ones.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::Family;

/// How many of the largest groups on each side are compared by size and spelling.
const MAX_CANDIDATES: usize = 300;
/// Longer names are whole instances, which are all spelt much alike.
const MAX_SPELLING_BYTES: usize = 128;

#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub name: String,
    pub text_bytes: u64,
    pub baseline_text_bytes: u64,
    /// The name in the baseline, if that was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
}

impl Change {
    pub fn size(&self) -> u64 {
        self.text_bytes.abs_diff(self.baseline_text_bytes)
    }
}

/// Lists the changes between two builds. Unless `before` is complete, a group that it lacks may not be new, and is
/// left out.
pub(crate) fn between(before: &[Family], is_complete: bool, after: &[Family]) -> Vec<Change> {
    let mut pairs = Pairs { gone: before.iter().collect(), new: after.iter().collect(), paired: Vec::new() };
    pairs.gone.sort_by_key(|group| Reverse(group.text_bytes));
    pairs.new.sort_by_key(|group| Reverse(group.text_bytes));
    // From the surest evidence to the weakest.
    pairs.pair_by(|group| &group.name);
    pairs.pair_by(|group| without_scopes(&group.name));
    pairs.pair_by(|group| (group.functions, group.text_bytes));
    pairs.pair_by(|group| without_scopes(group.name.split('<').next().unwrap_or_default()));
    pairs.pair_respelt();
    pairs.pair_by_size();
    let change = |group: &Family, baseline_text_bytes, text_bytes| Change {
        name: group.name.clone(),
        text_bytes,
        baseline_text_bytes,
        renamed_from: None,
    };
    let mut changes = Vec::from_iter(pairs.paired.into_iter().map(|(old, new)| Change {
        renamed_from: (old.name != new.name).then(|| old.name.clone()),
        ..change(new, old.text_bytes, new.text_bytes)
    }));
    changes.extend(pairs.gone.into_iter().map(|old| change(old, old.text_bytes, 0)));
    if is_complete {
        changes.extend(pairs.new.into_iter().map(|new| change(new, 0, new.text_bytes)));
    }
    changes.retain(|change| change.size() > 0);
    changes.sort_by(|a, b| (Reverse(a.size()), &a.name).cmp(&(Reverse(b.size()), &b.name)));
    changes
}

struct Pairs<'a> {
    gone: Vec<&'a Family>,
    new: Vec<&'a Family>,
    paired: Vec<(&'a Family, &'a Family)>,
}

impl<'a> Pairs<'a> {
    /// Pairs the groups that are alone with their key on both sides.
    fn pair_by<Key: Eq + Hash>(&mut self, key: impl Fn(&'a Family) -> Key) {
        let mut by_key = HashMap::<_, [Vec<&Family>; 2]>::new();
        for (side, groups) in [&self.gone, &self.new].into_iter().enumerate() {
            for group in groups {
                by_key.entry(key(group)).or_default()[side].push(group);
            }
        }
        let alone = by_key.into_values().filter(|[gone, new]| gone.len() == 1 && new.len() == 1);
        self.take(alone.map(|[gone, new]| (gone[0], new[0])).collect());
    }

    /// Pairs the largest groups whose names are spelt alike and whose sizes are close, most alike first.
    fn pair_respelt(&mut self) {
        let spelt = |groups: &[&'a Family]| {
            let largest = groups.iter().take(MAX_CANDIDATES).map(|&group| (group, spelling(&group.name)));
            Vec::from_iter(largest.filter(|(_, spelling)| spelling.len() <= MAX_SPELLING_BYTES))
        };
        let (gone, new) = (spelt(&self.gone), spelt(&self.new));
        let mut candidates = Vec::new();
        for (old, old_spelling) in &gone {
            for (new, new_spelling) in new.iter().filter(|(new, _)| size_difference(old, new) <= 0.25) {
                candidates.push((strsim::sorensen_dice(old_spelling, new_spelling), *old, *new));
            }
        }
        candidates.retain(|&(likeness, ..)| likeness >= 0.6);
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut used, mut pairs) = (HashSet::new(), Vec::new());
        for (_, old, new) in candidates {
            if !used.contains(&old.name) && !used.contains(&new.name) {
                used.extend([&old.name, &new.name]);
                pairs.push((old, new));
            }
        }
        self.take(pairs);
    }

    /// Pairs groups of one namespace with as many functions and nearly the same size. Sizes agree by
    /// chance too, so a group with two such partners stays alone.
    fn pair_by_size(&mut self) {
        let mut candidates = Vec::new();
        for &old in self.gone.iter().take(MAX_CANDIDATES) {
            let allowed = if old.functions == 1 { 0.02 } else { 0.1 };
            let partners = self.new.iter().take(MAX_CANDIDATES).filter(|new| {
                old.functions == new.functions
                    && size_difference(old, new) <= allowed
                    && scope(&old.name) == scope(&new.name)
            });
            candidates.extend(partners.map(|&new| (old, new)));
        }
        let mut partners = HashMap::<&str, usize>::new();
        for group in candidates.iter().flat_map(|&(old, new)| [old, new]) {
            *partners.entry(&group.name).or_default() += 1;
        }
        candidates.retain(|(old, new)| partners[&*old.name] == 1 && partners[&*new.name] == 1);
        self.take(candidates);
    }

    fn take(&mut self, pairs: Vec<(&'a Family, &'a Family)>) {
        let (gone, new): (HashSet<_>, HashSet<_>) =
            pairs.iter().map(|(old, new)| (&old.name, &new.name)).unzip();
        self.gone.retain(|group| !gone.contains(&group.name));
        self.new.retain(|group| !new.contains(&group.name));
        self.paired.extend(pairs);
    }
}

/// Returns the scope of `name`: `cub::detail` for `cub::detail::sum<std::pair>`.
fn scope(name: &str) -> &str {
    let plain = name.split(['<', '(']).next().unwrap_or(name).trim_end_matches("::lambda");
    plain.rsplit_once("::").map_or("", |(scope, _)| scope)
}

/// Normalizes a name, so that `decodePage<...>` and `io::decode_page` become equal.
fn spelling(name: &str) -> String {
    without_scopes(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// The difference in size, as a share of the larger.
fn size_difference(old: &Family, new: &Family) -> f64 {
    old.text_bytes.abs_diff(new.text_bytes) as f64 / old.text_bytes.max(new.text_bytes).max(1) as f64
}

/// `sum<pair>` for `cub::detail::sum<std::pair>`. A lambda keeps the name of its function.
fn without_scopes(name: &str) -> String {
    static SCOPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\w+::").expect("the pattern is valid"));
    SCOPE
        .replace_all(&name.replace("::lambda", ".lambda").replace("::operator", ".operator"), "")
        .into_owned()
}
