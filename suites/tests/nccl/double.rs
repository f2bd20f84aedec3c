//! Running a case on libraries that the test compiles.

use std::path::Path;
use std::process::Command;

use rankle::{Case, CaseResult, Config, Device, DeviceKind, Record, Runner};
use rankle_toolchain::SiteToolchain;

/// A source in `doubles`, the library that it becomes, and what it is compiled with.
pub type Double<'a> = (&'a str, &'a str, &'a [&'a str]);

pub struct Run {
    pub result: CaseResult,
    pub record: Record,
    _folder: tempfile::TempDir,
}

/// The case gets a virtual device or none, and a name that no catalogue result has.
pub fn run(mut case: Case, doubles: &[Double]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let (prefix, sources) = (folder.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/nccl/doubles"));
    std::fs::create_dir(prefix.join("lib")).unwrap();
    for (source, library, flags) in doubles {
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-Wall", "-Wl,-z,lazy"]).args(*flags).arg(sources.join(source));
        assert!(compiler.arg("-o").arg(prefix.join("lib").join(library)).status().unwrap().success());
    }
    let mut site = SiteToolchain::default();
    site.prefix = Some(prefix.to_owned());
    site.versions.insert("double".into(), "1".parse().unwrap());
    let mut config = Config::load().unwrap();
    config.sites.insert("double".into(), site);
    (config.out, config.evidence) = (Some(prefix.join("out")), Some("virtual".into()));

    case.name = format!("double_of_{}", case.name);
    case.device = case.device.filter(|device| device.kind == DeviceKind::Cuda).map(|_| Device::cuda());
    let result = Runner::new(config).unwrap().run(&case, "double").unwrap();
    let record = Record::load(result.record.as_ref().unwrap_or_else(|| panic!("{result}"))).unwrap();
    Run { result, record, _folder: folder }
}
