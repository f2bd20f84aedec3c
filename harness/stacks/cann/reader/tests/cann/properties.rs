//! Random logs and tables: written as the vendor does, and read back.

use std::collections::BTreeMap;
use std::io::{self, Read};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rankle_formats::diagnosis::Cause;
use rankle_formats::dram::{HostMemory, WINDOWS};
use rankle_formats::errmsg;
use rankle_formats::npu_smi::{Groups, Info};
use rankle_formats::plog::{Amount, Summary};
use rankle_protocol::units::ByteUnits;
use rankle_text::input;
use serde_json::json;

use crate::read;
use crate::save::saved_forms;
use crate::write::{error, header, held};

const MODULES: [(&str, u32); 3] = [("APP", 33), ("GE", 45), ("HCCL", 3)];
/// The scanner's, whose edges the logs here straddle.
const BLOCK: usize = 128 << 10;

#[derive(Debug, Clone)]
enum Said {
    Holds((&'static str, u32), u64),
    Error,
    Other(String),
}

/// A pid, a second, and what the process logged then.
type Log = Vec<(u32, u32, Said)>;

fn log() -> impl Strategy<Value = Log> {
    let said = prop_oneof![
        (select(&MODULES), any::<u64>(), 0..64)
            .prop_map(|(module, peak, shift)| Said::Holds(module, peak >> shift)),
        Just(Said::Error),
        "(mem size|em stats|ERROR|9999|[a-z0-9=;(). 内]){0,20}".prop_map(Said::Other),
    ];
    prop::collection::vec((1..4_u32, 0..8_u32, said), 1..24)
}

fn written(log: &Log) -> String {
    let line = |(pid, second, said): &(u32, u32, Said)| match said {
        Said::Holds(module, peak) => held(*pid, *second, "DEV_MEM dev0", *module, *peak),
        Said::Error => error(*pid, *second, "failed"),
        Said::Other(text) => format!("{}[a.cc:1]{text}\n", header("INFO", "GE", *pid, *second)),
    };
    log.iter().map(line).collect()
}

/// Gives as many bytes at a time as a pipe might.
struct Pieces<'a, I>(&'a [u8], I);

impl<I: Iterator<Item = u64>> Read for Pieces<'_, I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.1.next() {
            Some(length) => self.0.by_ref().take(length).read(buffer),
            None => self.0.read(buffer),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_summary_has_the_latest_peaks_and_the_earliest_error_wherever_a_block_ends(log in log(), edge: Index) {
        let text = written(&log);
        // The scanner stops 2 KiB short of a block's end, and keeps as much again.
        let empty_lines = BLOCK - edge.index(text.len() + (4 << 10));
        let summary = read("\n".repeat(empty_lines) + &text).0;

        let mut by_time = Vec::from_iter((empty_lines as u64 + 1..).zip(&log));
        by_time.sort_by_key(|(_, (_, second, _))| *second);
        let (mut peaks, mut errors) = (BTreeMap::new(), Vec::new());
        for (line, (pid, _, said)) in by_time {
            match said {
                Said::Holds((_, id), peak) => _ = peaks.insert((*pid, *id), *peak),
                Said::Error => errors.push((*pid, line)),
                Said::Other(_) => {}
            }
        }
        let rows = summary.processes().flat_map(|process| process.rows.iter().map(|row| match row.amount {
            Amount::Allocated { module_id, peak, .. } => ((process.pid.unwrap(), module_id), peak),
            other => panic!("{other:?}"),
        }));
        prop_assert_eq!(Vec::from_iter(rows), Vec::from_iter(peaks));
        prop_assert_eq!((summary.counts.errors, summary.counts.unreadable), (errors.len() as u64, 0));
        prop_assert_eq!(summary.first_error.map(|it| (it.pid, it.place.line)), errors.first().copied());
    }

    #[test]
    fn a_log_reads_the_same_however_it_is_saved_and_delivered(
        log in log(),
        form: Index,
        lengths in prop::collection::vec(1..200_u64, 0..60),
    ) {
        let text = written(&log);
        let (how, bytes) = form.get(&saved_forms(&text)).clone();
        let (mut summary, mut records) = (Summary::default(), Vec::new());
        summary.add_stream("log", Pieces(&bytes, lengths.into_iter()), &mut |it| records.push(json!(it))).unwrap();
        prop_assert_eq!(format!("{:?}", (summary, records)), format!("{:?}", read(text)), "{}", how);
    }

    #[test]
    fn a_cut_log_gives_the_records_that_are_whole(log in log(), cut: Index) {
        let text = written(&log);
        let kept = &text.as_bytes()[..cut.index(text.len())];
        let whole = String::from_utf8_lossy(kept).matches("free_cnt=12)").count();
        prop_assert_eq!(&read(kept).1, &read(&text).1[..whole]);
    }

