//! The `rocm::` and `cray::` cases, as far as they can be tested with no GPU and no image.

mod expectations;

use std::path::Path;
use std::process::Command;

use rankle::prelude::*;
use rankle::{CaseResult, Config, Record};
use rankle_protocol::event::Event;

fn case(label: &str) -> Case {
    rankle_suites::catalogue().into_iter().find(|case| case.label() == label).expect(label)
}

/// Runs the workload of `export_then_free` on a virtual device, with the libraries in `prefix` as its toolchain.
fn on_virtual_device(mut case: Case, prefix: &Path) -> CaseResult {
    (case.name, case.device) = ("binding_of::export_then_free".into(), Some(Device::rocm()));
    let (mut config, mut site) = (Config::load().unwrap(), rankle_toolchain::SiteToolchain::default());
    site.prefix = Some(prefix.into());
    site.versions.insert("nothing".into(), "1".parse().unwrap());
    config.sites.insert("bare".into(), site);
    (config.out, config.evidence) = (Some(prefix.join("out")), Some("virtual".into()));
    Runner::new(config).unwrap().run(&case, "bare").unwrap()
}

/// This tests the workload alone: the virtual device has no dma-buf mode.
#[test]
fn only_the_case_of_export_then_free_exports() {
    let folder = tempfile::tempdir().unwrap();
    let result = on_virtual_device(case("rocm::export_then_free/dma_buf"), folder.path());
    assert_eq!(result.outcome, Some(Outcome::Clean), "{result}");
    let records = [result.record, result.control.record].map(|folder| Record::load(folder.unwrap()).unwrap());
    assert_eq!(records.map(|record| record.device.unwrap().at_end.counters.ipc_exports), [8, 0]);
}

#[test]
fn the_gtl_is_preloaded_into_a_case_and_its_control_or_else_named() {
    let (mut with_gtl, folder) = (case("rocm::export_then_free/legacy"), tempfile::tempdir().unwrap());
    with_gtl.preload = case("cray::growing_buffers").preload;
    assert_eq!(on_virtual_device(with_gtl.clone(), folder.path()).reason, "bare has no libmpi_gtl_hsa.so");

    let library = folder.path().canonicalize().unwrap().join("libmpi_gtl_hsa.so.0");
    let mut compiler = Command::new("cc");
    assert!(compiler.args(["-shared", "-xc", "/dev/null", "-o"]).arg(&library).status().unwrap().success());
    let result = on_virtual_device(with_gtl, folder.path());
    for record in [result.record, result.control.record].map(|folder| Record::load(folder.unwrap()).unwrap())
    {
        let loads = |event: &Event| matches!(event, Event::Libraries { paths } if paths.contains(&library));
        assert!(record.ranks[0].events.iter().any(loads));
    }
}
