//! Programs whose ranks find each other through variables such as `RANK`.

use rstest::rstest;

use super::*;

const SOCKETS: &str = "-- python3 @building/sockets.py";

fn exec(options: &str) -> CaseResult {
    Sandbox::new().rankle(&format!("exec -n 3 --json --offline {options} {SOCKETS}")).result()
}

#[rstest]
#[case("--launcher direct", "2 29500 3")]
#[case("--launcher direct --toolchain mpich-5.0.2", "2 29500 3")]
#[case("--toolchain ucx-1.22.0", "2 29500 3")]
#[case("--launcher direct --env MASTER_PORT=1234", "2 1234 3")]
#[case("--launcher direct --virtual-hosts 2", "0 29500 3")]
fn the_ranks_meet(#[case] options: &str, #[case] of_last_rank: &str) {
    assert_eq!(printed(&exec(options), 2), of_last_rank);
}

#[test]
fn they_need_no_pinned_toolchain() {
    assert_eq!(exec("--launcher direct").toolchain, "system");
}

#[test]
fn on_the_machines_own_network_they_take_a_free_port() {
    let sandbox = Sandbox::new();
    let exec = r#"rankle exec -n 2 --json --launcher direct --namespaces off -- python3 "$FIXTURES/building/sockets.py""#;
    let result = Ran::of(&mut sandbox.shell_apart(&format!("ip link set lo up; {exec}"))).result();
    assert!(!printed(&result, 1).contains("29500"));
}

#[test]
fn a_fault_on_the_usual_port_strikes_them() {
    let line = format!("exec -n 1 --json --launcher direct --fault port=29500 {SOCKETS}");
    let record = Sandbox::new().rankle(&line).result().record.unwrap();
    assert!(
        std::fs::read_to_string(record.join("rank-0/stderr.log")).unwrap().contains("Address already in use")
    );
}

#[test]
fn a_job_of_an_mpi_gets_no_such_variables() {
    assert_eq!(output_of(&Sandbox::new().exec(MPICH, "-- sh -c 'echo ${WORLD_SIZE:-none}'"), 0), "none\n");
}

#[test]
fn python_is_the_toolchains() {
    let install =
        r"mkdir -p env/bin && printf '#!/bin/sh\necho mine $RANK' >env/bin/python3 && chmod +x env/bin/*";
    let script = format!("{install} && rankle exec -n 2 --json --toolchain ./env -- python3");
    assert_eq!(printed(&result_of(&Sandbox::new(), &script), 1), "mine 1");
}
