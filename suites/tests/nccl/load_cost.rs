//! The load cost of a library whose cost we know.

use rankle::prelude::*;
use rankle::{Evidence, Record};
use rankle_protocol::event::Event;
use rstest::rstest;

use crate::run;
use crate::support::case;
use crate::support::double::Run;

const MIB: u64 = 1 << 20;
const ALLOCATOR: (&str, &str) = ("LIBCOST_ALLOCATOR", "heavy_malloc,heavy_free");

fn measure(name: &str, variables: &[(&str, &str)], flags: &[&str]) -> Run {
    let case = case(&format!("libcost::{name}/eager")).env("LIBCOST_LIBRARY", "libheavy.so");
    let case = variables.iter().fold(case, |case, (name, value)| case.env(name, value));
    run(case, &[("heavy.c", "libheavy.so", flags)])
}

#[test]
fn both_orders_show_the_hosts_cost() {
    let result = measure("host_memory", &[], &[]).result;
    let figure = |name: &str| result.notes["host_bytes"][name].as_u64().unwrap();
    for cost in
        [figure("loaded_first") - figure("without"), figure("after_loading") - figure("before_loading")]
    {
        assert!((30 * MIB..34 * MIB).contains(&cost), "{result}");
    }
    assert_eq!(result.verdict, Verdict::Pass, "{result}");
}

#[rstest]
#[case("LIBCOST_HOST_BUDGET", "16MiB", Verdict::Fail, "host memory, over the budget of 16 MiB")]
#[case("LIBCOST_RANKS_PER_GPU", "3", Verdict::Fail, "MiB for 3 ranks, over the budget of 64 MiB")]
#[case("LIBCOST_RANKS_PER_GPU", "0", Verdict::Inconclusive, "must be a number from 1")]
#[case("LIBCOST_HOST_BUDGET", "1.5GB", Verdict::Inconclusive, "LIBCOST_HOST_BUDGET is \"1.5GB\"")]
#[case("LIBCOST_BUDGET", "1MiB", Verdict::Inconclusive, "LIBCOST_BUDGET is unknown")]
#[case("LIBCOST_LIBRARY", "", Verdict::Inconclusive, "no library is named")]
#[case("LIBCOST_LIBRARY", "libmissing.so", Verdict::Inconclusive, "cannot load libmissing.so")]
#[case("LIBCOST_LIBRARY", "libc.so.6", Verdict::Inconclusive, "is loaded before the measurement")]
#[case("DOUBLE", "abort", Verdict::Fail, "rank 1 died of SIGABRT")]
fn settings(#[case] name: &str, #[case] value: &str, #[case] verdict: Verdict, #[case] reason: &str) {
    let result = measure("host_memory", &[(name, value)], &[]).result;
    assert!(result.verdict == verdict && result.reason.contains(reason), "{result}");
}

#[rstest]
#[case(&[ALLOCATOR], "a virtual device loads no code")]
#[case(&[], "name its own cudaMalloc and cudaFree in LIBCOST_ALLOCATOR")]
#[case(&[("LIBCOST_ALLOCATOR", "heavy_malloc")], "two functions")]
fn there_is_no_device_figure(#[case] variables: &[(&str, &str)], #[case] reason: &str) {
    let result = measure("device_memory", variables, &[]).result;
    assert!(result.verdict == Verdict::Inconclusive && result.reason.contains(reason), "{result}");
    assert!(!result.notes.contains_key("device_bytes"), "{result}");
}

/// To reach the checker's arithmetic, which no virtual device's record does.
fn as_if_on_hardware(run: Run) -> Record {
    let mut record = run.record;
    record.evidence = Evidence::Hardware;
    record
}

#[rstest]
#[case::named(&[ALLOCATOR], &[], Verdict::Pass)]
#[case::nccls(&[], &["-Dheavy_malloc=ncclMemAlloc", "-Dheavy_free=ncclMemFree"], Verdict::Pass)]
#[case::at_the_budget(&[ALLOCATOR, ("LIBCOST_RANKS_PER_GPU", "16")], &[], Verdict::Pass)]
#[case::past_it(&[ALLOCATOR, ("LIBCOST_RANKS_PER_GPU", "17")], &[], Verdict::Fail)]
#[case::own_budget(&[ALLOCATOR, ("LIBCOST_DEVICE_BUDGET", "15MiB")], &[], Verdict::Fail)]
fn the_devices_cost(#[case] variables: &[(&str, &str)], #[case] flags: &[&str], #[case] verdict: Verdict) {
    let result = rankle::judge(&as_if_on_hardware(measure("device_memory", variables, flags)), None);
    let figures = &result.notes["device_bytes"];
    assert!(figures["loaded_first"] == figures["after_loading"] && figures["cost"] == 16 * MIB, "{result}");
    assert_eq!(result.verdict, verdict, "{result}");
}

#[test]
fn an_outsiders_memory_is_no_cost() {
    let mut record = as_if_on_hardware(measure("device_memory", &[ALLOCATOR], &[]));
    for event in &mut record.ranks[1].events {
        if let Event::Sample(sample) = event {
            let device = sample.device.as_mut().unwrap();
            (device.foreign, device.processes) = (None, Some(2));
        }
    }
    let result = rankle::judge(&record, None);
    assert!(result.verdict == Verdict::Inconclusive && result.reason.contains("another process"), "{result}");
}
