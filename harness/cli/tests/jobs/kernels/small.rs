//! Kernels of a few instructions that fault, wait or take long.

use rankle::prelude::*;
use rankle::{CaseResult, FindingKind, Record};
use rstest::rstest;

use super::CUDA;
use crate::support::*;

const KERNEL: &str = "demo::step(int*, unsigned int)";

fn line(options: &str, arguments: &str) -> String {
    format!(
        "exec -n 1 --json --toolchain system --launcher direct {CUDA} {options} -- @kernels/small_kernels.c {arguments}"
    )
}

fn exec(options: &str, arguments: &str) -> CaseResult {
    Sandbox::new().rankle(&line(options, arguments)).result()
}

#[rstest]
#[case("overruns", FindingKind::Overrun, Outcome::Corruption)]
#[case("overreads", FindingKind::KernelFault, Outcome::Crash)]
#[case("traps", FindingKind::KernelFault, Outcome::Crash)]
fn a_fault_that_the_program_ignores_is_a_finding(
    #[case] kernel: &str,
    #[case] kind: FindingKind,
    #[case] outcome: Outcome,
) {
    let result = exec("", &format!("{kernel} cudaStreamSynchronize"));
    assert_outcome(&result, outcome, &format!("the kernel {KERNEL} of rank 0 was stopped: "));

    let mut record = Record::load(result.record.unwrap()).unwrap();
    for (function, verdict) in [("step", Verdict::Pass), ("main", Verdict::Fail)] {
        record.case.expect = Expect::from(outcome).found_on(0, Found::from(kind).in_function(function));
        assert_eq!(rankle::judge(&record, None).verdict, verdict);
    }
}

#[test]
fn an_unknown_instruction_proves_nothing() {
    let result = exec("--expect clean,crash", "is_unknown cudaStreamSynchronize");
    assert_outcome(&result, None, &format!("the interpreter cannot run the kernel {KERNEL} of rank 0"));
    assert!(result.reason.contains("frobnicate"), "{result}");
}

#[rstest]
fn a_wait_for_a_stuck_kernel_is_a_hang(
    #[values(
        "cudaStreamSynchronize",
        "cuCtxSynchronize",
        "cudaEventSynchronize",
        "cudaMemcpy",
        "cudaFree",
        "cudaStreamQuery"
    )]
    call: &str,
) {
    let result = exec("--patience 500ms --timeout 20s", &format!("spins {call}"));
    assert_outcome(&result, Outcome::Hang, &format!("rank 0 waits in {call}"));
    assert_eq!(result.ranks[0].blocked_in.as_deref(), Some(call));
}

#[test]
fn a_launch_waits_once_its_stream_is_full() {
    assert_outcome(
        &exec("--patience 500ms --timeout 20s", "spins cuLaunchKernel"),
        Outcome::Hang,
        "rank 0 waits",
    );
}

#[test]
fn a_slow_kernel_or_callback_is_no_hang() {
    assert_outcome(&exec("--patience 1s", "counts slowly"), Outcome::Clean, "kernels were interpreted");
}

#[rstest]
#[case::confirmed("always --control", Some(Outcome::Corruption), "right", &[true])]
#[case::under_one_order("once --control", None, "it does not show under other orders of warps", &[false, false])]
#[case::with_no_control("always", None, "there is no control: pass --control", &[])]
fn wrong_data_needs_a_control_and_two_orders_of_warps(
    #[case] options: &str,
    #[case] outcome: Option<Outcome>,
    #[case] reason: &str,
    #[case] other_orders: &[bool],
) {
    let result = exec(&format!("--expect-output right --fault env=WRONG={options}"), "fills cudaMemcpy");
    assert_outcome(&result, outcome, reason);
    let record = Record::load(result.record.unwrap()).unwrap();
    assert_eq!(Vec::from_iter(record.other_orders.iter().map(|it| it.has_wrong_data)), other_orders);
    assert_eq!(rankle::judge(&record, record.load_control().unwrap().as_ref()).outcome, outcome);
}

#[test]
fn each_repeat_takes_the_next_seed_and_a_replay_the_same() {
    let (sandbox, seed) = (Sandbox::new(), |result: &CaseResult| result.device.as_ref().unwrap().warp_seed);
    let results = sandbox.rankle(&line("--warp-seed 7 --repeat 2", "fills cudaMemcpy")).results();
    assert_eq!(Vec::from_iter(results.iter().map(seed)), [Some(7), Some(8)]);
    assert_eq!(results[0].experiment, results[1].experiment);

    let record = results[1].record.as_ref().unwrap().display();
    assert_eq!(seed(&sandbox.rankle(&format!("replay --json '{record}'")).result()), Some(8));
}

#[test]
fn a_static_runtime_gets_its_remedy_and_no_verdict() {
    let line = format!("exec -n 1 --json --toolchain system {CUDA} -- @kernels/static_runtime.c");
    assert_outcome(&Sandbox::new().rankle(&line).result(), None, "link the runtime with -cudart shared");
}
