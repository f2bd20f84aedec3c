//! Memory records in every form, whole and damaged.

use std::io::Read;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rankle_formats::plog::{Reference, Report, Summary};
use rstest::rstest;
use serde_json::{Value, json};

use crate::save::saved_forms;
use crate::write::{error, header, held};
use crate::{read, unreadable_lines};

const OLD: &str = "[_devmm_mem_stats_show 9]DEV_MEM dev12 mem stats(Bytes): module_name=GE, module_id=45 \
    current_alloced_size=1000, alloced_peak_size=5000000000.";
const MANUAL: &str = "[_svm_mem_stats_show 9]SVM_MEM Mem stats (Bytes). (module_name=HCCL; module_id=3; \
    current_alloced_size=30; alloced_peak_size=40; alloc_cnt=5; free_cnt=61)";
const NEWEST: &str = "[module_mem_stats_show]MEM_HOST Mem stats (Bytes). (module_name=APP; module_id=33; \
    current_alloced_size=0; allocated_peak_size=18446744073709551615; alloc_cnt=2; free_cnt=2)";
const RESIDENT: &str = "[svm_mem_stats_show_device_proc_mem 9]DEV_PROC_MEM dev1 Mem stats (Bytes). \
    (module_name=AICPU_SCHEDULE; module_id=37; total_size=777)";
const CACHED: &str = "[cache_mem_stats_show]MEM_DEV_HUGE_P2P_HBM dev3 Cached_size:4096Bytes";
const FORMS: [&str; 5] = [OLD, MANUAL, NEWEST, RESIDENT, CACHED];

fn line(message: &str) -> String {
    format!("{}[ascend][curpid: 70, 71][drv][devmm]{message}\n", header("INFO", "DRV", 70, 0))
}

fn all_forms() -> String {
    FORMS.map(line).concat()
}

fn expected() -> [Value; 5] {
    [
        json!({"pid": 70, "attr": "DEV_MEM", "dev": 12, "module": "GE", "module_id": 45,
            "current": 1000, "peak": 5_000_000_000_u64, "alloc_cnt": null, "free_cnt": null}),
        json!({"pid": 70, "attr": "SVM_MEM", "dev": null, "module": "HCCL", "module_id": 3,
            "current": 30, "peak": 40, "alloc_cnt": 5, "free_cnt": 61}),
        json!({"pid": 70, "attr": "MEM_HOST", "dev": null, "module": "APP", "module_id": 33,
            "current": 0, "peak": u64::MAX, "alloc_cnt": 2, "free_cnt": 2}),
        json!({"pid": 70, "attr": "DEV_PROC_MEM", "dev": 1, "module": "AICPU_SCHEDULE", "module_id": 37, "total": 777}),
        json!({"pid": 70, "attr": "MEM_DEV_HUGE_P2P_HBM", "dev": 3, "cached": 4096}),
    ]
}

#[track_caller]
fn assert_reads_all_forms(log: impl AsRef<[u8]>, how: &str) {
    let (summary, records) = read(log);
    assert_eq!(summary.unreadable, [], "{how}");
    assert_eq!(records, expected(), "{how}");
}

#[test]
fn reads_every_form_however_it_is_saved() {
    for (how, bytes) in saved_forms(&all_forms()) {
        assert_reads_all_forms(bytes, how);
    }
}

