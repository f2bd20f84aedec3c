//! The record of a passing result takes under 64 KiB on disk, and loses nothing by it.

use std::path::{Path, PathBuf};
use std::process::Command;

use rankle::{CaseResult, Config, Record, Verdict, judge};
use rankle_bundle::Bundle;
use rstest::rstest;

use crate::support::*;

/// What `du` says of `folder`.
fn kibibytes(folder: &Path) -> u64 {
    let said = Ran::of(Command::new("du").arg("-sk").arg(folder)).stdout();
    said.split_whitespace().next().unwrap().parse().unwrap()
}

/// Checks that `result` has passed, and that its records are small and judged as the job was. Returns its record.
#[track_caller]
fn assert_small_and_whole(result: &CaseResult) -> Record {
    assert_eq!(result.verdict, Verdict::Pass, "\n{result}");
    for folder in result.record.iter().chain(&result.control.record) {
        let listing = Ran::of(Command::new("du").arg("-ak").arg(folder)).stdout();
        assert!(kibibytes(folder) < 64, "{listing}");
    }
    let record = Record::load(result.record.as_ref().unwrap()).unwrap();
    let again = judge(&record, record.load_control().unwrap().as_ref());
    assert_eq!((again.verdict, &again.reason, &again.notes), (result.verdict, &result.reason, &result.notes));
    record
}

fn catalogue(sandbox: &Sandbox, case: &str, toolchain: &str) -> CaseResult {
    sandbox.rankle(&format!("run --exact {case} --toolchain {toolchain} --evidence virtual --json")).result()
}

/// A copy of `record` with the layout of format 1, made with `tar` as a user would.
fn unpacked(sandbox: &Sandbox, record: &Record) -> PathBuf {
    let script = r#"cp -r "$RECORD" "$RECORD-unpacked" && cd "$RECORD-unpacked" && tar -xf packed.tar.gz &&
        rm packed.tar.gz && sed -i 's/"format":2/"format":1/' record.json"#;
    let ran = Ran::of(sandbox.shell(script).env("RECORD", &record.folder));
    assert_eq!(ran.status(), 0, "{}", ran.stderr());
    format!("{}-unpacked", record.folder.display()).into()
}

#[rstest]
#[case::hundreds_of_rounds("mpi::datatype_loop", MPICH, 2, 400)]
#[case::a_bug_file_on_several_ranks("mpi::graph_loop", OPENMPI, 4, 0)]
#[case::a_stack_that_prints_in_every_round("mpi::window_loop/default", OPENMPI, 2, 400)]
fn of_a_catalogue_case(
    #[case] case: &str,
    #[case] toolchain: &str,
    #[case] ranks: usize,
    #[case] rounds: usize,
) {
    let record = assert_small_and_whole(&catalogue(&Sandbox::new(), case, toolchain));
    assert_eq!(record.ranks.len(), ranks);
    assert!(record.ranks.iter().all(|rank| rank.samples().count() >= rounds));
}

#[test]
fn a_stacks_own_logs_are_still_read_and_bundled_when_they_are_packed() {
    let sandbox = Sandbox::new();
    let record = assert_small_and_whole(&catalogue(&sandbox, "memfabric::out_of_memory", "memfabric-1.2.1"));
    assert!(!record.folder.join("rank-0/logs").exists());
    let plain = Record::load(unpacked(&sandbox, &record)).unwrap();

    let plog = |record: &Record| Ran::of(sandbox.command("plog --json").arg(&record.folder)).stdout();
    assert!(plog(&record).contains("peak"), "{}", plog(&record));
    let as_packed = plog(&plain).replace("-unpacked/", "/packed.tar.gz/");
    assert_eq!(plog(&record), as_packed);

    let bundled = |record: &Record| {
        let mut bytes = Vec::new();
        Bundle::of(record, &[], &Config::load().unwrap()).unwrap().write(&mut bytes).unwrap();
        bytes
    };
    assert!(bundled(&record) == bundled(&plain));
}

#[rstest]
fn of_a_users_program(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let sandbox = Sandbox::new();
    let result = sandbox
        .rankle(&format!("exec -n 4 --json --control --toolchain {toolchain} -- @allreduce.c"))
        .result();
    let record = assert_small_and_whole(&result);
    assert_eq!(output_of(&result, 3), "0:4:intact ".repeat(3));
    assert!(record.ranks.iter().all(|rank| rank.history.collectives.kept.len() == 3));

    let source = record.sources().unwrap().files.remove(0);
    assert_eq!((source.path, source.copy.is_some()), (fixture("allreduce.c").into(), true));
    assert_small_and_whole(&Ran::of(sandbox.command("replay --json").arg(&record.folder)).result());
}

#[test]
fn ranks_that_print_nothing_take_no_room() {
    let line = "exec -n 32 --json --launcher direct -- sh -c 'test $RANKLE_RANK != 7 || echo seven'";
    let result = Sandbox::new().rankle(line).result();
    assert_eq!(assert_small_and_whole(&result).ranks.len(), 32);
    assert_eq!([output_of(&result, 0), output_of(&result, 7)], ["", "seven\n"]);
}

#[test]
fn a_users_large_output_stays_in_its_place() {
    let line = "exec -n 2 --json --launcher direct -- sh -c 'test $RANKLE_RANK = 1 || seq 100000'";
    let result = Sandbox::new().rankle(line).result();
    assert_eq!(result.verdict, Verdict::Pass);
    assert_eq!([0, 1].map(|rank| output_of(&result, rank).lines().count()), [100_000, 0]);
}

#[test]
fn a_failure_keeps_its_logs_and_its_program_in_place() {
    let result = Sandbox::new()
        .rankle(&format!("exec -n 4 --json --toolchain {OPENMPI} --expect hang -- @allreduce.c"))
        .result();
    let folder = result.record.unwrap();
    assert_eq!(result.verdict, Verdict::Fail);
    assert!(
        ["program", "sources.json", "rank-3/stderr.log", "rank-3/events.jsonl"]
            .iter()
            .all(|it| folder.join(it).is_file())
    );
}

#[test]
fn a_record_that_has_lost_its_archive_is_refused() {
    let folder = Sandbox::new().rankle("exec -n 1 --json --launcher direct -- true").result().record.unwrap();
    std::fs::remove_file(folder.join("packed.tar.gz")).unwrap();
    let error = Record::load(folder).unwrap_err().to_string();
    assert!(error.contains("packed.tar.gz"), "{error}");
}
