//! Captured output as the record that rankle would have made of the same run.

use std::path::PathBuf;

use rankle::prelude::*;
use rankle::workload::{AfterFailure, Engine, Workload};
use rankle::{CaseResult, RankRecord, Record};
use rankle_protocol::event::{EndedBy, Event, Exit};
use serde_json::Value;

use crate::support::recorded::{error, hang, log, uneventful};

fn read(name: &str) -> Option<String> {
    let samples =
        PathBuf::from(std::env::var_os("RANKLE_SAMPLES").expect("RANKLE_SAMPLES names the samples"));
    Some(String::from_utf8_lossy(&std::fs::read(samples.join(name)).ok()?).into_owned())
}

pub fn judge(record: &Record) -> CaseResult {
    let control = Case::new("control", rankle::workload::Program::new("true"));
    rankle::judge(record, Some(&uneventful(&control, &[])))
}

/// From a status as Python gives it, where a signal is negative.
fn exit(status: i32) -> Exit {
    Exit {
        code: (status >= 0).then_some(status),
        signal: (status < 0).then_some(-status),
        by: EndedBy::Itself,
    }
}

/// A scenario of Ascend SHMEM, whose lines with `@` are the calls of the program that captured it.
pub fn aclshmem(case: &Case, scenario: &str) -> Record {
    let file = |name: &str| read(&format!("ascend-shmem/{scenario}/{name}"));
    let result: Value = serde_json::from_str(&file("result.json").expect(scenario)).unwrap();
    let library = result["config"]["lib"].as_str().unwrap_or("head/release");
    let (release, variant) = library.split_once('/').unwrap();
    let usual_backend = if result["config"]["v3"] == 1 { "legacy" } else { "vmm" };
    let soc = result["config"]["env"]["VACL_SOC"].as_str().unwrap_or("Ascend910B3");
    let notes = [
        ("build", if variant == "debug" { "debug" } else { "release" }),
        ("backend", if variant == "cann" { "cann" } else { usual_backend }),
        ("soc", soc),
    ];
    let mut record = uneventful(case, &[("aclshmem", release.strip_prefix('v').unwrap_or("1.5.2"))]);
    for (number, rank) in record.ranks.iter_mut().enumerate() {
        rank.events.extend(notes.map(|(name, value)| Event::Note { name: name.into(), value: value.into() }));
        let stopped = aclshmem_calls(case, &file(&format!("rank{number}.log")).unwrap_or_default(), rank);
        match result["ranks"][number]["exit"].as_i64().unwrap_or_default() {
            124 if !stopped => record.ending = hang(rank, "aclshmemx_init_attr"),
            status => rank.exit = exit(if stopped { 1 } else { status as i32 }),
        }
    }
    record
}

/// Reads as far as the case's workload would have gone, and says whether it would have stopped early.
fn aclshmem_calls(case: &Case, text: &str, rank: &mut RankRecord) -> bool {
    let workload = match &case.workload {
        Workload::AclshmemPut(workload) => workload,
        Workload::AclshmemPutOverMpi(workload) => &workload.put,
        other => panic!("{other:?} is not of Ascend SHMEM"),
    };
    // One scenario tries many sizes of Unified Buffer, each under a heading.
    let own_heading = if workload.unified_buffer == Some(Engine::Rdma) { "@ rdma 127" } else { "@ sdma 63" };
    let mut is_own = true;
    for line in text.lines() {
        if ["@ rdma ", "@ sdma ", "@ mte "].iter().any(|heading| line.starts_with(heading)) {
            is_own = line == own_heading;
        }
        let call = match line.split(' ').collect::<Vec<_>>()[..] {
            _ if !is_own => continue,
            ["@", call, "->", result, ..] if call != "aclshmem_ptr" => Some((call, result)),
            ["@", "data", .., "CORRUPT"] => {
                rank.events.push(Event::WrongData { detail: line.into() });
                None
            }
            _ => (!line.starts_with('@')).then(|| log(rank, line)).and(None),
        };
        let failure = match call {
            None | Some((_, "0" | "void")) => continue,
            Some((call, "NULL")) => error(call, 0, Some("NULL")),
            Some((call, result)) => match result.strip_prefix("0x") {
                None => error(call, result.parse().unwrap(), None),
                Some(address) => {
                    let address = u64::from_str_radix(address, 16).unwrap();
                    rank.events.push(Event::SymmetricBlock { call: call.into(), size: 0, address });
                    continue;
                }
            },
        };
        rank.events.push(failure);
        if workload.after_failure == AfterFailure::Stop {
            return true;
        }
    }
    false
}

/// Published excerpts as the logs of every rank, in a run where a call of HCCL returned `code`.
pub fn hccl(case: &Case, cann: &str, files: &[&str], code: i64) -> Record {
    let mut record = uneventful(case, &[("cann", cann)]);
    for rank in &mut record.ranks {
        files.iter().for_each(|file| log(rank, &read(file).expect(file)));
        rank.events.extend((code != 0).then(|| error("a call", code, None)));
    }
    record
}

/// A capture of the profiler, whose lines with `#` are those of the program that made it.
pub fn profiler(case: &Case, scenario: &str) -> Record {
    let text = read(&format!("service-profiler/{scenario}.log")).expect(scenario);
    let mut record = uneventful(case, &[("cann", "9.0.0")]);
    for rank in &mut record.ranks {
        for line in text.lines() {
            if line.starts_with("# want False got True") {
                rank.events.push(Event::WrongData { detail: "profiling is on after edit 2".into() });
            } else if line == "# exit 134" {
                rank.exit = exit(-6);
            } else if !line.starts_with('#') {
                log(rank, line);
            }
        }
    }
    record
}
