//! One entry: which results it names, and what it accepts of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use rankle_toolchain::VersionRange;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Subject;
use crate::{Bytes, CaseResult, Evidence, Finding, FindingKind, Outcome, Resource, Verdict};

rankle_protocol::named_enum! {
    /// What an entry accepts.
    pub enum Accept as "value of `accept`" {
        /// A defect, which is then `known` and no regression.
        Known = "known",
        /// Only the good behaviour, even if the case lists a known defect, as after a backport.
        Pass = "pass",
        /// The case is not run.
        Skip = "skip",
        /// Anything: the case runs and is shown, but fails nothing.
        Flaky = "flaky",
    }
}

/// An `[[entry]]` of the file. It applies to the results that match all of `cases`, `toolchains`, `versions` and
/// `evidence`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
#[non_exhaustive]
pub struct Entry {
    /// The cases, each as `name/variant` or as a name, which stands for all its variants.
    #[serde(default, deserialize_with = "some_names")]
    pub cases: Vec<NamePattern>,
    /// The names of the toolchains.
    #[serde(default, deserialize_with = "some_names")]
    pub toolchains: Vec<NamePattern>,
    /// The packages that the toolchain must have.
    #[serde(default)]
    pub versions: BTreeMap<String, VersionRange>,
    /// What the case ran on. With `virtual` it also accepts that the case no longer runs on hardware.
    pub evidence: Option<Evidence>,
    /// What the entry accepts.
    pub accept: Accept,
    /// The outcomes with which the known defect shows.
    #[serde(default)]
    pub outcomes: BTreeSet<Outcome>,
    /// A kind of finding that the defect must have, so that a different defect is not accepted too.
    pub finding: Option<FindingKind>,
    /// The signal that such a finding names, such as `SIGSEGV`.
    pub signal: Option<String>,
    /// The call that such a finding names.
    pub call: Option<String>,
    /// How much of each resource the defect leaks per round.
    #[serde(default)]
    pub leaks: BTreeMap<Resource, Amount>,
    /// How often the defect shows, if not always.
    pub rate: Option<Rate>,
    /// Why the entry was accepted.
    pub reason: String,
    /// The line at which the entry starts in its file.
    #[serde(skip)]
    pub line: usize,
}

impl Entry {
    /// An entry that names nothing yet.
    pub fn new(accept: Accept, reason: &str) -> Self {
        let (cases, toolchains, versions, evidence, outcomes, finding, signal, call, leaks, rate) =
            Default::default();
        let reason = reason.to_owned();
        Self {
            cases,
            toolchains,
            versions,
            evidence,
            accept,
            outcomes,
            finding,
            signal,
            call,
            leaks,
            rate,
            reason,
            line: 0,
        }
    }

    /// Whether `result` is of one of the entry's cases, on one of its toolchains.
    pub fn names(&self, result: &CaseResult) -> bool {
        self.has_in_scope(result.into())
    }

    /// Whether the entry names this case.
    pub fn names_case(&self, case: &str, variant: &str) -> bool {
        self.cases.is_empty() || self.cases.iter().any(|pattern| pattern.matches_case(case, variant))
    }

    /// Whether the entry names this toolchain, whatever the versions.
    pub fn names_toolchain(&self, toolchain: &str) -> bool {
        self.toolchains.is_empty() || self.toolchains.iter().any(|pattern| pattern.matches(toolchain))
    }

    pub(super) fn has_in_scope(&self, subject: Subject) -> bool {
        let is_installed = |(name, range): (&String, &VersionRange)| {
            subject.packages.iter().any(|package| package.name == *name && range.contains(&package.version))
        };
        self.names_toolchain(subject.toolchain)
            && self.names_case(subject.case, subject.variant)
            && self.versions.iter().all(is_installed)
            && self.evidence.is_none_or(|evidence| evidence == subject.evidence)
    }

    /// Whether the entry amends `result`, given that it names the result and no entry skips it.
    pub(super) fn applies_to(&self, result: &CaseResult) -> bool {
        match (self.accept, result.verdict) {
            (Accept::Skip, _) | (_, Verdict::Skip) => false,
            (Accept::Flaky, _) => true,
            (_, Verdict::Inconclusive) | (Accept::Pass, Verdict::Fail) => false,
            (Accept::Pass, _) => true,
            // A leak that the case expects can have an accepted size too.
            (Accept::Known, Verdict::Pass) if !self.leaks.is_empty() && self.describes(result) => true,
            (Accept::Known, Verdict::Pass | Verdict::Fixed) => self.rate.is_some(),
            (Accept::Known, Verdict::Known | Verdict::Fail) => self.describes(result),
        }
    }

