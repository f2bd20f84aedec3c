//! What is made of the records: latest figures, sums, comparison and reference usage.

use std::fs;
use std::os::unix::fs::symlink;

use rankle_formats::plog::{Held, JobKind, Pool, Reference, Summary, module_id};
use rankle_protocol::units::ByteUnits;
use rstest::rstest;

use crate::read;
use crate::save::saved_forms;
use crate::write::{error, header, held};

const MIB: u64 = 1 << 20;
const APP: (&str, u32) = ("APP", 33);
const GE: (&str, u32) = ("GE", 45);
const HCCL: (&str, u32) = ("HCCL", 3);
const DEV0: &str = "DEV_MEM dev0";
const DEV1: &str = "DEV_MEM dev1";

type Peak<'a> = (u32, &'a str, (&'a str, u32), u64);

fn run(peaks: &[Peak]) -> Summary {
    read(
        peaks
            .iter()
            .map(|&(pid, memory, module, peak)| held(pid, 0, memory, module, peak))
            .collect::<String>(),
    )
    .0
}

fn peaks(summary: &Summary) -> Vec<u64> {
    summary.processes().flat_map(|process| process.usage()).map(|usage| usage.held.peak).collect()
}

#[rstest]
#[case::later_replaces([1, 2], 200)]
#[case::read_out_of_order([2, 1], 100)]
#[case::same_time([1, 1], 200)]
fn dumps_are_not_added_up(#[case] seconds: [u32; 2], #[case] peak: u64) {
    let (summary, _) = read(held(5, seconds[0], DEV0, APP, 100) + &held(5, seconds[1], DEV0, APP, 200));
    assert_eq!(peaks(&summary), [peak]);
}

#[test]
fn modules_are_told_apart_by_id() {
    assert_eq!(peaks(&run(&[(5, DEV0, ("Reserved", 54), 1), (5, DEV0, ("Reserved", 70), 2)])), [1, 2]);
}

#[test]
fn a_device_adds_up_page_kinds_and_processes_by_owner() {
    let summary = run(&[
        (5, "MEM_DEV_HUGE_HBM dev0", APP, 1000),
        (5, "MEM_DEV_SMALL_HBM dev0", APP, 200),
        (6, DEV0, APP, 30),
        (6, DEV0, GE, 4),
        (6, "HOST_MEM", APP, 50_000),
        (6, DEV1, GE, 8),
    ]);
    let held = |peak| Some(Held { current: peak / 2, peak });
    let devices: Vec<_> =
        summary.devices().iter().map(|it| (it.dev, it.processes, it.application, it.cann)).collect();
    assert_eq!(devices, [(0, 2, held(1230), held(4)), (1, 1, None, held(8))]);
}

#[rstest]
#[case::most_bytes_not_largest_factor(
    &[(1, DEV0, APP, 1000), (1, DEV0, GE, 1)], &[(2, DEV0, APP, 1500), (2, DEV0, GE, 100)], Some(("APP", 500)))]
#[case::new_module(&[(1, DEV0, APP, 1000)], &[(2, DEV0, APP, 1000), (2, DEV0, HCCL, 70)], Some(("HCCL", 70)))]
#[case::other_driver(
    &[(1, DEV0, APP, 1000)], &[(2, "MEM_DEV_HUGE_HBM dev0", APP, 900), (2, "MEM_DEV_SMALL_HBM dev0", APP, 100)], None)]
#[case::other_device(&[(1, DEV0, APP, 1000)], &[(2, DEV1, APP, 1200)], Some(("APP", 200)))]
#[case::more_ranks(&[(1, DEV0, APP, 1000)], &[(2, DEV0, APP, 1000), (3, DEV1, APP, 1000)], None)]
#[case::smaller_device_grew(
    &[(1, DEV0, APP, 1000), (2, DEV1, APP, 10)], &[(3, DEV0, APP, 1000), (4, DEV1, APP, 50)], Some(("APP", 40)))]
#[case::smaller_process_grew(
    &[(1, DEV0, APP, 1000), (2, DEV0, APP, 10)], &[(3, DEV0, APP, 50), (4, DEV0, APP, 1000)], Some(("APP", 40)))]
#[case::pool_not_in_the_baseline(&[(1, DEV0, APP, 1000)], &[(2, DEV0, APP, 900), (2, "HOST_MEM", APP, 70)], None)]
fn the_suspect_is_the_peak_that_grew_most(
    #[case] good: &[Peak],
    #[case] bad: &[Peak],
    #[case] suspect: Option<(&str, i64)>,
) {
    let bad = run(bad);
    let changes = bad.compare(&run(good)).unwrap();
    assert_eq!(changes[0].grew().then(|| (changes[0].module, changes[0].growth.unwrap())), suspect);
}

