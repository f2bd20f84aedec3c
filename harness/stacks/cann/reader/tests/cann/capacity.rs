//! Peaks against the size of a device's memory.

use rankle_formats::plog::Capacity;
use rstest::rstest;

use crate::read;
use crate::write::held;

#[rstest]
#[case("64GiB", Some(64 << 30))]
#[case("64 GB", Some(64 << 30))]
#[case("65536MB", Some(64 << 30))]
#[case(" 1.5g ", Some(3 << 29))]
#[case("4096", Some(4096))]
#[case("4096 B", Some(4096))]
#[case("0GiB", None)]
#[case("GiB", None)]
#[case("1.2.3GiB", None)]
#[case("64XB", None)]
#[case("99999999999TiB", None)]
fn sizes_are_read_as_tools_print_them(#[case] text: &str, #[case] bytes: Option<u64>) {
    assert_eq!(text.parse::<Capacity>().ok().map(|it| it.0.0), bytes);
}

#[test]
fn a_device_holds_all_its_processes_and_page_kinds_but_no_host_memory() {
    let log = [
        held(1, 0, "MEM_DEV_HUGE_HBM dev0", ("APP", 33), 100),
        held(1, 0, "HOST_MEM", ("APP", 33), 5000),
        held(2, 0, "MEM_DEV_HUGE_HBM dev1", ("APP", 33), 50),
        held(2, 0, "MEM_DEV_HUGE_HBM dev1", ("HCCL", 3), 20),
        held(2, 0, "MEM_DEV_SMALL_HBM dev1", ("HCCL", 3), 20),
        held(3, 0, "MEM_DEV_HUGE_HBM dev1", ("HCCL", 3), 20),
    ];
    let summary = read(log.concat()).0;
    let fits = summary.fits("100".parse().unwrap());
    let fits = Vec::from_iter(fits.iter().map(|it| (it.dev, it.peak, it.fits, it.module, it.module_peak)));
    assert_eq!(fits, [(1, 110, Some(false), "HCCL", 60), (0, 100, Some(true), "APP", 100)]);
}

fn app(pid: u32, second: u32, peak: u64) -> String {
    held(pid, second, "DEV_MEM dev0", ("APP", 33), peak)
}

fn peaks(log: &str) -> Vec<(u64, Option<bool>)> {
    read(log).0.fits("100".parse().unwrap()).iter().map(|it| (it.peak, it.fits)).collect()
}

#[test]
fn a_peak_counts_although_the_device_was_opened_again() {
    assert_eq!(peaks(&(app(1, 0, 120) + &app(1, 5, 10))), [(120, Some(false))]);
}

#[test]
fn a_cut_record_leaves_it_open_unless_a_later_one_replaces_it() {
    let cut = |record: String| record[..record.find("current_").unwrap()].to_owned() + "\n";
    assert_eq!(peaks(&(app(1, 0, 10) + &cut(app(1, 5, 120)))), [(10, None)]);
    assert_eq!(peaks(&(cut(app(1, 0, 10)) + &app(1, 5, 20))), [(20, Some(true))]);
}

#[rstest]
#[case::grep("logs/n1/run/plog/plog-7_1.log:", "logs/n2/run/plog/plog-7_1.log:", 2)]
#[case::grep_with_numbers("n1/plog-7.log:3:", "n2/plog-7.log:14:", 2)]
#[case::pdsh("node1: ", "node2: ", 2)]
#[case::pdsh_and_grep("node1: /log/plog-7.log:", "node2: /log/plog-7.log:", 2)]
#[case::one_folder("log/run/plog/plog-7_1.log:", "log/debug/plog/plog-8_1.log:", 1)]
#[case::a_launcher("[rank0]: ", "[rank1]: ", 1)]
#[case::a_logger("stdout: ", "stderr: ", 1)]
fn prefixes_tell_nodes_apart(#[case] first: &str, #[case] second: &str, #[case] nodes: usize) {
    let log = [first, &app(7, 0, 60), second, &app(8, 0, 60)].concat();
    assert_eq!(peaks(&log), vec![(120 / nodes as u64, Some(nodes == 2)); nodes]);
}