    #[test]
    fn error_messages_are_found_under_any_prefix_alone_and_in_a_log(
        sent in prop::collection::vec((select(&["EI0006", "EI0020", "EL0004", "EZ9999"]), any::<bool>(), 1..u16::MAX, 0..4_usize), 1..6),
        prefix in r"|\[rank[0-9]\]: |\(Worker pid=[0-9]{3}\) |\[SHMEM\] ",
    ) {
        let mut log = String::new();
        for (pid, &(code, titled, port, details)) in sent.iter().enumerate() {
            let lead = format!("[PID: {pid}] 2025-01-31-09:30:00.001.002");
            let start = if titled { format!("{lead} Some_Title({code}):") } else { format!("{code}: {lead}") };
            log += &format!("{prefix}{start} address a and port {port} have already been bound\n");
            log += &format!("{prefix}    Solution: wait\n").repeat(details);
            log += &format!("{prefix}step {pid} is over\n");
        }
        let found = errmsg::messages(&log);
        prop_assert_eq!(found.len(), sent.len());
        for ((pid, it), (code, titled, port, details)) in (0..).zip(&found).zip(sent) {
            prop_assert_eq!((&*it.code, it.pid, it.title.is_some(), it.details.len()), (code, Some(pid), titled, details));
            prop_assert_eq!((it.diagnosis.port, it.diagnosis.causes.first().copied()), (Some(port), Cause::of_code(code)));
        }
        prop_assert_eq!(Vec::from_iter(read(log).0.messages.into_iter().map(|(_, it)| it)), found);
    }

    #[test]
    fn a_table_of_any_widths_is_read_and_a_cut_one_gives_no_wrong_figure(
        cards in prop::collection::vec((0..100_000_u64, 1..100_000_u64, 1..u32::MAX, "[a-z][a-z0-9/.]{0,14}"), 1..5),
        [gap, pad] in [" {1,9}", " {0,3}"],
        form: Index,
        cut: Index,
    ) {
        let (mut chips, mut processes) = (String::new(), String::new());
        for (npu, (used, total, pid, name)) in cards.iter().enumerate() {
            chips += &format!("|{pad}{npu}{gap}910B3{pad}| OK{gap}| 90.5{gap}41{gap}0{pad}/ 0{pad}|\n");
            chips += &format!("| 0{gap}| 0000:C1:00.0{pad}| 0{gap}0 / 0{gap}{used}{pad}/{pad}{total}{pad}|\n+===+\n");
            processes += &format!("|{pad}{npu}{gap}0 |{pad}{pid}{gap}| {name}{gap}|{pad}{used}{pad}|\n");
        }
        let table = format!("{chips}| NPU Chip | Process id | Process name | Process memory(MB) |\n{processes}");
        let info: Info = input::read(&form.get(&saved_forms(&table)).1[..], 1 << 20).unwrap().parse().unwrap();
        prop_assert_eq!((info.chips.len(), info.processes.len()), (cards.len(), cards.len()));
        for (((npu, chip), process), (used, total, pid, name)) in (0..).zip(&info.chips).zip(&info.processes).zip(cards) {
            prop_assert_eq!((chip.npu, chip.used, chip.total), (npu, used.mib(), total.mib()));
            prop_assert_eq!((process.npu, process.pid, &process.name, process.used), (npu, pid, &name, used.mib()));
        }
        if let Ok(part) = table[..cut.index(table.len())].parse::<Info>() {
            prop_assert!(info.chips.starts_with(&part.chips) && info.processes.starts_with(&part.processes));
        }
    }

    #[test]
    fn a_topology_gives_back_any_partition_of_the_devices(
        group_of in prop::collection::btree_map(0..32_u32, 0..3, 1..10),
        near in select(&["HCCS", "HCCS_SW", "SIO"]),
        far in select(&["PIX", "PHB", "SYS"]),
        cut: Index,
    ) {
        let mut table = String::from_iter(group_of.keys().map(|device| format!("\tNPU{device}"))) + "\n";
        let mut expected = BTreeMap::<_, Vec<u32>>::new();
        for (from, group) in &group_of {
            let link = |(to, other)| if to == from { "X" } else if other == group { near } else { far };
            table += &format!("NPU{from} {}\n", Vec::from_iter(group_of.iter().map(link)).join("  "));
            expected.entry(group).or_default().push(*from);
        }
        let mut expected = Vec::from_iter(expected.into_values());
        expected.sort();
        let groups = Groups::from_topology(&table).unwrap();
        prop_assert_eq!(groups.all(), expected);
        prop_assert!(Groups::from_topology(&table[..cut.index(table.len())]).ok().is_none_or(|it| it == groups));
    }

    #[test]
    fn memory_in_the_windows_is_counted_once_in_either_form_of_lsmem(
        rows in prop::collection::vec((0..4_usize, -300..700_i64, 1..400_i64, any::<bool>()), 1..8),
    ) {
        const GIB: u64 = 1 << 30;
        let rows = Vec::from_iter(rows.into_iter().map(|(window, offset, length, online)| {
            let first = (WINDOWS[window].start / GIB).saturating_add_signed(offset);
            (first..first + length as u64, online)
        }));
        let is_online = |block: &u64| rows.iter().any(|(blocks, online)| *online && blocks.contains(block));
        let expected = WINDOWS.map(|it| ((it.start / GIB..it.end / GIB).filter(is_online).count() as u64).gib());
        let cells = rows.iter().map(|(blocks, online)| {
            (format!("{:#018x}-{:#018x}", blocks.start * GIB, blocks.end * GIB - 1), if *online { "online" } else { "offline" })
        });
        let table = String::from_iter(cells.clone().map(|(range, state)| format!("{range} 2G {state} yes 1-2\n")));
        let listing = json!({"memory": Vec::from_iter(cells.map(|(range, state)| json!({"range": range, "state": state})))});
        for text in [table, listing.to_string()] {
            prop_assert_eq!(text.parse::<HostMemory>().unwrap().in_windows(), expected);
        }
    }
}