#[test]
fn no_statistics_is_not_zero() {
    let (silent, measured) = (read(error(5, 0, "killed")).0, run(&[(1, DEV0, APP, 1000)]));
    assert!(!silent.measured() && silent.devices().is_empty());
    assert_eq!((silent.compare(&measured), measured.compare(&silent)), (None, None));
    let host = run(&[(1, "MEM_HOST", APP, 5)]);
    let changes = host.compare(&measured).unwrap();
    assert_eq!((changes[0].pool, changes[0].growth), (Pool::Host, None));
}

#[rstest]
#[case(Reference::default(), module_id::HCCL, Some(1240))]
#[case(Reference { graph_operators: Some(100), ..Reference::default() }, module_id::HCCL, Some(1500))]
#[case(Reference { communicators: 1, links: 0, hccl_buffer: Some(8.mib()), ..Reference::default() }, module_id::HCCL, Some(16))]
#[case(Reference::default(), module_id::GE, Some(86))]
#[case(Reference { job: Some(JobKind::Training), ..Reference::default() }, module_id::GE, Some(3))]
#[case(Reference { job: Some(JobKind::Inference), ..Reference::default() }, module_id::RUNTIME, Some(18))]
#[case(Reference::default(), module_id::APP, None)]
fn references_follow_the_manual(
    #[case] reference: Reference,
    #[case] module: u32,
    #[case] mebibytes: Option<u64>,
) {
    assert_eq!(reference.bytes(module), mebibytes.map(|count| count * MIB));
}

#[rstest]
#[case("", false)]
#[case("[HCCL_ENV] HCCL_BUFFSIZE set by default to [200]M", false)]
#[case("[HCCL_ENV] HCCL_BUFFSIZE set by environment to [10]M", true)]
fn hccl_is_held_against_the_buffer_size_that_it_logged(#[case] setting: &str, #[case] far_above: bool) {
    let setting = format!("{}{setting}\n", header("INFO", "HCCL", 5, 0));
    let log = setting + &held(5, 1, DEV0, HCCL, 1200 * MIB) + &held(5, 1, "HOST_MEM", GE, 9000 * MIB);
    let summary = read(log).0;
    let comparisons: Vec<_> =
        summary.against(&Reference::default()).iter().map(|it| (it.module, it.far_above)).collect();
    assert_eq!(comparisons, [("HCCL", far_above)]);
}

#[test]
fn a_folder_joins_a_process_and_keeps_nodes_apart() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    };
    write("a/run/plog/plog-5_1.log", held(5, 1, DEV0, APP, 100).as_bytes());
    write("a/run/plog/plog-5_2.log", held(5, 2, DEV0, APP, 200).as_bytes());
    write("a/debug/plog/plog-5_1.log", error(5, 3, "failed").as_bytes());
    write("b/run/plog/plog-5_1.log", held(5, 1, DEV0, APP, 700).as_bytes());
    write("b/core", b"\x7fELF");
    symlink("b", folder.path().join("latest")).unwrap();
    symlink("..", folder.path().join("a/up")).unwrap();
    symlink("gone", folder.path().join("dangling")).unwrap();

    let summary = Summary::of(folder.path()).unwrap();
    assert_eq!(peaks(&summary), [200, 700]);
    assert_eq!(summary.processes().map(|process| process.errors).collect::<Vec<_>>(), [1, 0]);
    let skipped: Vec<_> = summary.skipped.iter().map(|(file, _)| file.rsplit('/').next().unwrap()).collect();
    assert_eq!((skipped, summary.counts.memory_records), (vec!["core", "dangling"], 3));
}

#[test]
fn a_cut_archive_is_an_error_after_what_it_held() {
    let (_, gzip) =
        saved_forms(&held(5, 0, DEV0, APP, 100)).into_iter().find(|(how, _)| *how == "gzip").unwrap();
    let mut summary = Summary::default();
    assert!(summary.add_stream("log.gz", &gzip[..gzip.len() - 4], &mut |_| ()).is_err());
    assert_eq!(peaks(&summary), [100]);
}

#[test]
fn a_full_summary_says_what_it_left_out() {
    let log: String = (0..10_005).map(|pid| held(pid, 1, DEV0, APP, 100)).collect();
    let (summary, records) = read(log + &error(20_000, 0, "first"));
    assert_eq!((records.len(), summary.processes().count(), summary.counts.left_out), (10_005, 10_000, 5));
    assert_eq!(summary.first_error.unwrap().pid, 20_000);
}
