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

/// The results in the file. What is amiss with it goes to `runs`.
pub fn read(path: &Path, runs: &mut Runs) -> Result<Vec<CaseResult>, Error> {
    let bytes = fs::read(path).map_err(|error| Error::Read(path.to_owned(), error))?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').trim_end_matches('\0').lines();
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()).peekable();
    let mut results = Vec::new();
    while let Some((number, line)) = lines.next() {
        let place = || format!("{}, line {number}", path.display());
        // Only at the end of the file is a lone brace a cut. Elsewhere it opens an object on several lines.
        let pieces = if line == "{" && lines.peek().is_some() { Err(not_json(1)) } else { pieces(line) };
        let pieces =
            pieces.map_err(|problem| Error::Line { path: path.to_owned(), line: number, problem })?;
        if matches!(pieces.last(), Some(None)) && lines.peek().is_none() {
            let reason = format!("{} is cut off, so at least one result is lost", place());
            runs.problems.push(Problem::unfinished(reason));
        } else if pieces.iter().any(Option::is_none) {
            runs.notes.push(format!("{} was cut off, and the run went on after it", place()));
        }
        results.extend(pieces.into_iter().flatten());
    }
    Ok(latest(results, path, &mut runs.notes))
}

/// The results on a line, with `None` for each that was cut. A run that resumes appends straight after the cut.
fn pieces(line: &str) -> Result<Vec<Option<CaseResult>>, String> {
    let whole = parse(line).map(|result| vec![result]);
    if matches!(whole.as_deref(), Ok([Some(_)])) {
        return whole;
    }
    let starts = line.match_indices(START).map(|(start, _)| start).filter(|start| *start > 0);
    let edges = Vec::from_iter([0].into_iter().chain(starts).chain([line.len()]));
    edges.windows(2).map(|edge| parse(&line[edge[0]..edge[1]])).collect::<Result<_, _>>().or(whole)
}

/// `None` if the text ends before its result does.
fn parse(text: &str) -> Result<Option<CaseResult>, String> {
    // A crash of the machine can leave zeros where the end of a file was to be.
    let text = text.trim_end_matches('\0');
    if let Some(result) = serde_json::from_str::<CaseResult>(text).ok().filter(|it| it.schema == SCHEMA) {
        return Ok(Some(result));
    }
    let mut value: Value = match serde_json::from_str(text) {
        Ok(value) => value,
        Err(error) if error.is_eof() && (text.starts_with("{\"") || START.starts_with(text)) => {
            return Ok(None);
        }
        Err(error) => return Err(not_json(error.column())),
    };
    if let Some(schema) = value["schema"].as_u64().filter(|schema| *schema != u64::from(SCHEMA)) {
        return Err(format!("it has schema {schema}, and this rankle reads {SCHEMA}"));
    }
    // Other tools write only the keys that the interface promises.
    let further = json!({"findings": [], "expected": "", "control": {}, "warnings": [], "notes": {},
        "packages": [], "earlier_attempts": []});
    fill(&mut value, &further);
    for rank in value.get_mut("ranks").and_then(Value::as_array_mut).into_iter().flatten() {
        let ended = !rank["exit"].is_null() || !rank["signal"].is_null();
        fill(rank, &json!({"ended_by": if ended { "itself" } else { "harness" }}));
    }
    serde_json::from_value(value).map(Some).map_err(|error| format!("it is no result: {error}"))
}

fn not_json(column: usize) -> String {
    format!("it is not JSON at column {column}; each line must hold one whole result")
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
