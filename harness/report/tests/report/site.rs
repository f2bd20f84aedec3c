//! A site that runs made-up nights, and accepts what they show.

use std::path::{Path, PathBuf};

use rankle::expectations::Expectations;
use rankle_report::acceptance::{Request, propose};
use rankle_report::history::{self, History, Plan};
use rankle_report::{Report, Runs};
use serde_json::Value;

use crate::synthetic::{result, store};

pub struct Site {
    pub folder: tempfile::TempDir,
    pub expectations: Expectations,
    /// Toolchains that are in the matrix even if a night does not choose them.
    pub matrix: Vec<String>,
    nights: Vec<PathBuf>,
}

/// The JSON of a night's report.
#[derive(Debug)]
pub struct Told {
    pub changes: Vec<Value>,
    pub summary: Value,
}

impl Told {
    pub fn passes(&self) -> bool {
        self.summary["passed"] == true
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.changes.iter().map(|change| change["change"].as_str().unwrap()).collect()
    }
}

pub fn json_lines(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Vec<Value> {
    let mut out = Vec::new();
    write(&mut out).unwrap();
    serde_json::Deserializer::from_slice(&out).into_iter().map(Result::unwrap).collect()
}

impl Site {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut site =
            Self { folder, expectations: Expectations::default(), matrix: Vec::new(), nights: Vec::new() };
        site.write("");
        site
    }

    /// Replaces the entries of its file.
    pub fn write(&mut self, entries: &str) {
        self.expectations =
            Expectations::parse(format!("format = 1\n{entries}"), Path::new("site.toml")).unwrap();
    }

    /// Runs a night, which is called by its number from 1. `5*` before a result repeats it, and a result with the
    /// verdict `absent` is planned but lost.
    pub fn night(&mut self, results: &[impl AsRef<str>]) -> Told {
        let folder = self.folder.path().join(format!("{:03}", self.nights.len() + 1));
        let mut plan = Plan {
            format: Plan::FORMAT,
            matrix: self.matrix.clone(),
            is_partial: !self.matrix.is_empty(),
            ..Plan::default()
        };
        let repeated = results.iter().flat_map(|words| {
            let (count, words) = words.as_ref().split_once('*').unwrap_or(("1", words.as_ref()));
            std::iter::repeat_n(result(words), count.parse().unwrap())
        });
        for (repeat, mut result) in repeated.enumerate() {
            let [case, toolchain] = ["case", "toolchain"].map(|key| result[key].as_str().unwrap().to_owned());
            result["repeat"] = repeat.into();
            store(&folder.join(&toolchain), Some(&result).filter(|it| it["verdict"] != "absent"));
            plan.matrix.push(toolchain.clone());
            plan.cases.entry(toolchain).or_default().push((case, "default".into()));
        }
        let save = |plan: &Plan| {
            std::fs::write(folder.join(Plan::FILE), serde_json::to_string(plan).unwrap()).unwrap()
        };
        save(&plan);
        self.nights.push(folder.clone());
        save(&Plan { failed: self.with_report(|report| report.failures()), ..plan });
        self.report()
    }

    /// For each state of `mpi::a` on one toolchain, a night: `X` if that is red, and `.` if not. `+` joins repeats.
    pub fn colours(&mut self, states: &[&str]) -> String {
        let night = |state: &&str| {
            let results = state.split(" + ").map(|state| match state.split_once('*') {
                Some((count, state)) => format!("{count}*mpi::a site {state}"),
                None => format!("mpi::a site {state}"),
            });
            let results = Vec::from_iter(results.chain(["mpi::steady site pass clean".into()]));
            if self.night(&results).passes() { '.' } else { 'X' }
        };
        states.iter().map(night).collect()
    }

    pub fn with_report<T>(&self, read: impl FnOnce(&Report) -> T) -> T {
        let night = self.nights.last().unwrap();
        let runs = Runs::load(&[night]).unwrap().under(&self.expectations);
        read(&Report::of_night(&runs, &History::up_to(night, &runs).unwrap(), None))
    }

    /// Of the last night, under the expectations as they are now.
    pub fn report(&self) -> Told {
        self.with_report(|report| {
            let junit = rankle_report::junit::render(report).unwrap();
            assert_eq!(junit.contains("<failure") || junit.contains("<error"), !report.passes(), "{junit}");
            let mut changes = json_lines(|out| rankle_report::json::write(report, out));
            Told { summary: changes.pop().unwrap(), changes }
        })
    }

    /// Accepts all that fails the last night, and returns the refusals.
    pub fn accept(&mut self, is_flaky: bool) -> Vec<String> {
        let request = Request { is_chosen: &|_| true, reason: "as made up", is_flaky, names_cases: false };
        let proposal = self.with_report(|report| propose(report, &request));
        self.expectations = self.expectations.with(&proposal.entries, Path::new("site.toml")).unwrap();
        proposal.refusals
    }

    pub fn history(&self) -> History {
        History::of(&history::nights_in(self.folder.path()).unwrap(), &self.expectations)
    }

    /// What `history --json` says of `mpi::a`.
    pub fn state(&self) -> Value {
        let mut lines = json_lines(|out| history::json::write(&self.history(), out));
        lines.retain(|line| line["case"] == "mpi::a");
        assert_eq!(lines.len(), 1, "{lines:?}");
        lines.remove(0)
    }
}
