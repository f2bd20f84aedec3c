//! What the catalogue has on record about one public report.

use std::collections::BTreeMap;

use rankle::{Case, Evidence, Known};
use rankle_toolchain::{VersionRange, named_packages};

type Ranges = BTreeMap<String, VersionRange>;

pub struct Report {
    pub link: String,
    name: &'static str,
    defect: &'static str,
    case: Case,
    /// The packages of each stack on which the case names this report as a source.
    stacks: Vec<Ranges>,
}

impl Report {
    /// `name` is `owner/repository#number`, and `label` is that of the case that shows it.
    pub fn new((name, label, defect): (&'static str, &str, &'static str), catalogue: &[Case]) -> Self {
        let link = format!("https://github.com/{}", name.replace('#', "/issues/"));
        let case = catalogue.iter().find(|case| case.label() == label);
        let case = case.unwrap_or_else(|| panic!("there is no case {label}")).clone();
        let stacks: Vec<_> = case.known.iter().filter(|known| known.source == link).map(ranges).collect();
        assert!(!stacks.is_empty(), "{label} does not name {link} as a source");
        Self { link, name, defect, case, stacks }
    }

    pub fn needs_hardware(&self) -> bool {
        self.case.device.as_ref().is_some_and(|device| device.only == Some(Evidence::Hardware))
    }

    /// The case's own toolchains on which the defect must show. What an image holds is not known until it is built.
    pub fn broken(&self) -> Vec<&str> {
        let has_it = |toolchain: &&str| {
            let packages = named_packages(toolchain).ok();
            let holds = |(name, range): (&String, &VersionRange)| match &packages {
                Some(packages) => packages.iter().any(|it| it.name == *name && range.contains(&it.version)),
                None => range.to_string() == "..",
            };
            self.stacks.iter().any(|stack| stack.iter().all(holds))
        };
        self.toolchains().filter(has_it).collect()
    }

    /// Those with a later release of the same package, which are held to the good behaviour.
    pub fn fixed(&self) -> Vec<&str> {
        let releases = |toolchain: &str| {
            let packages = named_packages(toolchain).unwrap_or_default();
            let concerned = packages
                .into_iter()
                .filter(|it| self.stacks.iter().any(|stack| stack.contains_key(&it.name)));
            concerned.map(|it| (it.name, it.version)).collect::<BTreeMap<_, _>>()
        };
        let broken = self.broken();
        let is_later = |toolchain: &str, old: &str| {
            let (new, old) = (releases(toolchain), releases(old));
            new.keys().eq(old.keys()) && new > old
        };
        self.toolchains().filter(|it| broken.iter().all(|old| is_later(it, old))).collect()
    }

    /// Its row among the defects that are reproduced.
    pub fn reproduced(&self) -> String {
        let (broken, fixed) = (self.broken(), self.fixed());
        assert!(!broken.is_empty(), "{} runs on no release that has {}", self.case.label(), self.name);
        let evidence = if self.case.device.is_some() { Evidence::Virtual } else { Evidence::Cpu };
        let mut command = self.command();
        if evidence == Evidence::Virtual {
            command += " --evidence virtual";
        }
        if broken.len() + fixed.len() < self.case.toolchains.len() {
            command.extend(broken.iter().chain(&fixed).map(|name| format!(" --toolchain {name}")));
        }
        let fixed = if fixed.is_empty() { "none".into() } else { code(&fixed) };
        format!("{} {} | {fixed} | {evidence} | `{command}` |", self.start(), code(&broken))
    }

    /// Its row among those that need hardware.
    pub fn never_run(&self) -> String {
        format!("{} {} | `{}` |", self.start(), self.case.ranks, self.command())
    }

    fn start(&self) -> String {
        let words = |stack: &Ranges| {
            let each = stack.iter().map(|(name, range)| match range.to_string().as_str() {
                ".." => format!("any {name}"),
                range => format!("{name} `{range}`"),
            });
            each.collect::<Vec<_>>().join(" with ")
        };
        // A stack whose every release has it covers the narrower entries, which are about its cures.
        let whole = self.stacks.iter().find(|stack| stack.values().all(|range| range.to_string() == ".."));
        let stacks = whole.map_or(&self.stacks[..], std::slice::from_ref);
        let stacks = stacks.iter().map(words).collect::<Vec<_>>().join(", ");
        format!("| [{}]({}) | {} | {stacks} |", self.name, self.link, self.defect)
    }

    fn command(&self) -> String {
        format!("rankle run --exact {}", self.case.label())
    }

    fn toolchains(&self) -> impl Iterator<Item = &str> {
        self.case.toolchains.iter().map(String::as_str)
    }
}

fn ranges(known: &Known) -> Ranges {
    serde_json::from_value(serde_json::json!(known.when)["packages"].take()).unwrap_or_default()
}

fn code(names: &[&str]) -> String {
    format!("`{}`", names.join("`, `"))
}
