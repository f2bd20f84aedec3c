//! Waits for the other virtual devices, and for a double of a real one.

use rankle::Outcome;
use rstest::rstest;

use crate::support::*;

const ALONE: &str = "exec -n 1 --json --toolchain system --launcher direct --patience 500ms";

#[rstest]
#[case("--device rocm --cflags -DHIP", "hipStreamSynchronize")]
#[case("--device ascend", "aclrtStreamQuery")]
fn a_wait_for_a_stuck_stream_is_a_hang(#[case] options: &str, #[case] call: &str) {
    let line = format!("{ALONE} --timeout 20s --evidence virtual {options} -- @kernels/stuck_callback.c");
    assert_outcome(&Sandbox::new().rankle(&line).result(), Outcome::Hang, &format!("rank 0 waits in {call}"));
}

#[rstest]
#[case::a_kernel_that_computes("", None, "time ran out")]
#[case::a_kernel_that_communicates("gpu.ncclSend(); ", Some(Outcome::Hang), "waits in cudaDeviceSynchronize")]
fn only_communication_can_hang_a_real_device(
    #[case] before: &str,
    #[case] outcome: Option<Outcome>,
    #[case] reason: &str,
) {
    let sandbox = Sandbox::new();
    std::fs::copy(sandbox.library("silent_device.c"), sandbox.path("gpu.so")).unwrap();
    let script = format!("import ctypes; gpu = ctypes.CDLL('./gpu.so'); {before}gpu.cudaDeviceSynchronize()");
    let result = sandbox.rankle(&format!("{ALONE} --timeout 6s -- python3 -c \"{script}\"")).result();
    assert_outcome(&result, outcome, reason);
}
