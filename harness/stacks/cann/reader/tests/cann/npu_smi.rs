//! The tables of `npu-smi`.

use rankle_formats::npu_smi::{Info, Model};
use rankle_protocol::units::ByteUnits;
use rankle_text::input;
use rstest::rstest;

use crate::save::saved_forms;

const TABLE: &str = "\
$ npu-smi info | tee cards.txt
| npu-smi 24.1.0   Version: 24.1.0 |
| NPU  Name | Health | Power(W) Temp(C) Hugepages-Usage(page)|
| Chip      | Bus-Id | AICore(%) Memory-Usage(MB) HBM-Usage(MB) |
+===========+========+======+
| 9  910B4  | OK | 80.1  39  0 / 0 |
| 0         | 0000:02:00.0 | 7  0 / 0  30001/ 32768 |
+===========+========+======+
| NPU  Chip | Process id | Process name | Process memory(MB) | Process id in container |
| 9    0    | 4100 | a/b c | 27000 | NA |
| No running processes found in NPU 10 |
";

#[test]
fn reads_a_table_however_it_is_saved() {
    for (how, bytes) in saved_forms(TABLE) {
        let info: Info = input::read(&bytes[..], 1 << 20).unwrap().parse().unwrap();
        let ([chip], [process]) = (&info.chips[..], &info.processes[..]) else { panic!("{how}: {info:?}") };
        assert_eq!(info.version.as_deref(), Some("24.1.0"));
        assert_eq!((chip.npu, chip.health.as_str(), chip.used, chip.total), (9, "OK", 30001.mib(), 32.gib()));
        assert_eq!(
            (process.npu, process.pid, process.name.as_str(), process.used),
            (9, 4100, "a/b c", 27000.mib())
        );
    }
}

#[rstest]
#[case(
    "| 3 Ascend910 | OK | - 40 0 / 0 |\n| 1 7 | 0000:02:00.0 | 0 0 / 0 5 / 64 |",
    Some(1),
    Some(7),
    Model::Ascend910C
)]
#[case(
    "| 3 910B1 | Alarm | 9.0 40 0 / 0 |\n| 0 | 0000:02:00.0 | 0 0 / 0 5 / 64 |",
    Some(0),
    None,
    Model::Ascend910B
)]
#[case("| 3 310P1 | OK | NA 40 0 / 0 |\n| 0 2 | 0000:02:00.0 | 0 5 / 64 |", Some(0), Some(2), Model::Other)]
#[case(
    "| 3 | Ascend950DT | OK | 9.0 40 0 / 0 |\n| | | 0000:02:00.0 | 0 0 / 0 5 / 64 |",
    None,
    None,
    Model::Other
)]
fn reads_each_card(
    #[case] rows: &str,
    #[case] die: Option<u32>,
    #[case] device: Option<u32>,
    #[case] model: Model,
) {
    let chip = rows.parse::<Info>().unwrap().chips.remove(0);
    assert_eq!((chip.npu, chip.chip, chip.device, Model::of(&chip.name)), (3, die, device, model));
    assert_eq!((chip.used, chip.total), (5.mib(), 64.mib()));
}

#[rstest]
#[case("dcmi init failed", "starts \"dcmi init failed\"")]
#[case(&TABLE[..TABLE.find("| 0    ").unwrap()], "line 6 lacks")]
#[case(&TABLE[..TABLE.find("768").unwrap()], "line 7 is not")]
#[case(&TABLE[..TABLE.find("000 | NA").unwrap()], "line 10 is cut short")]
fn refuses_what_is_no_whole_table(#[case] text: &str, #[case] says: &str) {
    let error = text.parse::<Info>().unwrap_err().to_string();
    assert!(error.contains(says), "{error}");
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let error = input::read(std::io::repeat(b'x'), 1024).unwrap_err();
    assert_eq!(error.to_string(), "it is larger than the limit of 1 KiB");
}
