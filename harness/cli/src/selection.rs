//! Choosing cases from the catalogue.

use rankle::Case;
use rankle_protocol::names::UnknownName;

#[derive(clap::Args)]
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
}

impl Selection {
    /// The cases that match. Slow ones are among them only if a filter has their whole name, or `with_slow`.
    pub fn cases(&self, with_slow: bool) -> anyhow::Result<Vec<Case>> {
        let mut cases = rankle_suites::catalogue();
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
