//! Choosing cases from the catalogue and from the user's files.

use std::path::PathBuf;

use anyhow::bail;
use rankle::{Case, Config};
use rankle_protocol::names::UnknownName;
use rankle_suites::{all_cases, with_toolchain};

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Part of a case's name, or of name/variant [default: every case]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Take each filter as a whole name, or name/variant
    #[arg(long)]
    exact: bool,
    /// Use this toolchain in place of each case's own
    #[arg(long = "toolchain", value_name = "T")]
    pub toolchains: Vec<String>,
    /// A case file, or a folder of them, to add to the catalogue [default: the nearest rankle-cases]
    #[arg(long = "cases", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl Selection {
    /// The options that finding a case again takes, as they are typed.
    pub fn words(&self) -> Vec<String> {
        self.folders.iter().map(|folder| format!("--cases={}", folder.display())).collect()
    }

    /// The cases that match. Slow ones are among them only if a filter has their whole name, or `with_slow`.
    pub fn cases(&self, with_slow: bool) -> anyhow::Result<Vec<Case>> {
        let mut config = Config::load()?;
        if !self.folders.is_empty() {
            config.cases = self.folders.clone();
        }
        let mut cases = all_cases(&config)?;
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
        cases.retain(|case| {
            let chosen = |(filter, slow): &(&String, bool)| {
                names(filter, case) || matches(filter, case) && (*slow || !case.slow)
            };
            if wanted.is_empty() { with_slow || !case.slow } else { wanted.iter().any(chosen) }
        });
        Ok(cases)
    }
}

/// The case in the file `name`, or the one that is called that.
pub fn one_case(name: &str, config: &Config) -> anyhow::Result<Case> {
    if name.ends_with(".toml") {
        return Ok(with_toolchain(Case::load(name)?, config));
    }
    let selection = Selection { filters: vec![name.to_owned()], ..Selection::default() };
    let mut cases = selection.cases(true)?;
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
