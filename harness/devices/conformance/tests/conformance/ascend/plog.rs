//! What the virtual NPU writes into the process log.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use rankle_device_model::{CannInstallation, Config};
use regex::Regex;

use super::hal::{back, reserve, try_create};
use super::{ACL, ALLOCATION_FAILED, allocate, start};
use crate::backend::use_devices;
use crate::peer::{self, Peer};
use crate::{MIB, get, ok, status, this_program};

/// The messages in one of the two logs, whose headers must all be well formed.
fn messages(log: &str, level: &str) -> Vec<String> {
    let folder =
        PathBuf::from(std::env::var_os(CannInstallation::LOG_VARIABLE).unwrap()).join(log).join("plog");
    let name = Regex::new(r"^plog-\d+_\d{17}\.log$").unwrap();
    let time = r"\d{4}-\d\d-\d\d-\d\d:\d\d:\d\d\.\d{3}\.\d{3}";
    let record =
        format!(r"^\[{level}\] DRV\(\d+,[\w-]+\):{time} \[rankle_virtual_device:0\](?:\[[^\]]+\]){{5}}(.*)$");
    let record = Regex::new(&record).unwrap();
    let mut messages = Vec::new();
    for file in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
        assert!(name.is_match(file.file_name().to_str().unwrap()), "{file:?}");
        let text = fs::read_to_string(file.path()).unwrap();
        messages.extend(text.lines().map(|line| record.captures(line).expect(line)[1].to_owned()));
    }
    messages
}

fn row(
    attribute: &str,
    (module, id): (&str, u32),
    [current, peak, allocations, frees]: [usize; 4],
) -> String {
    format!(
        "{attribute} Mem stats (Bytes). (module_name={module}; module_id={id}; current_alloced_size={current}; \
         allocated_peak_size={peak}; alloc_cnt={allocations}; free_cnt={frees})"
    )
}

const APP: (&str, u32) = ("APP", 33);
const ASCENDCL: (&str, u32) = ("ASCENDCL", 48);
const CLOSED: &str = "DrvMemDeviceClose. (devid=0)";
const HUGE: &str = "MEM_DEV_HUGE_HBM dev0";

pub fn closing_logs_what_is_left() {
    start();
    ok!(ACL.aclrtFreeHost(get!(usize: ACL.aclrtMallocHost(MIB))));
    allocate(1000);
    allocate(3 * MIB);
    ok!(ACL.aclrtFree(allocate(2 * MIB)));
    back(reserve(2 * MIB), 2 * MIB);
    assert_eq!(messages("run", "INFO"), [""; 0]);
    ok!(ACL.aclrtResetDevice(0i32));
    let expected = [
        CLOSED.to_owned(),
        row("HOST_MEM", APP, [0, MIB, 1, 1]),
        row("MEM_DEV_SMALL_HBM dev0", APP, [1024, 1024, 1, 0]),
        row(HUGE, APP, [4 * MIB, 6 * MIB, 2, 1]),
        row(HUGE, ASCENDCL, [2 * MIB, 2 * MIB, 1, 0]),
    ];
    assert_eq!(messages("run", "INFO"), expected);
}

pub fn a_failed_allocation_logs_who_has_the_memory() {
    const OUT_OF_MEMORY: i32 = 6;

    use_devices(Config { capacity: 8 * MIB as u64, ..Config::default() });
    start();
    allocate(6 * MIB);
    assert_eq!(status!(ACL.aclrtMalloc(&mut 0usize, 4 * MIB, 0i32)), ALLOCATION_FAILED);
    assert_eq!(try_create(4 * MIB), Err(OUT_OF_MEMORY));
    assert_eq!(messages("run", "INFO"), vec![row(HUGE, APP, [6 * MIB, 6 * MIB, 1, 0]); 2]);
    let error = |(_, module)| {
        format!(
            "The device is out of memory. (ret=6; size=4194304; free=2097152; devid=0; module_id={module})"
        )
    };
    assert_eq!(messages("debug", "ERROR"), [APP, ASCENDCL].map(error));
}

pub fn an_exit_logs_and_a_kill_does_not() {
    const LEAKER: &str = "ascend::plog::leaker";

    drop(Peer::start(LEAKER, &[]));
    assert_eq!(messages("run", "INFO"), [""; 0]);
    // With input that never ends, it does not pause.
    let zeros = fs::File::open("/dev/zero").unwrap();
    assert!(this_program(LEAKER).stdin(zeros).stdout(Stdio::null()).status().unwrap().success());
    assert_eq!(messages("run", "INFO"), [CLOSED.to_owned(), row(HUGE, APP, [2 * MIB, 2 * MIB, 1, 0])]);
}

pub fn leaker() {
    start();
    allocate(2 * MIB);
    peer::pause();
}
