//! The two layers of a virtual AMD GPU: which one a job gets, and jobs on AMD's real HIP.

use rankle::{CaseResult, Layer, Outcome, Verdict};
use rstest::rstest;

use crate::support::*;

const HIP: &str = "hip-5.7.1";
const PROGRAM: &str = "@layers/real_hip.c";

fn exec(sandbox: &Sandbox, toolchain: &str, line: &str) -> Ran {
    sandbox.rankle(&format!("exec --json --toolchain {toolchain} --device rocm --evidence virtual {line}"))
}

fn on_real_hip(line: &str) -> CaseResult {
    exec(&Sandbox::new(), HIP, line).result()
}

#[rstest]
#[case::with_namespaces("")]
#[case::without("--namespaces none")]
fn a_rank_sees_its_gpus_and_the_hosts_network_under_sys(#[case] options: &str) {
    let line = format!("-n 1 --devices 3 --launcher direct {options} -- @layers/sysfs.cpp");
    let result = exec(&Sandbox::new(), MPICH, &line).result();
    assert_eq!(result.layer(), Some(Layer::StandIn), "\n{result}");
    let expected =
        ["4", "/sys/devices/pci0777:00/0777:00:00.1/0777:11:00.0", "0777:11:00.0", "4194304", "01"];
    assert_eq!(Vec::from_iter(output_of(&result, 0).lines()), expected);
}

#[test]
fn a_layer_that_cannot_be_had_is_refused() {
    let sandbox = Sandbox::new();
    let results = exec(&sandbox, MPICH, "-n 1 --layer kernel_driver -- true").results();
    assert!(matches!(&results[..], [it] if it.verdict == Verdict::Skip && it.reason.contains("hip-VERSION")));
    assert_refused(&sandbox.rankle("exec -n 1 --device cuda --layer stand_in -- true"), "only a rocm device");
}

/// The real HIP loads libraries as it starts, and UCX then looks up ROCr's allocator.
#[test]
fn a_lookup_of_ucx_needs_no_heap() {
    let script = format!(
        r#"source=$FIXTURES/layers/lookup_without_heap.c
        cc -shared -fPIC -DLIBRARY "$source" -o libucm.so && cp libucm.so libnew.so &&
        "$RANKLE" exec -n 1 --json --toolchain {MPICH} --cflags "-rdynamic ./libucm.so" -- "$source""#
    );
    assert_outcome(&Ran::of(&mut Sandbox::new().shell(&script)).result(), Outcome::Clean, "");
}

#[cfg(target_arch = "x86_64")]
mod on_real_hip {
    use super::*;

    #[rstest]
    #[case::by_the_toolchain("", Layer::KernelDriver)]
    #[case::by_choice("--layer stand_in", Layer::StandIn)]
    #[case::for_its_addresses("--reuse-addresses", Layer::StandIn)]
    fn a_healthy_program_is_clean_on_its_layer(#[case] options: &str, #[case] layer: Layer) {
        let result = on_real_hip(&format!("-n 2 {options} -- {PROGRAM} tidy"));
        assert_outcome(&result, Outcome::Clean, "");
        assert_eq!((result.layer(), &result.warnings[..]), (Some(layer), &[][..]), "\n{result}");
        assert!(result.to_string().contains(layer.description()));
        assert_eq!(output_of(&result, 1), "gfx90a:sramecc+:xnack- at 777:11\n");
    }

    #[test]
    fn a_peers_open_handles_are_a_leak() {
        let result = on_real_hip(&format!("-n 2 -- {PROGRAM} keep"));
        assert_outcome(&result, Outcome::Leak, "rank 1 holds 8 freed buffers of rank 0 (32 MiB on device 0)");
    }

    #[rstest]
    #[case("-n 2", "close", Outcome::Leak, "itself keeps the buffer of each IPC handle that is closed")]
    #[case("-n 1", "small", Outcome::Leak, "device memory of rank 0 grew by 64 KiB a round")]
    #[case("-n 1", "small_freed", Outcome::Clean, "")]
    fn what_the_driver_cannot_tell_is_told(
        #[case] ranks: &str,
        #[case] how: &str,
        #[case] outcome: Outcome,
        #[case] reason: &str,
    ) {
        assert_outcome(&on_real_hip(&format!("{ranks} -- {PROGRAM} {how}")), outcome, reason);
    }

