//! Logs as they are saved, pasted, mixed and cut.

use std::io::{self, Read};

use rankle_explain::Logs;
use rstest::rstest;

use crate::{TABLES, causes, explain};

const PORT: &str = "a:71:71 [0] misc/socket.cc:9 NCCL WARN Call to bind failed : Address already in use";

#[rstest]
#[case::srun_label("ok\n 12: LINE\n")]
#[case::tagged("ok\n[1,12]<stderr>:LINE\n")]
#[case::colour("ok\n\x1b[36m(Worker pid=7)\x1b[0m \x1b[31mLINE\x1b[0m\n")]
#[case::crlf("ok\r\nLINE\r\n")]
#[case::only_carriage_returns("ok\rLINE\r")]
#[case::after_a_progress_bar("ok\n10%\r20%\rLINE\n")]
#[case::nuls("ok\n\0\0\0LINE\0\0")]
#[case::glued_to_information("ok\nb:72:72 [1] NCCL INFO Channel 00LINE")]
fn finds_the_line_among(#[case] log: &str) {
    let found = explain(&[log.replace("LINE", PORT)]);
    assert_eq!(found.causes[0].to_string(), "occupied_port (nccl), at 0:2");
    assert!(found.causes[0].quote.text.ends_with(PORT), "{found:?}");
    assert_eq!(found.lines, 2);
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    for (form, bytes) in crate::save::saved_forms(&format!("start\n{PORT}\n")) {
        assert_eq!(causes(&[bytes]), ["occupied_port (nccl), at 0:2"], "{form}");
    }
}

#[rstest]
fn a_line_may_be_wrapped_anywhere(#[values("\n", "\r\n    ")] line_break: &str) {
    for column in 1..PORT.len() {
        let log = [&PORT[..column], line_break, &PORT[column..]].concat();
        assert_eq!(explain(&[&log]).causes.len(), 1, "{log}");
    }
}

#[rstest]
fn each_line_of_a_wrapped_phrase_may_have_its_ranks_prefix(
    #[values(" 1: ", "[1] ", "[1,1]<stderr>:", "[rank1]: ")] prefix: &str,
) {
    let log = format!(
        "{prefix}prterun has exited due to process rank 1 on node a exiting\n{prefix}improperly. There are three reasons"
    );
    assert_eq!(causes(&[log]), ["missing_finalize (mpi), at 0:1"]);
}

#[test]
fn an_error_that_a_program_has_caught_is_not_blamed() {
    assert!(causes(&["WARNING: caught CUDA out of memory. Tried to allocate 2.00 GiB; retrying"]).is_empty());
}

#[test]
fn a_cut_line_counts_only_if_its_phrase_is_whole() {
    assert_eq!(causes(&[&PORT[39..]]), ["occupied_port (nccl), at 0:1"]);
    assert!(causes(&[&PORT[..70]]).is_empty());
}

/// The first block ends at 320 KiB, and is searched up to 258 KiB.
#[rstest]
fn a_line_is_found_across_the_borders_of_blocks(
    #[values(256 << 10, 258 << 10, 320 << 10)] border: usize,
    #[values(0, (64 << 10) - 10, 300 << 10)] after: usize,
) {
    for overhang in [3, 17, 35] {
        let before = border + overhang - PORT.len();
        let log = ["step 1\n".repeat(before / 7), " ".repeat(before % 7), PORT.into(), "\n".repeat(after)];
        assert_eq!(causes(&[log.concat()]), [format!("occupied_port (nccl), at 0:{}", before / 7 + 1)]);
    }
}

#[test]
fn only_a_part_of_a_very_long_line_is_quoted() {
    let found = explain(&[["x".repeat(1 << 20), PORT.into(), "y".repeat(1 << 20)].concat()]);
    let quote = &found.causes[0].quote;
    assert!(quote.line == 1 && quote.text.contains(PORT) && quote.text.len() < 700, "{quote:?}");
}

#[test]
fn what_was_read_before_an_error_counts() {
    struct Broken;

    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
    let mut logs = Logs::new(&TABLES);
    assert!(logs.add("log", PORT.as_bytes().chain(Broken)).is_err());
    assert_eq!(logs.explain().causes.len(), 1);
}

#[rstest]
fn the_last_line_counts_whichever_break_ends_it(#[values("a\rb\n", "a\nb\r", "a\rb\r\n")] log: &str) {
    assert_eq!(explain(&[log]).lines, 2);
}
