//! Which defect is on record on either side of each version boundary.

use rankle::judge;
use rankle::prelude::*;
use rstest::rstest;

use crate::support::case;
use crate::support::recorded::uneventful;

const NOTHING: &str = "";
const LEAK: &str = "leak";
const ABORT: &str = "crash or reported";

/// A job in which nothing goes wrong is `fixed` wherever a defect is on record, and its reason names that.
fn on_record(label: &str, packages: &[(&str, &str)], setting: Option<(&str, &str)>) -> String {
    let mut case = case(label).no_control("only the expectation is looked at");
    (case.faults, case.watch, case.device) = Default::default();
    case.env.extend(setting.map(|(name, value)| (name.into(), value.into())));
    let result = judge(&uneventful(&case, packages), None);
    match result.verdict {
        Verdict::Pass => NOTHING.into(),
        Verdict::Fixed => result.reason.split(['(', ')']).nth(1).unwrap().into(),
        _ => panic!("{result}"),
    }
}

/// The releases of the GTL on either side of 8.1.33 and of 9.1, then that of ROCm before 6.4.
const CRAYS: [(&str, &str); 5] = [
    ("8.1.32", "6.4.0"),
    ("8.1.33", "6.4.0"),
    ("9.0.1.498", "6.4.2"),
    ("9.1.0", "7.0.2"),
    ("9.0.1", "6.3.1"),
];

#[rstest]
#[case("growing_buffers", [LEAK; 5])]
#[case("growing_buffers/ipc_off", [NOTHING; 5])]
#[case("growing_buffers/enable_signal_cache", [LEAK, LEAK, LEAK, NOTHING, LEAK])]
#[case("growing_buffers/undisable_signal_cache", [LEAK, NOTHING, NOTHING, LEAK, LEAK])]
#[case("growing_buffers/tiny_cache", [LEAK, NOTHING, NOTHING, NOTHING, NOTHING])]
#[case("small_messages", [LEAK; 5])]
#[case("small_messages/ipc_off", [NOTHING; 5])]
#[case("small_messages/signal_cache", [LEAK; 5])]
#[case("small_messages/no_cpu_copies", [LEAK; 5])]
#[case("small_messages/dma_buf", [LEAK, NOTHING, NOTHING, NOTHING, LEAK])]
#[case("many_in_flight", [ABORT, LEAK, LEAK, LEAK, LEAK])]
#[case("many_in_flight/ipc_off", [NOTHING; 5])]
#[case("many_in_flight/signal_cache", [ABORT, LEAK, LEAK, LEAK, LEAK])]
#[case("many_in_flight/large_cache", [LEAK, NOTHING, NOTHING, NOTHING, NOTHING])]
fn cray_mpich(#[case] label: &str, #[case] expected: [&str; 5]) {
    // The MPI's own release does not decide.
    let on = |(gtl, rocm)| {
        on_record(
            &format!("cray::{label}"),
            &[("cray-mpich", "9.1.0"), ("cray-gtl", gtl), ("rocm", rocm)],
            None,
        )
    };
    assert_eq!(CRAYS.map(on), expected);
}

#[rstest]
#[case("1.18.1", ("UCX_ROCM_IPC_CACHE_IPC_HANDLES", "n"), LEAK)]
#[case("1.19.0", ("UCX_ROCM_IPC_CACHE_IPC_HANDLES", "n"), NOTHING)]
#[case("1.19.0", ("UCX_ROCM_IPC_CACHE_IPC_HANDLES", "y"), LEAK)]
#[case("1.18.1", ("UCX_TLS", "^rocm_ipc"), NOTHING)]
#[case("1.18.1", ("UCX_TLS", "^tcp,rocm_ipc"), NOTHING)]
#[case("1.18.1", ("UCX_TLS", "^tcp"), LEAK)]
#[case("1.18.1", ("UCX_TLS", "sm,rocm_copy"), NOTHING)]
#[case("1.18.1", ("UCX_TLS", "sm,rocm"), LEAK)]
#[case("1.18.1", ("UCX_TLS", "all"), LEAK)]
fn ucx_on_rocm(#[case] version: &str, #[case] setting: (&str, &str), #[case] expected: &str) {
    assert_eq!(
        on_record("rocm::growing_buffers/fresh_addresses", &[("ucx", version)], Some(setting)),
        expected
    );
}

#[rstest]
#[case("cache_off", "6.4.3", NOTHING)]
#[case("cache_off", "7.2.1", LEAK)]
#[case("ipc_off", "7.2.1", NOTHING)]
fn ucx_in_dma_buf_mode(#[case] variant: &str, #[case] rocm: &str, #[case] expected: &str) {
    let (packages, dma_buf) = ([("ucx", "1.19.0"), ("rocm", rocm)], ("HSA_ENABLE_IPC_MODE_LEGACY", "0"));
    assert_eq!(on_record(&format!("rocm::ipc_settings/{variant}"), &packages, Some(dma_buf)), expected);
}

#[rstest]
#[case("dma_buf", "6.4.3", NOTHING)]
#[case("dma_buf", "7.0.0", LEAK)]
#[case("dma_buf", "7.2.1", LEAK)]
#[case("legacy", "7.2.1", NOTHING)]
fn export_then_free(#[case] variant: &str, #[case] rocm: &str, #[case] expected: &str) {
    assert_eq!(on_record(&format!("rocm::export_then_free/{variant}"), &[("rocm", rocm)], None), expected);
}