    #[test]
    fn a_program_without_hip_is_measured_too() {
        let result = on_real_hip("-n 1 -- @layers/hsa_alone.c");
        assert_outcome(&result, Outcome::Leak, "device 1 of rank 0 grew by 4 MiB a round");
    }

    #[test]
    fn reused_addresses_on_the_kernel_driver_draw_a_warning() {
        let result = on_real_hip(&format!("-n 1 --reuse-addresses --layer kernel_driver -- {PROGRAM} start"));
        assert!(
            result.warnings.iter().any(|it| it.contains("--reuse-addresses has no effect")),
            "\n{result}"
        );
    }

    #[test]
    fn a_replay_names_the_layer_that_has_changed() {
        let sandbox = Sandbox::new();
        exec(&sandbox, HIP, "-n 1 --out first -- @layers/hsa_alone.c");
        let said = sandbox.rankle("replay first --layer stand_in --out second").stdout();
        assert!(said.contains("; the layer was kernel driver and is stand-in HIP"), "{said}");
    }

    #[test]
    fn a_source_that_uses_hip_is_told_to_ask_for_a_device() {
        let ran = Sandbox::new().rankle(&format!("exec -n 1 --toolchain {HIP} -- {PROGRAM} start"));
        assert_refused(&ran, "needs --device rocm");
    }

    /// HIP 5.7.1 fails one of them: it never detaches a handle that is closed.
    #[test]
    fn the_real_runtime_passes_the_conformance_checks() {
        let program = rankle::Payload::new(&rankle::Config::load().unwrap()).conformance_program().unwrap();
        // The checks start peers of their own, which are no ranks of the job.
        let script = r#"unset RANKLE_JOB; for name in $("$0" rocm list | sed -n "s/^check //p"); do "$0" rocm $name || exit; echo $name; done"#;
        let result =
            exec(&Sandbox::new(), "hip-6.3.3", &format!("-n 1 -- sh -c '{script}' {program:?}")).result();
        assert_outcome(&result, Outcome::Clean, "");
        assert!(output_of(&result, 0).contains("ipc::freed_memory_lives_until_the_peer_closes_it"));
    }

    #[test]
    fn a_fault_beneath_hip_reaches_the_program() {
        let fault = "--fault rank=1,call=hsa_amd_ipc_memory_attach,nth=2,fail=4104 --patience 1s";
        let result = on_real_hip(&format!("-n 2 {fault} -- {PROGRAM} keep"));
        let is_the_error = |it: &rankle::Finding| it.call.as_deref() == Some("hipIpcOpenMemHandle");
        assert!(result.findings.iter().any(is_the_error), "\n{result}");
    }

    #[rstest]
    #[case("stuck", Outcome::Hang, "rank 0 waits in hipStreamSynchronize")]
    #[case("slow", Outcome::Clean, "")]
    fn only_a_stuck_stream_is_a_hang(#[case] how: &str, #[case] outcome: Outcome, #[case] reason: &str) {
        assert_outcome(&on_real_hip(&format!("-n 1 --patience 1s -- {PROGRAM} {how}")), outcome, reason);
    }

    #[test]
    fn another_copy_of_the_runtime_gives_no_verdict() {
        let sandbox = Sandbox::new();
        let healthy = exec(&sandbox, HIP, &format!("-n 1 --expect hang -- {PROGRAM} start")).result();
        let record = rankle::Record::load(healthy.record.unwrap()).unwrap();
        let runtime = record.toolchain.find_library("libhsa-runtime64.so").unwrap();
        std::fs::copy(runtime, sandbox.path("libhsa-runtime64.so.1")).unwrap();
        let line = format!("-n 1 --cflags -Wl,--disable-new-dtags,-rpath,. -- {PROGRAM} start");
        assert_outcome(&exec(&sandbox, HIP, &line).result(), None, "libhsa-runtime64.so.1, not on hip-5.7.1");
    }
}
