//! The `rocm::` and `cray::` cases, as far as they can be tested with no GPU and no image.

mod expectations;
#[path = "../support/mod.rs"]
mod support;

use rankle::prelude::*;
use rankle::{CaseResult, Record};
use rankle_protocol::event::Event;
use support::case;
use support::double::Site;

const GTL: &str = "libmpi_gtl_hsa.so.0";

fn on_virtual_device(case: Case, site: &Site) -> CaseResult {
    // A double has no HIP of its own.
    site.result_of(case.device(Device::rocm()))
}

/// This tests the workload alone: the stand-in HIP has no dma-buf mode.
#[test]
fn only_the_case_of_export_then_free_exports() {
    let site = Site::new("nothing", "1");
    let result = on_virtual_device(case("rocm::export_then_free/dma_buf"), &site);
    assert_eq!(result.outcome, Some(Outcome::Clean), "{result}");
    let records = [result.record, result.control.record].map(|folder| Record::load(folder.unwrap()).unwrap());
    assert_eq!(records.map(|record| record.device.unwrap().at_end.counters.ipc_exports), [8, 0]);
}

#[test]
fn the_gtl_is_preloaded_into_a_case_and_its_control_or_else_named() {
    let (mut with_gtl, site) = (case("rocm::export_then_free/legacy"), Site::new("nothing", "1"));
    with_gtl.preload = case("cray::growing_buffers").preload;
    assert_eq!(
        on_virtual_device(with_gtl.clone(), &site).reason,
        "Cray's GTL (libmpi_gtl_hsa.so) was not found in double: install Cray MPICH and load its module"
    );

    site.compile("/dev/null", GTL, &["-xc"]);
    let library = site.library(GTL);
    let result = on_virtual_device(with_gtl, &site);
    for record in [result.record, result.control.record].map(|folder| Record::load(folder.unwrap()).unwrap())
    {
        let loads = |event: &Event| matches!(event, Event::Libraries { paths } if paths.contains(&library));
        assert!(record.ranks[0].events.iter().any(loads));
    }
}