#[rstest]
#[case::grep("[INFO]", "run/plog/plog-70_1.log:12:[INFO]")]
#[case::framework("[INFO]", "(Worker pid=9) ERROR 01-31 09:30:00 [core.py:1] [rank3]: [INFO]")]
#[case::glued("\n", "")]
#[case::carriage_returns("\n", "\r")]
#[case::among_other_output("\n", "\nstep 4: loss 0.5 [ERROR] mem stats off\n\0\0\n")]
#[case::no_space_after_the_level("] DRV", "]DRV")]
#[case::no_space_after_the_time(".002 ", ".002")]
#[case::numbers_for_level_and_module("[INFO] DRV", "[7] 90")]
#[case::no_process_name("train.py", "")]
#[case::odd_process_name("train.py", "a (b), 训练")]
#[case::blanked_time("2025-01-31-09:30:00.001.002", "YYYY‑MM‑DD‑HH:MM:SS.fff.uuu")]
#[case::header_left_out("[INFO] DRV(70,train.py):2025-01-31-09:30:00.001.002 ", "")]
#[case::other_curpid("curpid: 70", "curpid: 99")]
#[case::commas("; ", ",")]
#[case::no_separators(";", "")]
#[case::new_field("; alloc_cnt", "; page_kind=huge; alloc_cnt")]
#[case::wrapped_at_spaces("; ", ";\n    ")]
#[case::wrapped_after_the_header(".002 ", ".002\r\n\t")]
#[case::no_break_spaces(" ", "\u{a0}")]
#[case::markdown_escapes("_", "\\_")]
#[case::markdown_bold("module_name=APP", "**module_name=APP**")]
#[case::spelled_out_colour("em stats", "^[[01;31mem stats^[[0m")]
#[case::colour_without_its_escape("_MEM", "[31m_MEM[0m")]
#[case::window_title("[INFO]", "\x1b]0;root@node\x07[INFO]")]
#[case::container_json("\n", "\\n\",\"stream\":\"stdout\"}\n{\"log\":\"")]
fn reads_pastes(#[case] from: &str, #[case] to: &str) {
    assert!(all_forms().contains(from));
    assert_reads_all_forms(all_forms().replace(from, to), to);
}

#[test]
fn reads_lines_that_a_terminal_broke_at_any_width() {
    for width in 40..300 {
        let log = all_forms();
        let pieces: Vec<_> = log.lines().flat_map(|line| line.as_bytes().chunks(width)).collect();
        assert_reads_all_forms(pieces.join(&b'\n'), &format!("width {width}"));
    }
}

#[test]
fn a_record_cut_anywhere_is_counted_and_never_misread() {
    for form in FORMS {
        let whole = line(form);
        let recognisable = whole.find("stats_show").unwrap() + "stats_show".len();
        for (length, between) in
            (recognisable..whole.len() - 1).flat_map(|at| [(at, "\n"), (at, ""), (at, "...\n")])
        {
            let log = format!("{}{between}{}", &whole[..length], all_forms());
            let (summary, records) = read(&log);
            assert_eq!((records, unreadable_lines(&summary)), (expected().into(), vec![1]), "{log}");
        }
    }
}

#[rstest]
#[case("size=30", "size=18446744073709551616", "not a whole number")]
#[case("size=30", "size=-30", "not a whole number")]
#[case("size=30", "size=1,030", "not a whole number")]
#[case("size=30", "size=1.5", "other text interrupts it")]
#[case("size=30", "size=30MB", "other text interrupts it")]
#[case("(Bytes)", "(KB)", "unit")]
#[case("SVM_MEM", "DEV_MEM", "no device")]
#[case("SVM_MEM", "", "no kind of memory")]
#[case("module_id=3;", "", "no module")]
#[case("alloced_peak_size=40;", "", "lacks")]
#[case("free_cnt", "alloc_cnt", "twice")]
fn says_why_a_record_is_unreadable(#[case] from: &str, #[case] to: &str, #[case] reason: &str) {
    let damaged = line(&MANUAL.replace(from, to));
    let (summary, records) = read(format!("\n{damaged}"));
    assert!(records.is_empty() && !summary.measured());
    let [record] = &summary.unreadable[..] else { panic!("{summary:?}") };
    assert!(record.reason.contains(reason), "{record:?}");
    assert_eq!((record.place.line, record.text.as_str()), (2, damaged.trim()));
}

#[test]
fn records_are_found_behind_a_long_line_of_false_hits() {
    for repeats in (0..400).step_by(7) {
        let noise = "mem stats [PID: ".repeat(repeats);
        assert_reads_all_forms(format!("{noise}{}", all_forms()), &noise);
        assert_eq!(read(format!("{noise}EI0006: waited")).0.counts.messages, 1);
    }
}

#[test]
fn a_bare_message_borrows_no_header() {
    let log = format!("{}started\nHOST_MEM Cached_size:5Bytes\n", header("INFO", "GE", 8, 0));
    assert_eq!(read(log).1, [json!({"pid": null, "attr": "HOST_MEM", "dev": null, "cached": 5})]);
}

