//! Reading `results.jsonl`, which a kill may have cut short and a second run may have added to.

use std::fs;
use std::path::Path;

use rankle::CaseResult;
use serde_json::{Value, json};

use super::{Error, Problem, Runs};
use crate::{counted, grouped};

const SCHEMA: u32 = 1;
/// How each line that rankle writes begins.
const START: &str = r#"{"schema":"#;

enum Unreadable {
    Cut,
    Malformed(String),
}

/// The results in the file. What is amiss with it goes to `runs`.
pub fn read(path: &Path, runs: &mut Runs) -> Result<Vec<CaseResult>, Error> {
    let bytes = fs::read(path).map_err(|error| Error::Read(path.to_owned(), error))?;
    let text = String::from_utf8_lossy(&bytes);
    // A crash of the machine can leave zeros where the end of a file was to be.
    let lines = text.trim_start_matches('\u{feff}').trim_end_matches('\0').lines();
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()).peekable();
    let mut results = Vec::new();
    while let Some((number, line)) = lines.next() {
        let place = || format!("{}, line {number}", path.display());
        let passed_over = || format!("{} was cut off, and the run went on after it", place());
        match parse(line) {
            Ok(result) => results.push(result),
            Err(Unreadable::Cut) if lines.peek().is_some() => runs.notes.push(passed_over()),
            Err(Unreadable::Cut) => runs
                .problems
                .push(Problem::unfinished(format!("{} is cut off, so at least one result is lost", place()))),
            Err(Unreadable::Malformed(problem)) => {
                // A run that resumes appends straight after the cut.
                let rest = line.rfind(START).filter(|start| *start > 0).map(|start| line.split_at(start));
                let rest = rest.filter(|(cut, _)| matches!(parse(cut), Err(Unreadable::Cut)));
                let result = rest.and_then(|(_, rest)| parse(rest).ok());
                results.push(result.ok_or(Error::Line { path: path.to_owned(), line: number, problem })?);
                runs.notes.push(passed_over());
            }
        }
    }
    Ok(latest(results, path, &mut runs.notes))
}

fn parse(line: &str) -> Result<CaseResult, Unreadable> {
    if let Some(result) = serde_json::from_str::<CaseResult>(line).ok().filter(|it| it.schema == SCHEMA) {
        return Ok(result);
    }
    let mut value: Value = serde_json::from_str(line).map_err(|error| match error.is_eof() {
        true => Unreadable::Cut,
        false => Unreadable::Malformed(format!("it is not JSON from column {}", error.column())),
    })?;
    if let Some(schema) = value["schema"].as_u64().filter(|schema| *schema != u64::from(SCHEMA)) {
        return Err(Unreadable::Malformed(format!("it has schema {schema}, and this rankle reads {SCHEMA}")));
    }
    // Other tools write only the keys that the interface promises.
    let further = json!({"findings": [], "expected": "", "control": {}, "warnings": [], "notes": {},
        "packages": [], "earlier_attempts": []});
    fill(&mut value, &further);
    for rank in value.get_mut("ranks").and_then(Value::as_array_mut).into_iter().flatten() {
        let ended = !rank["exit"].is_null() || !rank["signal"].is_null();
        fill(rank, &json!({"ended_by": if ended { "itself" } else { "harness" }}));
    }
    serde_json::from_value(value).map_err(|error| Unreadable::Malformed(format!("it is no result: {error}")))
}

fn fill(value: &mut Value, defaults: &Value) {
    if let (Some(object), Some(defaults)) = (value.as_object_mut(), defaults.as_object()) {
        for (key, default) in defaults {
            object.entry(key).or_insert_with(|| default.clone());
        }
    }
}

/// Of a result that is there more than once, the last.
fn latest(results: Vec<CaseResult>, path: &Path, notes: &mut Vec<String>) -> Vec<CaseResult> {
    let identity =
        |it: &CaseResult| (it.case.clone(), it.variant.clone(), it.toolchain.clone(), it.repeat, it.evidence);
    let groups = grouped(results, identity);
    let repeated = groups.iter().filter(|group| group.len() > 1).count();
    if repeated > 0 {
        let repeated = counted(repeated, "result", "results");
        notes.push(format!("{} has {repeated} more than once, and the last counts", path.display()));
    }
    for (last, earlier) in groups.iter().filter_map(|group| group.split_last()) {
        if let Some(worse) = earlier.iter().find(|it| last.verdict.is_ok() && !it.verdict.is_ok()) {
            let (label, toolchain, verdict) = (last.label(), &last.toolchain, worse.verdict);
            notes.push(format!("{label} on {toolchain} had the verdict {verdict} before it was run again"));
        }
    }
    groups.into_iter().filter_map(|mut group| group.pop()).collect()
}
