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
        match parse(line).map_err(|problem| (problem, after_a_cut(line))) {
            Ok(result) => results.push(result),
            Err((_, Some(result))) => {
                results.push(result);
                runs.notes.push(passed_over());
            }
            Err((Unreadable::Cut, _)) if lines.peek().is_some() => runs.notes.push(passed_over()),
            Err((Unreadable::Cut, _)) => {
                let reason = format!("{} is cut off, so at least one result is lost", place());
                runs.problems.push(Problem::unfinished(reason));
            }
            Err((Unreadable::Malformed(problem), _)) => {
                return Err(Error::Line { path: path.to_owned(), line: number, problem });
            }
        }
    }
    Ok(latest(results, path, &mut runs.notes))
}

/// A run that resumes appends straight after the cut.
fn after_a_cut(line: &str) -> Option<CaseResult> {
    let (start, rest) = line.split_at(line.rfind(START)?);
    matches!(parse(start), Err(Unreadable::Cut)).then(|| parse(rest).ok())?
}

fn parse(line: &str) -> Result<CaseResult, Unreadable> {
    if let Some(result) = serde_json::from_str::<CaseResult>(line).ok().filter(|it| it.schema == SCHEMA) {
        return Ok(result);
    }
    let mut value: Value = serde_json::from_str(line).map_err(|error| {
        if error.is_eof() && line.starts_with("{\"") {
            return Unreadable::Cut;
        }
        let column = error.column();
        Unreadable::Malformed(format!(
            "it is not JSON at column {column}; each line must hold one whole result"
        ))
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
