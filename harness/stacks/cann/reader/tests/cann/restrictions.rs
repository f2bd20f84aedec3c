//! SHMEM's usage restrictions: the 910B's groups and the 910C's windows.

use rankle_formats::dram::{HostMemory, Shortfall};
use rankle_formats::npu_smi::{Groups, Misplaced};
use rankle_protocol::units::{ByteUnits, Bytes};
use rstest::rstest;

fn matrix(label: &str, devices: &[u32], link: fn(u32, u32) -> &'static str) -> String {
    let heading: String = devices.iter().map(|device| format!(" {label}{device}")).collect();
    let row = |&from: &u32| {
        let cells: Vec<_> = devices.iter().map(|&to| if from == to { "X" } else { link(from, to) }).collect();
        format!("{label}{from}  {}  0-23,48-71\r\n", cells.join("\t"))
    };
    let rows: String = devices.iter().map(row).collect();
    format!("$ npu-smi info -t topo\n\t{heading} CPU Affinity\n{rows}\nLegend:\n  X = Self\n")
}

fn eights(a: u32, b: u32) -> &'static str {
    if a / 8 == b / 8 { "HCCS" } else { ["PIX", "PHB", "SYS"][(a + b) as usize % 3] }
}

#[test]
fn a_job_stays_in_one_group_of_sixteen_cards() {
    let devices: Vec<_> = (0..16).collect();
    let groups = Groups::from_topology(&matrix("NPU", &devices, eights)).unwrap();
    assert_eq!(groups.all(), [&devices[..8], &devices[8..]]);
    assert_eq!(groups, Groups::of_910b(0..16));
    assert_eq!((groups.check(&[0, 7]), groups.check(&[15, 8]), groups.check(&[])), (Ok(()), Ok(()), Ok(())));
    assert_eq!(groups.check(&[6, 7, 8]), Err(Misplaced::Apart(6, 8)));
    assert_eq!(groups.check(&[0, 16]), Err(Misplaced::Unknown(16)));
    assert_eq!(groups.place(9), Err(Misplaced::TooMany { wanted: 9, largest: 8 }));
}

#[rstest]
#[case::container(matrix("NPU", &[6, 9, 12], eights), Some([9, 12]))]
#[case::a3(matrix("Phy-ID", &[7, 8, 9], |a, b| if a / 2 == b / 2 { "SIO" } else { "HCCS_SW" }), Some([7, 8]))]
#[case::pcie_only(matrix("NPU", &[0, 1, 2], |_, _| "PHB"), None)]
fn places_two_ranks(#[case] topology: String, #[case] devices: Option<[u32; 2]>) {
    assert_eq!(Groups::from_topology(&topology).unwrap().place(2).ok(), devices.as_ref().map(|it| &it[..]));
}

#[rstest]
#[case("This device does not support querying topo.", "does not support")]
#[case("NPU0 NPU1\nNPU0 X HCCS\n", "line 1 names devices that have no row")]
#[case("NPU0 NPU1\nNPU0 X HCCS\nNPU1 HC", "line 3 is cut short")]
#[case("NPU0 NPU1\nNPU0 X NEW\nNPU1 NEW X", "unknown kind of link")]
#[case("NPU0 X HCCS\nNPU1 HCCS X", "no table")]
fn refuses_what_is_no_whole_matrix(#[case] text: &str, #[case] says: &str) {
    let error = Groups::from_topology(text).unwrap_err().to_string();
    assert!(error.contains(says), "{error}");
}

#[rstest]
#[case("910B3", Some(vec![vec![7], vec![8]]))]
#[case("Ascend910", None)]
fn without_a_matrix_only_a_910b_has_groups(#[case] name: &str, #[case] groups: Option<Vec<Vec<u32>>>) {
    let table =
        [7, 8].map(|npu| format!("| {npu} {name} | OK | 0 / 0 |\n| 0 | 0000:02:00.0 | 5 / 64 |\n")).concat();
    assert_eq!(Groups::from_info(&table.parse().unwrap()).map(|it| it.all().to_vec()), groups);
}

#[rstest]
#[case::below("0x0-0x2957fffffff 2T online", [0; 4])]
#[case::first_byte("0x0-0x29580000000 2T online", [1, 0, 0, 0])]
#[case::last_byte("0x1b3ffffffff-0x1b3ffffffff\n0x1b3fffffffff-0x1c0000000000", [0, 0, 0, 1])]
#[case::everything("0x0-0xffffffffffff", [682 << 30; 4])]
#[case::offline("RANGE STATE\n0xa9580000000-0xa95800000ff offline\n0x129580000000-0x1295800000ff online\n\n\
    Total offline memory: 256B", [0, 0, 256, 0])]
#[case::twice("0xa9580000000-0xa95800000ff\n0xa9580000000-0xa958000000f", [0, 256, 0, 0])]
#[case::json(r#"$ lsmem -J
    {"memory": [{"state": "offline", "range": "0x29580000000-0x295800000ff"},
    {"range": "0xa9580000000-0xa95800000ff", "size": "256B", "state": "online"}]} $"#, [0, 256, 0, 0])]
fn counts_the_memory_in_each_window(#[case] lsmem: &str, #[case] bytes: [u64; 4]) {
    assert_eq!(lsmem.parse::<HostMemory>().unwrap().in_windows(), bytes.map(Bytes));
}

#[test]
fn holds_the_windows_against_local_mem_size() {
    let gibibyte: HostMemory = "0x29580000000-0x295bfffffff".parse().unwrap();
    assert_eq!([506, 508, 1024].map(|size| gibibyte.heaps_of(size.mib())), [Ok(2), Ok(1), Ok(0)]);
    assert_eq!(
        gibibyte.heaps_of(1026.mib()),
        Err(Shortfall { reachable: 1.gib(), local_mem_size: 1026.mib() })
    );
    assert!("0x0-0xfffffff".parse::<HostMemory>().unwrap().heaps_of(Bytes(0)).is_err());
}

#[rstest]
#[case("lsmem: This system does not support memory blocks", "does not support")]
#[case("0x0000029580000000-0x00000295", "is not an address range")]
#[case(r#"{"memory": [{"size": 5}]}"#, "missing field `range`")]
#[case(r#"{"memory": [{"range": "0x0-0xf", "state": "up"}]}"#, "unknown variant `up`")]
fn unreadable_memory_is_not_taken_for_none(#[case] text: &str, #[case] says: &str) {
    let error = text.parse::<HostMemory>().unwrap_err().to_string();
    assert!(error.contains(says), "{error}");
}
