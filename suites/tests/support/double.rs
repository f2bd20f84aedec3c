//! Running a case on a virtual device, with libraries that the test compiles.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rankle::{Case, CaseResult, Config, Evidence, Outcome, Record, Runner};
use rankle_toolchain::SiteToolchain;
use tempfile::TempDir;

/// A site's toolchain called `double`, in a folder of its own.
pub struct Site {
    pub description: SiteToolchain,
    folder: TempDir,
}

pub struct Run {
    pub result: CaseResult,
    pub record: Record,
    _site: Site,
}

impl Site {
    /// One with no libraries yet, which claims to have this package.
    pub fn new(package: &str, version: &str) -> Self {
        let (folder, mut description) = (tempfile::tempdir().unwrap(), SiteToolchain::default());
        fs::create_dir(folder.path().join("lib")).unwrap();
        description.prefix = Some(folder.path().to_owned());
        description.versions.insert(package.into(), version.parse().unwrap());
        Self { description, folder }
    }

    /// Where its library with this name goes.
    pub fn library(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("lib").join(name)
    }

    /// Compiles `source`, a path from `suites/tests`, into its library `name`.
    pub fn compile(&self, source: &str, name: &str, flags: &[&str]) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(source);
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-Wall", "-Wl,-z,lazy"]).args(flags).arg(source);
        assert!(compiler.arg("-o").arg(self.library(name)).status().unwrap().success());
    }

    /// The result has a name that none of the catalogue has.
    pub fn result_of(&self, mut case: Case) -> CaseResult {
        let mut config = Config::load().unwrap();
        config.sites.insert("double".into(), self.description.clone());
        (config.out, config.evidence) = (Some(self.folder.path().join("out")), Some("virtual".into()));
        case.name = format!("double_of_{}", case.name);
        let result = Runner::new(config).unwrap().run(&case, "double").unwrap();
        assert_ne!(result.evidence, Evidence::Hardware);
        result
    }

    /// For a case that may not be skipped.
    pub fn run(self, case: Case) -> Run {
        let result = self.result_of(case);
        let record = Record::load(result.record.as_ref().unwrap_or_else(|| panic!("{result}"))).unwrap();
        Run { result, record, _site: self }
    }
}

impl Run {
    pub fn output(&self, rank: usize) -> String {
        self.record.ranks[rank].logs.iter().map(|log| log.text.as_str()).collect()
    }

    /// It has this outcome, and each of `wanted` is in a finding or a log.
    #[track_caller]
    pub fn assert(&self, outcome: Outcome, wanted: &[&str]) {
        let findings = self.result.findings.iter().map(|finding| finding.text.clone());
        let all = Vec::from_iter(findings.chain((0..self.record.ranks.len()).map(|rank| self.output(rank))));
        let all = all.join("\n");
        assert_eq!(self.result.outcome, Some(outcome), "{}\n{all}", self.result);
        wanted.iter().for_each(|text| assert!(all.contains(text), "no {text:?} in:\n{all}"));
    }
}
