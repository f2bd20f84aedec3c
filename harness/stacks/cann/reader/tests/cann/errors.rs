//! Chains of errors in plog, and the texts of `aclGetRecentErrMsg`.

use rankle_formats::diagnosis::Diagnosis;
use rankle_formats::errmsg::messages;
use rstest::rstest;

use crate::read;
use crate::save::saved_forms;
use crate::write::error;

#[test]
fn the_first_error_is_the_earliest_of_any_process() {
    let log =
        [error(5, 9, "follows"), error(6, 4, "passes it on"), error(6, 3, "began"), error(6, 3, "same time")];
    for (how, bytes) in saved_forms(&log.concat()) {
        let summary = read(bytes).0;
        let first = summary.first_error.as_ref().unwrap();
        assert_eq!((first.message.as_str(), first.place.line), ("[comm.cc:7] [6]began", 3), "{how}");
        assert_eq!(first.time.unwrap().to_string(), "2025-01-31-09:30:03.001.002");
        let chains = summary.processes().map(|it| (it.errors, it.chain.as_ref().unwrap().first.place.line));
        assert_eq!(chains.collect::<Vec<_>>(), [(1, 1), (3, 3)], "{how}");
    }
}

#[rstest]
#[case::glued("\n", "")]
#[case::wrapped("] [5]", "]\r\n    [5]")]
#[case::header_broken_in_its_time("09:30", "09:\n30")]
#[case::wrapped_with_carriage_returns("] [5]", "]\r    [5]")]
#[case::wrapped_on_a_web_page("] [5]", "]\n\u{a0}\u{a0}[5]")]
#[case::no_break_spaces(" ", "\u{a0}")]
#[case::other_hyphens("2025-01-31-", "2025‑01‑31‑")]
#[case::spelled_out_colour("ERROR]", "ERROR]\\x1b[0m")]
#[case::a_frameworks_errors_between("\n", "\n[ERROR] 2025-01-31 (PID:5) call failed\n")]
fn errors_are_found_in_pastes(#[case] from: &str, #[case] to: &str) {
    let summary = read((error(5, 2, "two") + &error(5, 1, "one")).replace(from, to)).0;
    assert_eq!((summary.counts.errors, summary.counts.unreadable), (2, 0));
    assert_eq!(summary.first_error.unwrap().message, "[comm.cc:7] [5]one");
}

#[test]
fn a_connect_timeout_names_its_link() {
    let log = [
        "---------CONNECT TIMEOUT DETECT RESULT---------",
        "-----------------------------------------------",
        "[InitChannelStage][RunFailed]Transport init error! createLink para:rank[0]-localUserrank[2]-\
         localIpAddr[192.0.2.10/2], remoteRank[1]-remoteUserrank[10]-remoteIpAddr[192.0.2.11/2], machineType[0]",
        "[Alloc]call trace: hcclRet -> 4",
    ];
    let summary = read(log.map(|message| error(5, 1, message)).concat()).0;
    let chain = summary.processes().next().unwrap().chain.as_ref().unwrap();
    assert_eq!(chain.diagnosis.to_string(), "link timeout; ranks 2 and 10; result 4");
}

