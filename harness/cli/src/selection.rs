//! Choosing cases from the catalogue and from the user's files, or results by their cases.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use rankle::{Bug, Case, CaseResult, Config};
use rankle_protocol::names::UnknownName;
use rankle_suites::all_cases;

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Part of a case's name, or of name/variant [default: every case]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Take each filter as a whole name, or name/variant
    #[arg(long)]
    exact: bool,
    /// Only the cases that reproduce a bug report, each on its broken and its fixed release
    #[arg(long)]
    bugs: bool,
    /// Use this toolchain in place of each case's own
    #[arg(long = "toolchain", value_name = "T")]
    pub toolchains: Vec<String>,
    /// A case file or a bug file, or a folder of them, to add to the catalogue [default: the nearest rankle-cases]
    #[arg(long = "cases", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl Selection {
    /// Returns the command-line options that are needed to find the same cases again.
    pub fn words(&self) -> Vec<String> {
        self.folders.iter().map(|folder| format!("--cases={}", folder.display())).collect()
    }

    /// Selects the cases that have any of `filters` in their name.
    pub fn of(filters: &[String]) -> Self {
        Self { filters: filters.to_vec(), ..Self::default() }
    }

    /// Returns the catalogue together with the user's own cases.
    pub fn catalogue(&self, config: &Config) -> anyhow::Result<Vec<Case>> {
        let mut config = config.clone();
        if !self.folders.is_empty() {
            config.cases = self.folders.clone();
        }
        Ok(all_cases(&config)?)
    }

    pub fn cases(&self, config: &Config, with_slow: bool) -> anyhow::Result<Vec<Case>> {
        self.choose(&self.catalogue(config)?, with_slow)
    }

    /// Those of `catalogue` that are to run, each with the toolchains that it is to run on.
    pub fn choose(&self, catalogue: &[Case], with_slow: bool) -> anyhow::Result<Vec<Case>> {
        let chosen = self.among(catalogue, with_slow || self.bugs)?.into_iter().cloned();
        if !self.bugs {
            return Ok(chosen.collect());
        }
        let bugs = Vec::from_iter(chosen.filter_map(on_broken_and_fixed));
        ensure!(!bugs.is_empty(), "none of these cases reproduces a bug report; leave out --bugs");
        Ok(bugs)
    }

    /// Returns the `cases` that match. A slow case is included only if a filter has its whole name, or `with_slow` is
    /// set.
    pub fn among<'a>(&self, cases: &'a [Case], with_slow: bool) -> anyhow::Result<Vec<&'a Case>> {
        let names = |filter: &str, case: &Case| {
            [case.name.clone(), case.label(), format!("{}/{}", case.name, case.variant)]
                .iter()
                .any(|name| name == filter)
        };
        let matches =
            |filter: &str, case: &Case| names(filter, case) || !self.exact && case.label().contains(filter);
        if let Some(filter) =
            self.filters.iter().find(|filter| !cases.iter().any(|case| matches(filter, case)))
        {
            let short = |case: &Case| case.name.rsplit("::").next().map(String::from);
            let names = cases.iter().flat_map(|case| [case.name.clone(), case.label()]);
            let names: Vec<_> = names.chain(cases.iter().filter(|_| !self.exact).filter_map(short)).collect();
            return Err(UnknownName::new("case", filter, names.iter().map(String::as_str)).into());
        }
        let only_slow = |filter: &str| cases.iter().all(|case| case.slow || !matches(filter, case));
        let wanted: Vec<_> =
            self.filters.iter().map(|filter| (filter, with_slow || only_slow(filter))).collect();
        let cases = cases.iter().filter(|case| {
            let chosen = |(filter, slow): &(&String, bool)| {
                names(filter, case) || matches(filter, case) && (*slow || !case.slow)
            };
            if wanted.is_empty() { with_slow || !case.slow } else { wanted.iter().any(chosen) }
        });
        Ok(cases.collect())
    }
}

/// `case` on the releases that its bug names, if it has a bug.
fn on_broken_and_fixed(mut case: Case) -> Option<Case> {
    let releases = case.bug.as_ref()?.toolchains();
    if case.toolchains.iter().any(|name| releases.contains(name)) {
        case.toolchains.retain(|name| releases.contains(name));
    }
    Some(case)
}

/// Chooses among stored results.
#[derive(clap::Args)]
pub struct ResultSelection {
    /// Part of a case's name, or of name/variant [default: every case]
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Only on this toolchain; may be repeated
    #[arg(long = "toolchain", value_name = "T")]
    toolchains: Vec<String>,
}

impl ResultSelection {
    pub fn includes(&self, result: &CaseResult) -> bool {
        (self.filters.is_empty() || self.filters.iter().any(|filter| has_in_name(result, filter)))
            && (self.toolchains.is_empty() || self.toolchains.contains(&result.toolchain))
    }

    /// Fails if a filter or a toolchain fits none of `results`.
    pub fn check(&self, results: &[&CaseResult]) -> anyhow::Result<()> {
        if let Some(filter) =
            self.filters.iter().find(|it| !results.iter().any(|result| has_in_name(result, it)))
        {
            return Err(UnknownName::new("case", filter, results.iter().map(|it| it.case.as_str())).into());
        }
        let toolchains = || results.iter().map(|result| result.toolchain.as_str());
        match self.toolchains.iter().find(|name| !toolchains().any(|it| it == *name)) {
            Some(name) => Err(UnknownName::new("toolchain", name, toolchains()).into()),
            None => Ok(()),
        }
    }
}

fn has_in_name(result: &CaseResult, filter: &str) -> bool {
    result.label().contains(filter) || format!("{}/{}", result.case, result.variant) == filter
}

/// Loads the case file `name`, or else finds the one case with that name.
pub fn one_case(name: &str, config: &Config) -> anyhow::Result<Case> {
    if name.ends_with(".toml") || Bug::may_be_in(name.as_ref()) && Path::new(name).is_file() {
        return Ok(Case::load_with(name, &config.stacks)?.with_default_toolchain(config));
    }
    let mut cases = Selection::of(&[name.to_owned()]).cases(config, true)?;
    if cases.iter().any(|case| case.label() == name) {
        cases.retain(|case| case.label() == name);
    }
    match <[Case; 1]>::try_from(cases) {
        Ok([case]) => Ok(case),
        Err(several) => {
            let labels = Vec::from_iter(several.iter().take(12).map(Case::label)).join(", ");
            bail!("{name:?} matches {} cases; name one, such as {labels}", several.len())
        }
    }
}
