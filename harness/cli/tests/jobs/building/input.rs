//! The standard input of rank 0.

use rstest::rstest;

use super::*;

const READS: &str = r#"-- "$FIXTURES/building/reads_stdin.c""#;
const EXEC: &str = "rankle exec -n 2 --json --toolchain $MPICH --launcher direct";

#[rstest]
fn it_reaches_rank_0_alone(
    #[values(OPENMPI, MPICH)] toolchain: &str,
    #[values("echo 5 |", "echo 5 >five && <five")] source: &str,
) {
    let script = format!("{source} rankle exec -n 2 --json --toolchain {toolchain} {READS}");
    assert_eq!(printed(&result_of(&Sandbox::new(), &script), 0), "5");
}

#[test]
fn every_run_and_the_control_get_all_of_it() {
    let options = "--repeat 2 --control --fault env=A=b";
    let script = format!("seq 200000 | {EXEC} {options} -- wc -l");
    let results = Ran::of(&mut Sandbox::new().shell(&script)).results();
    let control = results[0].control.record.clone();
    let records = Vec::from_iter(results.into_iter().flat_map(|result| result.record).chain(control));
    let lines = |rank: u32| {
        let read = |record: &std::path::PathBuf| {
            std::fs::read_to_string(record.join(format!("rank-{rank}/stdout.log")))
        };
        Vec::from_iter(records.iter().map(|record| read(record).unwrap()))
    };
    assert_eq!([lines(0), lines(1)], [["200000\n"; 3], ["0\n"; 3]]);
}

#[rstest]
fn an_endless_one_does_not_harm_a_job_that_never_reads(#[values(OPENMPI, MPICH)] toolchain: &str) {
    let script =
        format!(r#"yes | rankle exec -n 2 --json --toolchain {toolchain} -- "$FIXTURES/allreduce.c""#);
    assert_outcome(&result_of(&Sandbox::new(), &script), Outcome::Clean, "");
}

#[test]
fn a_pipe_that_stays_open_and_silent_counts_as_empty() {
    let script = format!("mkfifo silent && {EXEC} --patience 4s -- wc -c <>silent");
    let result = result_of(&Sandbox::new(), &script);
    assert!(printed(&result, 0) == "0" && result.warnings[0].contains("counted as empty"), "{result}");
}

#[rstest]
#[case::from_a_file("seq 3 >list; while read -r x; do RUN; done <list")]
#[case::from_a_pipe("seq 3 | while read -r x; do RUN; done")]
fn a_shells_loop_keeps_the_lines_that_no_job_reads(#[case] script: &str) {
    let script = script.replace("RUN", &format!("{EXEC} -- echo $x"));
    let results = Ran::of(&mut Sandbox::new().shell(&script)).results();
    assert_eq!(Vec::from_iter(results.iter().map(|result| printed(result, 0))), ["1", "2", "3"]);
}

#[test]
fn a_piped_one_comes_back_in_a_saved_case_and_in_a_replay() {
    let sandbox = Sandbox::new();
    let record = result_of(
        &sandbox,
        &format!("echo 5 | rankle exec -n 2 --json --toolchain $MPICH --save it.toml {READS}"),
    )
    .record
    .unwrap();
    for what in ["it.toml".into(), format!("{record:?}")] {
        assert_eq!(printed(&result_of(&sandbox, &format!("rankle replay --json {what}")), 0), "5");
    }
}

#[test]
fn a_secret_in_it_stays_out_of_the_record() {
    let (sandbox, secret) = (Sandbox::new(), "canary-7f3a9c01");
    let script = format!("export MY_TOKEN={secret}; echo $MY_TOKEN | {EXEC} --save it.toml -- wc -c");
    assert_eq!(printed(&result_of(&sandbox, &script), 0), "16");
    assert_eq!(Ran::of(&mut sandbox.shell(&format!("grep -rl {secret} ."))).stdout(), "");
}

#[test]
fn a_bundle_cannot_name_a_file_of_the_users() {
    let sandbox = Sandbox::new();
    let record = result_of(&sandbox, &format!("echo 5 >five; {EXEC} -- cat <five")).record.unwrap();
    let unpack = format!("rankle bundle {record:?} -o it.tgz && mkdir got && tar xf it.tgz -C got");
    let edit = r#"case=$(find got -name case.toml) && sed -i "s|^stdin = .*|stdin = '$PWD/five'|" "$case""#;
    let ran = Ran::of(&mut sandbox.shell(&format!(r#"{unpack} && {edit} && rankle replay "$case""#)));
    assert_refused(&ran, "the bundle lacks the program's standard input");
}