#[test]
fn the_command_that_found_the_records_is_no_record() {
    let commands = "$ grep -rn _svm_mem_stats_show .\n$ grep -i 'mem stats\\|Cached_size:' *.log\n";
    assert_reads_all_forms(format!("{commands}{}{commands}", all_forms()), "with commands");
}

#[rstest]
#[case::kernel(
    "[ 81.5] [ascend] hostpid=70 logic_id=dev2 mem_type=MEM_DEV_HUGE_HBM module_name=APP module_id=33 \
    current_alloced_size=1 alloced_peak_size=2 alloc_cnt=3 free_cnt=4\n"
)]
#[case::kernel_columns(
    "[ 81.5] [ascend] Hostpid Devid Mem_type Module_name Module_id Current_alloced_size(Bytes) \
    Alloced_peak_size(Bytes) Alloc_cnt Free_cnt\n[ 81.6] [ascend]70 dev2 MEM_DEV_HUGE_HBM APP 33 1 2 3 4\n"
)]
#[case::proc_file(
    "Mem stats(Bytes):\r\nDevid  Mem_type  Module_name  Module_id  Current_alloced_size  Alloced_peak_size  \
    Alloc_cnt  Free_cnt\r\nHostpid=69\r\nHostpid=70\r\ndev2   MEM_DEV_HUGE_HBM   APP   33   1   2   3   4   \r\n"
)]
fn reads_the_kernels_counters(#[case] text: &str) {
    let (summary, records) = read(format!("{text}{}", line(CACHED)));
    let record = json!({"pid": 70, "attr": "MEM_DEV_HUGE_HBM", "dev": 2, "module": "APP", "module_id": 33,
        "current": 1, "peak": 2, "alloc_cnt": 3, "free_cnt": 4});
    assert_eq!((records, summary.unreadable), (vec![record, expected()[4].clone()], vec![]));

    let (summary, records) = read(&text[..text.rfind('3').unwrap()]);
    assert_eq!((records.len(), summary.counts.unreadable), (0, 1));
}

#[test]
fn no_record_is_lost_or_repeated_between_blocks() {
    const ROUNDS: u64 = 1500;
    let round = |index| {
        let wrapped = held(7, 0, "DEV_MEM dev0", ("APP", 33), index).replace("; ", ";\n ");
        format!("{}\n{wrapped}\x1b[31m{}\x1b[0m", "x".repeat(index as usize % 997), error(7, 0, "failed"))
    };
    let long_line = "y".repeat(300_000);
    let log = format!("{}{long_line}{}", (0..ROUNDS).map(round).collect::<String>(), &line(OLD)[..150]);
    let (summary, records) = read(log);
    assert!(records.iter().map(|record| record["peak"].as_u64().unwrap()).eq(0..ROUNDS));
    assert_eq!((summary.counts.errors, unreadable_lines(&summary)), (ROUNDS, vec![ROUNDS * 8 + 1]));
}

#[test]
fn a_stream_may_arrive_one_byte_at_a_time() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }
    for (how, bytes) in saved_forms(&all_forms()) {
        let mut records = Vec::new();
        Summary::default()
            .add_stream(how, Trickle(&bytes), &mut |record| records.push(json!(record)))
            .unwrap();
        assert_eq!(records, expected(), "{how}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn spliced_logs_are_reported_as_plain_text(splices in prop::collection::vec(any::<(Index, u8, u8)>(), 1..40)) {
        let source = all_forms() + &error(7, 0, "CMD information op check fail. local[1], remote[2] errNo[0x0000000005000007]")
            + "[PID: 7] Title(EI0006): waited\n Mem_type Alloced_peak_size\ndev0 DEV_MEM APP 33 1 2 3 4\n";
        let mut log = Vec::new();
        for (start, length, noise) in splices {
            log.extend(source.bytes().skip(start.index(source.len())).take(2 * usize::from(length)).chain([noise]));
        }
        let (run, baseline) = (read(log).0, read(&source).0);
        let report = Report { run: &run, baseline: Some(&baseline), reference: Reference::default(), capacity: "1MiB".parse().ok() };
        let mut text = Vec::new();
        report.write_text(&mut text).unwrap();
        prop_assert!(String::from_utf8(text).unwrap().chars().all(|c| c == '\n' || !c.is_control()));
        report.write_json(&mut Vec::new()).unwrap();
    }
}
