//! Which of several failures is blamed.

use rstest::rstest;

use crate::{causes, explain};

const CLOSED: &str =
    "a:1:1 [0] socket.cc:9 NCCL WARN socketProgress: Connection closed by remote peer b<1>\n";
const CRASHED: &str =
    "mpirun noticed that process rank 1 with PID 2 on node b exited on signal 11 (Segmentation fault).\n";
const OOM: &str = "slurmstepd: error: Detected 1 oom_kill event in StepId=9.0.\n";
const FULL: &str = "Error: failed to extend /dev/shm/nccl-a to 9 bytes\n";
const PORT: &str = "Call to bind failed: Address already in use\n";

#[test]
fn a_root_cause_comes_before_its_consequences_wherever_it_stands() {
    let found = explain(&[[CLOSED, CRASHED].concat(), OOM.to_owned()]);
    assert_eq!(
        Vec::from_iter(found.causes.iter().map(ToString::to_string)),
        ["out_of_memory (slurm), at 1:1"]
    );
    assert_eq!(Vec::from_iter(found.consequences.iter().map(|it| &*it.0)), ["rank_crashed", "peer_lost"]);
    assert!(found.has_root_cause);
}

#[test]
fn without_a_root_cause_the_nearest_failure_is_named() {
    assert_eq!(causes(&[CLOSED, CRASHED]), ["rank_crashed (mpi), at 1:1"]);
    assert_eq!(causes(&[CLOSED, CLOSED]), ["peer_lost (nccl), at 0:1"]);
    assert!(!explain(&[CLOSED]).has_root_cause);
}

#[rstest]
#[case::iso("2026-03-02T08:00:01.5", "2026-03-02 08:00:01.45")]
#[case::cann("2026-03-02-08:00:01.000.200", "2026-03-02-08:00:01.000.100")]
#[case::innermost("2026-03-02 08:00:00 2026-03-02 07:00:02", "2026-03-02 08:00:01 2026-03-02 07:00:01")]
#[case::pytorch("[E1001 08:00:00.1", "[E930 09:00:00.1")]
#[case::vllm("ERROR 03-02 08:00:01", "E0302 08:00:00.9")]
#[case::seconds_since_1970("[1772438401.000200]", "[1772438401.000100]")]
fn the_earlier_stamp_comes_first(#[case] later: &str, #[case] earlier: &str) {
    let logs = [format!("{later} {FULL}"), format!("{earlier} {PORT}"), format!("{earlier} {FULL}")];
    assert_eq!(causes(&logs), ["occupied_port (nccl), at 1:1", "small_shm (nccl), at 2:1"]);
}

#[test]
fn stamps_of_different_forms_leave_the_order_of_reading() {
    let logs = [format!("2026-03-02 08:00:01 {FULL}"), format!("[1000000000.1] {PORT}")];
    assert_eq!(causes(&logs), ["small_shm (nccl), at 0:1", "occupied_port (nccl), at 1:1"]);
}

#[test]
fn an_error_line_is_shown_only_when_there_is_no_cause() {
    let unknown = "step 1\n[1772438401.000100] [a:1 :0] a.c:9 UCX  ERROR something new\n";
    let error = explain(&[unknown]).error.unwrap();
    assert_eq!((&*error.stack, error.line), ("ucx", 2));
    assert_eq!(explain(&[unknown, PORT]).error, None);
}

#[test]
fn a_symptom_is_not_blamed_after_an_unknown_error_of_another_rank() {
    let error = "[ERROR] HCCL(2,app):2026-03-02-08:00:01.000.100 [a.cc:9] something new\n";
    let closed = |second| format!("[2026-03-02 08:00:0{second}] {CLOSED}");
    let found = explain(&[&closed(2), error]);
    assert_eq!((found.causes.len(), found.consequences.len(), &*found.error.unwrap().file), (0, 1, "1"));
    assert_eq!(causes(&[&closed(0), error]), ["peer_lost (nccl), at 0:1"]);
}
