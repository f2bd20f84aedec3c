//! Reading `results.jsonl`, which a kill may have cut short and a second run may have added to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use rankle::CaseResult;
use serde_json::{Value, json};

use super::experiments::Experiments;
use super::{Error, Problem, Runs};

const SCHEMA: u32 = 1;
/// How each line that rankle writes begins.
const START: &str = r#"{"schema":"#;
/// A result of 4,096 ranks with their backtraces has a few MiB.
const LONGEST_LINE: u64 = 64 << 20;

/// Reads the results in the file, one line at a time. Problems with the file are added to `runs`.
pub fn read(path: &Path, runs: &mut Runs) -> Result<Vec<CaseResult>, Error> {
    let unreadable = |error| Error::Read(path.to_owned(), error);
    let (mut file, mut experiments) =
        (BufReader::new(File::open(path).map_err(unreadable)?), Experiments::default());
    let lines = (1..).zip(std::iter::from_fn(|| next_line(&mut file).transpose()));
    let is_blank = |line: &String| line.trim_matches(|c: char| c.is_whitespace() || c == '\0').is_empty();
    let mut lines = lines.filter(|(_, line)| !line.as_ref().is_ok_and(is_blank)).peekable();
    while let Some((number, line)) = lines.next() {
        let (line, place) = (line.map_err(unreadable)?, || format!("{}, line {number}", path.display()));
        // A lone brace is a truncated result only at the end of the file. Elsewhere it opens an object on several
        // lines.
        let pieces = if line == "{" && lines.peek().is_some() { Err(not_json(1)) } else { pieces(&line) };
        let pieces =
            pieces.map_err(|problem| Error::Line { path: path.to_owned(), line: number, problem })?;
        if matches!(pieces.last(), Some(None)) && lines.peek().is_none() {
            let reason = format!("{} is cut off, so at least one result is lost", place());
            runs.problems.push(Problem::unfinished(reason));
            runs.unreadable.push(Error::Line {
                path: path.to_owned(),
                line: number,
                problem: "it is cut off".into(),
            });
        } else if pieces.iter().any(Option::is_none) {
            runs.notes.push(format!("{} was cut off, and the run went on after it", place()));
        }
        pieces.into_iter().flatten().for_each(|result| experiments.add(result));
    }
    Ok(experiments.finish(path, &mut runs.notes))
}

fn next_line(file: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    match file.take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64 {
        0 => Ok(None),
        LONGEST_LINE => Err(io::Error::other("a line has at most 64 MiB")),
        _ => Ok(Some(
            String::from_utf8_lossy(&line)
                .trim_start_matches('\u{feff}')
                .trim_end_matches(['\r', '\n'])
                .into(),
        )),
    }
}

/// Parses the results on a line, with `None` for each truncated one. A resumed run appends right after the cut.
fn pieces(line: &str) -> Result<Vec<Option<CaseResult>>, String> {
    let whole = parse(line).map(|result| vec![result]);
    if matches!(whole.as_deref(), Ok([Some(_)])) {
        return whole;
    }
    let starts = line.match_indices(START).map(|(start, _)| start).filter(|start| *start > 0);
    let edges = Vec::from_iter([0].into_iter().chain(starts).chain([line.len()]));
    edges.windows(2).map(|edge| parse(&line[edge[0]..edge[1]])).collect::<Result<_, _>>().or(whole)
}

/// Parses one result. Returns `None` if the text is truncated.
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
    serde_json::from_value(value).map(Some).map_err(|error| format!("it is not a result: {error}"))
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
