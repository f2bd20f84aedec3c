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
    assert_eq!(fits, [(1, 110, false, "HCCL", 60), (0, 100, true, "APP", 100)]);
}
