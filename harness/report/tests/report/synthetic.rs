//! Made-up results, and records that no machine here could produce. The benchmark uses them too.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rankle::prelude::*;
use rankle::{CaseResult, Record, Toolchain};
use rankle_toolchain::Origin;
use serde_json::{Value, json};

/// A result with only the keys that the interface promises, from words such as
/// `mpi::a ucx-1.20.1 known leak`. Further words are `key=JSON`, or `RESOURCE:PER_ROUND` for a leak.
pub fn result(words: &str) -> Value {
    let mut words = words.split(' ');
    let [case, toolchain, verdict] = [(); 3].map(|()| words.next().unwrap());
    let mut result = json!({"schema": 1, "case": case, "variant": "default", "repeat": 0, "toolchain": toolchain,
        "evidence": "cpu", "outcome": null, "verdict": verdict, "reason": "as made up", "seconds": 0.5,
        "record": null, "faults": [], "leaks": [],
        "ranks": [{"rank": 0, "exit": 0, "signal": null, "blocked_in": null}]});
    for word in words {
        if let Some((key, value)) = word.split_once('=') {
            result[key] = serde_json::from_str(value).unwrap_or_else(|_| value.into());
        } else if let Some((resource, amount)) = word.split_once(':') {
            let amount: u64 = amount.parse().unwrap();
            let leak = json!({"resource": resource, "rank": 0, "per_round": amount, "total": 10 * amount});
            result["leaks"].as_array_mut().unwrap().push(leak);
        } else {
            result["outcome"] = word.into();
        }
    }
    result
}

/// `result`, with the further keys that rankle itself writes.
pub fn complete(mut result: Value) -> Value {
    let further = json!({"findings": [], "expected": "", "control": {}, "warnings": [], "notes": {},
        "packages": [], "earlier_attempts": [], "ranks": []});
    result.as_object_mut().unwrap().extend(further.as_object().unwrap().clone());
    result
}

/// Adds `results` to the run in `folder`.
pub fn store(folder: &Path, results: impl IntoIterator<Item = impl serde::Serialize>) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let lines = String::from_iter(results.into_iter().map(|it| serde_json::to_string(&it).unwrap() + "\n"));
    let file = fs::File::options().create(true).append(true).open(folder.join("results.jsonl"));
    file.unwrap().write_all(lines.as_bytes()).unwrap();
    folder.to_owned()
}

/// What one rank did.
pub struct Doings {
    pub exit: Value,
    /// The call that it never left.
    pub inside: Option<&'static str>,
    pub log: String,
    pub events: Vec<Value>,
}

impl Doings {
    pub fn clean() -> Self {
        Self {
            exit: json!({"code": 0, "by": "itself"}),
            inside: None,
            log: String::new(),
            events: Vec::new(),
        }
    }

    /// With a heap that grows by `per_round`.
    pub fn leaking(per_round: u64) -> Self {
        Self::leaking_for(12, per_round)
    }

    pub fn leaking_for(rounds: u64, per_round: u64) -> Self {
        let sample = |round: u64| json!({"event": "sample", "round": round, "held": {"heap": (1 << 20) + per_round * round}});
        Self { events: (1..=rounds).map(sample).collect(), ..Self::clean() }
    }
}

pub fn case(name: &str, ranks: u32) -> Case {
    Case::new(name, workload::PointToPoint::default()).ranks(ranks)
}

pub fn write_record(folder: &Path, case: &Case, toolchain: &str, doings: impl Fn(u32) -> Doings) -> PathBuf {
    let mut ending = "finished";
    let mut write_rank = |rank: u32| {
        let (Doings { exit, inside, log, events }, folder) =
            (doings(rank), folder.join(format!("rank-{rank}")));
        fs::create_dir_all(&folder).unwrap();
        let events = String::from_iter(events.iter().map(|event| format!("{event}\n")));
        for (name, text) in [("stdout.log", ""), ("stderr.log", &log), ("events.jsonl", &events)] {
            fs::write(folder.join(name), text).unwrap();
        }
        if exit["by"] == "harness" {
            ending = "hung";
        }
        let call = inside.unwrap_or("MPI_Finalize");
        let position = json!({"call": {"name": call, "arguments": {}}, "inside": inside.is_some(),
            "polling": false, "exited": inside.is_none(), "collectives": 0, "calls": {"MPI_Init": 1, call: 1}});
        json!({"rank": rank, "node": format!("node{}", rank / 8), "started": true, "exit": exit, "position": position})
    };
    let ranks = Vec::from_iter((0..case.ranks).map(&mut write_rank));
    let record = json!({"format": 1, "case": case, "toolchain": Toolchain::new(toolchain, Origin::Site), "env": {},
        "evidence": "cpu", "namespaces": [], "command": [], "ending": ending, "seconds": 1.0, "ranks": ranks});
    fs::write(folder.join("launcher.log"), "").unwrap();
    fs::write(folder.join("record.json"), record.to_string()).unwrap();
    folder.to_owned()
}

pub fn judge(record: &Path, control: Option<&Path>) -> CaseResult {
    let control = control.map(|folder| Record::load(folder).unwrap());
    rankle::judge(&Record::load(record).unwrap(), control.as_ref())
}

/// A job whose `ending` is `hang`, `crash`, `reported` or `leak`. The last rank has the fault, so that no
/// search ends early.
pub fn write_large_job(run: &Path, ending: &str, ranks: u32) -> PathBuf {
    let last = ranks - 1;
    let case = case(&format!("large::{ending}"), ranks).no_control("it is made up");
    let case = case.inject(Fault::on_rank(last).at(Call::MpiRecv).count_to(50)).expect(Outcome::Clean);
    let case = if ending == "leak" { case.watch([Resource::Heap]) } else { case };
    write_record(&run.join("large").join(ending), &case, "site-1.0", |rank| {
        let mut doings = match ending {
            "hang" => Doings {
                exit: json!({"by": "harness"}),
                inside: Some(if rank == last { "MPI_Recv" } else { "MPI_Allreduce" }),
                ..Doings::clean()
            },
            "crash" => Doings {
                exit: json!({"signal": 11, "by": "itself"}),
                inside: Some("MPI_Finalize"),
                ..Doings::clean()
            },
            "reported" => Doings {
                exit: json!({"code": 1, "by": "itself"}),
                inside: Some("MPI_Allreduce"),
                log: format!("[node{}:{}] *** An error occurred in MPI_Allreduce\n", rank / 8, 7000 + rank),
                events: Vec::new(),
            },
            _ => Doings::leaking(4096),
        };
        doings.log += &format!("rank {rank} has its buffer at {:#x}\n", 0x7f00_0000 + 4096 * rank);
        let receipt = json!({"event": "receipt", "fault": 0, "detail": "MPI_Recv #1: count 100 became 50"});
        doings.events.extend((rank == last).then_some(receipt));
        let paths = Vec::from_iter((0..20).map(|number| format!("/usr/lib/libother{number}.so")));
        doings.events.push(json!({"event": "libraries", "paths": paths}));
        doings
    })
}

/// `count` results on 20 toolchains, of which every fiftieth leaks `per_round`, and the rest pass.
pub fn many_results(count: usize, per_round: u64) -> impl Iterator<Item = Value> {
    (0..count).map(move |number| {
        let (case, toolchain) = (number / 20, number % 20);
        let state =
            if number % 50 == 0 { format!("known leak heap:{per_round}") } else { "pass clean".into() };
        result(&format!("suite{}::case_{case} mpich-4.{toolchain} {state}", case % 10))
    })
}
