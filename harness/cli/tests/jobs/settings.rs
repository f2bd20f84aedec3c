//! The table of settings, and the doctor's look at them.

use rankle::{Evidence, Outcome};
use rstest::rstest;
use serde_json::Value;

use crate::support::*;

#[test]
fn the_table_tells_which_settings_stop_a_leak_and_what_they_cost() {
    let ran = Sandbox::new().rankle("run cuda::ipc_settings --evidence virtual --json");
    let (mut results, text) = (ran.results(), ran.stderr());
    let row = |end: &str| text.lines().find(|line| line.ends_with(end)).unwrap_or_else(|| panic!("{text}"));
    assert!(
        row("(default)").starts_with("12 MiB a round on rank 0") && row("(default)").contains("GB/s  100%")
    );
    assert!(
        row("UCX_CUDA_IPC_CACHE=n").starts_with("none ") && text.contains("no guide to hardware"),
        "{text}"
    );

    results.sort_by_key(|result| result.variant.clone());
    for (result, speed) in results.iter_mut().zip([30e9, 40e9, 10e9]) {
        assert!(result.notes.insert("bandwidth".into(), speed.into()).unwrap().as_u64() > Some(0));
        result.evidence = Evidence::Hardware;
    }
    results[0].outcome = None;
    assert_eq!(results[2].outcome, Some(Outcome::Clean));
    let expected = "\
leak                      bandwidth     of default  settings
unknown: inconclusive     not measured  -           UCX_CUDA_IPC_CACHE=n
12 MiB a round on rank 0  40.00 GB/s    100%        (default)
none                      10.00 GB/s    25%         UCX_TLS=sm,self,cuda_copy
Each bandwidth is of one job; --repeat gives the median of several.
";
    assert_eq!(rankle_report::settings::tables(&results)[0].split_once("[hardware]\n").unwrap().1, expected);
}

#[test]
fn a_cure_from_outside_is_not_put_down_to_a_row() {
    let mut rankle = Sandbox::new().command("run cuda::ipc_settings --evidence virtual");
    let text = Ran(rankle.env("UCX_CUDA_IPC_CACHE", "n").output().unwrap()).stdout();
    assert!(text.contains("[virtual]\nIn every row: UCX_CUDA_IPC_CACHE=n\n"), "{text}");
    assert_eq!(text.matches("UCX_CUDA_IPC_CACHE=n\n").count(), 1, "{text}");
}

#[rstest]
#[case("HSA_DISABLE_IPC_MODE_LEGACY", "rocm = '7.2'", "the nearest is HSA_ENABLE_IPC_MODE_LEGACY")]
#[case("HSA_ENABLE_IPC_MODE_LEGACY", "rocm = '6.2.4'", "does nothing on ours, which has rocm 6.2.4")]
#[case("HSA_ENABLE_IPC_MODE_LEGACY", "rocm = '6.3.0'", "")]
#[case("GTL_ENABLE_HSA_IPC_SIGNAL_CACHE", "cray-gtl = '9.0.1'", "set GTL_DISABLE_HSA_IPC_SIGNAL_CACHE=0")]
#[case("GTL_ENABLE_HSA_IPC_SIGNAL_CACHE", "cray-gtl = '9.1.0', rocm = '6.4'", "")]
#[case("GTL_ENABLE_HSA_IPC_SIGNAL_CACHE", "cray-gtl = '9.1.0', rocm = '6.3.1'", "the signal came in 6.4")]
#[case("GTL_DISABLE_HSA_IPC_SIGNAL_CACHE", "cray-gtl = '9.1.0'", "set GTL_ENABLE_HSA_IPC_SIGNAL_CACHE=1")]
#[case("GTL_DISABLE_HSA_IPC_SIGNAL_CACHE", "cray-gtl = '8.1.32'", "came in 8.1.33")]
#[case("GTL_DISABLE_HSA_IPC_SIGNAL_CACHE", "cray-gtl = '8.1.33'", "")]
#[case("UCX_ROCM_IPC_CACHE_IPC_HANDLES", "ucx = '1.18.1'", "came in 1.19")]
fn the_doctor_warns_of_a_variable(#[case] name: &str, #[case] versions: &str, #[case] warning: &str) {
    let sandbox = Sandbox::new();
    let site = format!("[toolchain.ours]\nprefix = '.'\nversions = {{ {versions} }}");
    std::fs::write(sandbox.path("rankle.toml"), site).unwrap();
    let output =
        sandbox.command("doctor --json").env(name, "1").env("RANKLE_CACHE", "empty").env("PATH", "").output();
    let printed = Ran(output.unwrap()).stdout();
    let checks = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let warnings = Vec::from_iter(checks.filter(|check| check["status"] == "warning"));
    assert_eq!(warnings.len(), usize::from(!warning.is_empty()), "{printed}");
    assert!(
        warnings.iter().all(|it| it["check"] == format!("variable {name}")
            && it["detail"].as_str().unwrap().contains(warning)),
        "{printed}"
    );
}
