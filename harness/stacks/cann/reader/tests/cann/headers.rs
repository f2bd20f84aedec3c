//! Headers that are spelt otherwise, wrapped or damaged.

use rstest::rstest;

use crate::write::{error, header};
use crate::{read, unreadable_lines};

#[rstest]
#[case("2025-01-31 09:30:01.001.002", "001.002")]
#[case("2025-01-31\u{a0}09:30:01.001.002", "001.002")]
#[case("2025-01-31\n09:30:01.001.002", "001.002")]
#[case(" 2025/01/31 09:30:01.001002", "001.002")]
#[case("2025-01-31T09:30:01.001002999+08:00", "001.002")]
#[case("2025-01-31T09:30:01.5Z", "500.000")]
#[case("2025-01-31_09:30:01,120", "120.000")]
#[case("2025-01-31-09:30:01", "000.000")]
#[case("2025/1/31 9:30:01", "000.000")]
fn other_spellings_of_the_time(#[case] time: &str, #[case] fraction: &str) {
    let first = read(error(5, 1, "one").replace("2025-01-31-09:30:01.001.002", time)).0.first_error.unwrap();
    assert_eq!(first.time.unwrap().to_string(), format!("2025-01-31-09:30:01.{fraction}"));
    assert_eq!(first.message, "[comm.cc:7] [5]one");
}

#[test]
fn carriage_returns_among_line_feeds_are_not_counted() {
    let log = format!("start\n10%\r50%\r100%\n{}", error(5, 1, "one"));
    assert_eq!(read(log).0.first_error.unwrap().place.line, 3);
}

#[rstest]
fn only_the_level_is_damaged(
    #[values("ERR0R]", "[ERR0R]", "ERROR]", "[ERROR", "RROR]", "[error]", "x.log:[EROR]")] level: &str,
) {
    let damaged = error(6, 1, "one").replace("[ERROR]", level).replace("):", ") :");
    let summary = read(error(5, 2, "two") + &damaged).0;
    assert_eq!((summary.counts.errors, summary.counts.unreadable), (2, 0));
    let first = summary.first_error.unwrap();
    assert_eq!((first.pid, first.place.line, first.message.as_str()), (6, 2, "[comm.cc:7] [6]one"));
}

#[rstest]
#[case::cut_short("[ERROR] HCCL(12,pyth")]
#[case::no_level("CL(12,python3):2025-01-31-09:30:01.001.002 failed")]
#[case::only_the_time("1-31-09:30:01.001.002 [comm.cc:7] failed")]
#[case::no_pid("[ERROR] HCCL(,python3):2025-01-31-09:30:01.001.002 [comm.cc:7] failed")]
fn a_header_that_cannot_be_read_is_listed(#[case] line: &str) {
    assert_eq!(unreadable_lines(&read(format!("fine\n{line}\n")).0), [2]);
}

#[test]
fn no_damage_to_one_byte_of_a_header_loses_an_error() {
    let (record, quiet) = (error(5, 1, "one"), header("INFO", "GE", 5, 0) + "[graph.cc:1] fine\n");
    for place in 0..header("ERROR", "HCCL", 5, 1).len() {
        for (lost, added) in [(1, ""), (1, "#"), (1, "0"), (0, " "), (0, "\n"), (0, "x")] {
            let damaged = [&record[..place], added, &record[place + lost..]].concat();
            let counts = read([&quiet, &damaged, &quiet].map(String::as_str).concat()).0.counts;
            assert_eq!(counts.errors + counts.unreadable, 1, "{damaged}");
        }
    }
}

#[rstest]
fn other_records_are_passed_over(
    #[values("[INFO]", "[INF0]", "NFO]", "[IN\nFO]", "[TRACE]", "[7]", "a.log:[EVENT]")] level: &str,
) {
    let counts = read(error(5, 1, "fine").replace("[ERROR]", level)).0.counts;
    assert_eq!((counts.errors, counts.unreadable), (0, 0));
}

#[test]
fn a_damaged_header_is_found_once_wherever_a_block_ends() {
    let record = error(5, 1, "one").replace("ERROR", "ERR0R");
    for edge in [124 << 10, 126 << 10, 128 << 10] {
        for length in edge - 3..edge + 3 {
            let summary = read("x".repeat(length) + "\n" + &record + &"\n".repeat(8 << 10)).0;
            assert_eq!((summary.counts.errors, summary.first_error.unwrap().place.line), (1, 2));
        }
    }
}
