//! Any bytes as a CANN log: read, compared with a good run, and printed.

#![no_main]

#[path = "../../../harness/text/tests/support/save.rs"]
mod save;
#[path = "../../../harness/stacks/cann/reader/tests/cann/write.rs"]
mod write;

use std::sync::LazyLock;

use rankle_formats::plog::{Reference, Report, Summary};
use rankle_fuzz::{check_json, check_text, sow};
use write::{error, header, held};

fn good_run() -> String {
    held(7, 0, "DEV_MEM dev0", ("APP", 33), 4096) + &held(7, 1, "MEM_HOST", ("HCCL", 3), 1 << 30)
}

fn seeds() -> Vec<Vec<u8>> {
    let logged = [
        "[_devmm_mem_stats_show 9]DEV_MEM dev1 mem stats(Bytes): module_name=GE, module_id=45 \
        current_alloced_size=1, alloced_peak_size=18446744073709551615.",
        "[curpid:7]DEV_PROC_MEM dev1 Mem stats (Bytes). (module_name=A; module_id=37; total_size=777)",
        "[cache_mem_stats_show]MEM_DEV_HUGE_HBM dev3 Cached_size:4096Bytes",
        "HCCL_BUFFSIZE set by environment to [200]M",
    ];
    let errors = [
        "socket type[2], listen on ip[::1] and specific port[61000] fail. (size=9) timeout[300 s] ret[9]",
        "Failed to connect agent[2,11,] rank num[12] connected rankinfo[LINE 1]: [0008],[0009];",
        "CMD information root check fail. local[0], remote[3] errNo[0x0000000005010013]\n  remote rank:[1]",
    ];
    let bare = [
        "hostpid=7 logic_id=dev2 mem_type=DEV_MEM module_name=APP module_id=33 current_alloced_size=1 \
        alloced_peak_size=2 alloc_cnt=3 free_cnt=4\n",
        "Devid Mem_type Alloced_peak_size\r\nHostpid=7\r\ndev2 DEV_MEM APP 33 1 2 3 4\r\n",
        "w1 [PID: 7] 2025-01-31-09:30:00.001.002 Title(EI0006): waited\nw1   Solution: x[LINE:1]\nEZ9999: y\n",
    ];
    let logged = logged.map(|text| format!("{}{text}\n", header("INFO", "DRV", 7, 2)));
    let texts = logged.into_iter().chain(errors.map(|text| error(7, 3, text))).chain(bare.map(String::from));
    let texts = texts.chain([good_run().replace("; ", ";\n> ").replace('_', "\\_")]).map(String::into_bytes);
    texts.chain(save::saved_forms(&good_run()).into_iter().map(|(_, bytes)| bytes)).collect()
}

fn read(log: &[u8]) -> Summary {
    let (mut summary, mut records) = (Summary::default(), 0);
    // What was read before a damaged archive ended is still reported.
    let _ = summary.add_stream("log", log, &mut |_| records += 1);
    assert_eq!(summary.counts.memory_records, records);
    summary
}

/// Blanks that take a log up to where the scanner's first block ends, less a few records.
const LEAD: usize = (126 << 10) - 300;

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |log: &[u8]| {
    static GOOD: LazyLock<Summary> = LazyLock::new(|| read(good_run().as_bytes()));
    let run = if log.len().is_multiple_of(16) { read(&[&vec![b' '; LEAD], log].concat()) } else { read(log) };
    for (run, baseline) in [(&run, &*GOOD), (&*GOOD, &run)] {
        let report = Report { run, baseline: Some(baseline), reference: Reference::default(), capacity: "1MiB".parse().ok() };
        check_text(|out| report.write_text(out));
        check_json(|out| report.write_json(out));
    }
});