#[rstest]
#[case("socket type[2], listen on ip[::1] and specific port[61000] fail.", "host port occupied; port 61000")]
#[case("socket type[1], listen on ip[::1] and specific port[16667] fail.", "npu port occupied; port 16667")]
#[case("socket type[1], listen on ip[::1] and specific port[16667] success", "")]
#[case(
    "create failed. (ret=6; size=2097152) runtime result = 207001",
    "out of memory; 2 MiB asked for; result 207001"
)]
#[case("copy failed. (size=0x100; timeout[5 ms])", "")]
#[case(
    "wait socket establish timeout, rank[3] timeout[300 s] ret[9]",
    "link timeout; waited 300 s; result 9"
)]
#[case(
    "fault_info[\"Failed to connect agent[2,11,]\"] rank num[12]",
    "ranks never joined; 12 ranks expected; missing 2, 11"
)]
#[case("[CreateLink][InitChannelStage][Timeout]SetMachinePara error.", "link timeout")]
#[case(
    "fails to connect to dstRank (server 192.0.2.1, device ID 0,3). Go on",
    "cannot reach server 192.0.2.1, device ID 0,3"
)]
#[case("connected rankinfo[LINE 1]: [0008],[0009];", "connected 8, 9")]
#[case(
    "CMD information root check fail. local[0], remote[3]",
    "argument mismatch; root is 0 here and 3 there"
)]
#[case(
    "parameter dataType, local rank fp16, remote rank int8.",
    "argument mismatch; dataType is fp16 here and int8 there"
)]
#[case("the parameter count is invalid", "")]
#[case("Environment variable [HCCL_ALGO] is invalid.", "bad environment; HCCL_ALGO")]
#[case("errNo[0x0000000005010013] hcclRet -> 19, ret[0] ret[4]", "result 19, then 4")]
fn reads_the_facts_in_an_error(#[case] text: &str, #[case] reading: &str) {
    let mut diagnosis = Diagnosis::default();
    diagnosis.add(text.as_bytes());
    assert_eq!(diagnosis.to_string(), reading);
}

#[rstest]
#[case("EI0002: stuck", None, false, None)]
#[case("EI0002: 2025-01-31-09:30:00.001.002 stuck", None, true, None)]
#[case("RuntimeError: EI0002: [PID: 44] 2025-01-31-09:30:00.001.002 stuck", Some(44), true, None)]
#[case("[PID: 44] 2025-01-31-09:30:00.001.002 Wait_Error(EI0002): stuck", Some(44), true, Some("Wait_Error"))]
#[case("[PID: 44] 2025-01-31 09:30:00.001 Wait_Error(EI0002): stuck", Some(44), true, Some("Wait_Error"))]
#[case("EI0002: [PID: 44] 2025/01/31 09:30:00 stuck", Some(44), true, None)]
#[case("[PID:44]2025-01-31-09:30:00.001.002Wait_Error(EI0002):stuck\r", Some(44), true, Some("Wait_Error"))]
fn reads_each_generation_of_message(
    #[case] text: &str,
    #[case] pid: Option<u32>,
    #[case] timed: bool,
    #[case] title: Option<&str>,
) {
    let [message] = &messages(text)[..] else { panic!("not one message") };
    assert_eq!((message.code.as_str(), message.text.as_str()), ("EI0002", "stuck"));
    assert_eq!((message.pid, message.time.is_some(), message.title.as_deref()), (pid, timed, title));
    assert_eq!(read(text).0.messages[0].1, *message);
}

#[test]
fn a_message_ends_where_other_output_begins() {
    let text = "see EI0006 in the manual\n\
        09:30:00 w1 EZ9999: Inner error.\n\
        09:30:01 w1         TraceBack (most recent call last):\n\
        09:30:01 w1 malloc, runtime result = 207001[FUNC:f][FILE:x.cc][LINE:1]\n\
        09:30:02 w1 retrying, ret[5]\n\
        EI0020: port\n";
    let found = messages(text);
    let found: Vec<_> =
        found.iter().map(|it| (it.code.as_str(), it.details.len(), it.diagnosis.to_string())).collect();
    assert_eq!(
        found,
        [("EZ9999", 2, "out of memory; result 207001".into()), ("EI0020", 0, "npu port occupied".into())]
    );
    let pasted = text.replace(' ', "\u{a0}").replace('\n', "\r");
    assert_eq!(messages(&pasted), messages(text));
    assert_eq!(read(pasted).0.messages[0].1, messages(text)[0]);
    assert_eq!(read(text.repeat(3)).0.messages.len(), 2);
}

#[test]
fn messages_that_name_no_process_are_told_apart_by_their_text() {
    assert_eq!(
        read("EI0005: count differs\nEI0005: type differs\nEI0005: count differs\n").0.messages.len(),
        2
    );
}