    fn describes(&self, result: &CaseResult) -> bool {
        let is_like = |finding: &Finding| {
            self.finding.is_none_or(|kind| finding.kind == Some(kind))
                && (self.signal.is_none() || self.signal == finding.signal)
                && (self.call.is_none() || self.call == finding.call)
        };
        result.outcome.is_some_and(|outcome| self.outcomes.contains(&outcome))
            && (self.finding.is_none() && self.signal.is_none() && self.call.is_none()
                || result.findings.iter().any(is_like))
    }

    /// Says what is invalid about the entry as a whole, if anything.
    pub(super) fn problem(&self) -> Option<String> {
        let of_defects = [
            ("outcomes", !self.outcomes.is_empty()),
            ("finding", self.finding.is_some()),
            ("signal", self.signal.is_some()),
            ("call", self.call.is_some()),
            ("leaks", !self.leaks.is_empty()),
            ("rate", self.rate.is_some()),
        ];
        let misplaced = of_defects.iter().find(|(_, is_set)| *is_set && self.accept != Accept::Known);
        if let Some((key, _)) = misplaced {
            Some(format!("only an entry with accept = \"known\" has `{key}`"))
        } else if self.cases.is_empty() && self.toolchains.is_empty() && self.versions.is_empty() {
            Some("the entry must name `cases`, `toolchains` or `versions`".into())
        } else if self.accept == Accept::Known && self.outcomes.is_empty() {
            Some("the entry must say how the defect shows, such as outcomes = [\"crash\"]".into())
        } else {
            self.reason.trim().is_empty().then(|| "the entry's `reason` must say why it is accepted".into())
        }
    }
}

/// Rejects an empty list, so that deleting an entry's last name cannot make it match everything.
fn some_names<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<NamePattern>, D::Error> {
    let names = Some(Vec::deserialize(list)?).filter(|names| !names.is_empty());
    names.ok_or_else(|| {
        serde::de::Error::custom("the list is empty; delete the entry, or leave the key out to name all")
    })
}

/// A name in which `*` stands for any text, and `?` for any character.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct NamePattern {
    pattern: glob::Pattern,
    /// Whether the pattern has no wildcards. That allows a faster match, which matters for a year of results.
    is_plain: bool,
}

impl NamePattern {
    /// Matches `name` and nothing else.
    pub fn exactly(name: &str) -> Self {
        Self::new(&glob::Pattern::escape(name)).expect("an escaped name is a pattern")
    }

    fn new(text: &str) -> Result<Self, glob::PatternError> {
        Ok(Self { pattern: glob::Pattern::new(text)?, is_plain: !text.contains(['*', '?', '[']) })
    }

    fn matches(&self, name: &str) -> bool {
        if self.is_plain { self.pattern.as_str() == name } else { self.pattern.matches(name) }
    }

    /// Whether it matches the case's name, with or without its variant.
    pub fn matches_case(&self, case: &str, variant: &str) -> bool {
        self.matches(case)
            || match self.is_plain {
                true => {
                    self.pattern.as_str().strip_prefix(case).and_then(|it| it.strip_prefix('/'))
                        == Some(variant)
                }
                false => self.matches(&format!("{case}/{variant}")),
            }
    }
}

impl FromStr for NamePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("a name cannot be empty".into()),
            suite if suite.ends_with("::") => {
                Err(format!("names are whole; write \"{suite}*\" for the suite"))
            }
            name => {
                Self::new(name).map_err(|error| format!("{name:?} is not a name or a pattern: {}", error.msg))
            }
        }
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.pattern.as_str())
    }
}

/// A number of bytes or of items, written as a number or as a size such as `"512MiB"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Amount(pub u64);

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_unit = self.0 > 0 && self.0.is_multiple_of(1024);
        if has_unit { Bytes(self.0).serialize(serializer) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "write a whole number, or a size such as \"64KiB\"")]
        enum Written {
            Number(u64),
            Size(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(number) => Ok(Self(number)),
            Written::Size(text) => {
                text.parse().map(|Bytes(size)| Self(size)).map_err(serde::de::Error::custom)
            }
        }
    }
}

/// In how many of its runs a defect showed. It is written `3/20`, and `5%` counts as `5/100`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct Rate {
    /// The runs that showed it.
    pub shown: u32,
    /// All runs.
    pub runs: u32,
}

impl std::ops::Add for Rate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { shown: self.shown.saturating_add(other.shown), runs: self.runs.saturating_add(other.runs) }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/').or_else(|| Some((text.trim().strip_suffix('%')?, "100")));
        let rate = parts.and_then(|(shown, runs)| {
            Some(Self { shown: shown.trim().parse().ok()?, runs: runs.trim().parse().ok()? })
        });
        rate.filter(|rate| rate.runs > 0 && rate.shown <= rate.runs)
            .ok_or_else(|| format!("{text:?} is not a rate; write whole numbers, like \"3/20\" or \"5%\""))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.shown, self.runs)
    }
}
