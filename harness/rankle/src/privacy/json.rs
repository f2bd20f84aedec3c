//! Masking structured data without breaking it.
//!
//! A password or a user may well be called `cpu` or `root`. So words are masked only in free text, and never in
//! values that have a fixed vocabulary.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The keys of plans, cases, records, events, results and manifests under which all text is free.
const FREE_TEXT: [&str; 41] = [
    "about",
    "args",
    "backtrace",
    "check",
    "check_lines",
    "command",
    "detail",
    "diagnosis",
    "difference",
    "env",
    "error_lines",
    "expect_output",
    "expected",
    "finding",
    "hosts",
    "last_lines",
    "launcher",
    "launcher_args",
    "left_out",
    "leftovers",
    "line",
    "log",
    "log_lines",
    "message",
    "no_log",
    "node",
    "none",
    "notes",
    "product",
    "reason",
    "receipt",
    "reject_output",
    "remedy",
    "rerun",
    "settings",
    "source",
    "text",
    "unless_env",
    "value",
    "visible_devices",
    "warnings",
];
/// The keys under which no text is free, whatever keys they contain.
const FIXED: [&str; 2] = ["packages", "pins"];

/// A way to take something private out of text.
pub trait Mask {
    /// Masks a log, a sentence or an argument.
    fn in_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]>;

    /// Masks a program or its data, whose length and ordinary words must not change.
    fn in_program<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]>;

    /// Masks a name or a path that must keep its meaning.
    fn in_name<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        name.into()
    }

    /// [`Mask::in_text`], for a string.
    fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.in_text(text.as_bytes())).into_owned()
    }
}

/// Applies `mask` to `value` by way of its JSON. Fields that are not serialized are lost.
pub fn masked<T: Serialize + DeserializeOwned>(value: &T, mask: &impl Mask) -> serde_json::Result<T> {
    let mut json = serde_json::to_value(value)?;
    mask_json(&mut json, mask);
    serde_json::from_value(json)
}

/// Masks the content of a record's file, or whole lines of it, in the way that suits its kind.
pub fn masked_file<'a>(name: &Path, bytes: &'a [u8], mask: &impl Mask) -> Cow<'a, [u8]> {
    let is_under = |folders: &[&str]| name.iter().any(|part| folders.iter().any(|folder| part == *folder));
    let has_ending = |ending: &str| name.extension().is_some_and(|it| it == ending);
    let is_ours = |ending: &str| has_ending(ending) && !is_under(&["logs", "profile"]);
    // These hold a program's output, which may be the only copy.
    let is_output = ["shm", "tmp", "work"].iter().any(|folder| name.starts_with(folder));
    if is_output || !has_ending("log") && !is_ours("bin") && bytes.contains(&0) {
        return mask.in_program(bytes);
    }
    if is_ours("bin") {
        return bytes.into();
    }
    match mask.in_text(bytes) {
        Cow::Owned(_) if is_ours("json") || is_ours("jsonl") => {
            let line = |line: &[u8]| match serde_json::from_slice(line) {
                Ok(mut json) => {
                    mask_json(&mut json, mask);
                    json.to_string().into_bytes()
                }
                Err(_) => mask.in_text(line).into_owned(),
            };
            Vec::from_iter(bytes.split(|byte| *byte == b'\n').map(line)).join(&b'\n').into()
        }
        text => text,
    }
}

pub(crate) fn mask_json(json: &mut Value, mask: &impl Mask) {
    walk(json, "", false, mask);
}

fn walk(json: &mut Value, key: &str, is_free: bool, mask: &impl Mask) {
    let is_free = is_free || FREE_TEXT.contains(&key);
    match json {
        _ if FIXED.contains(&key) && !is_free => {}
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, key, is_free, mask)),
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| walk(value, key, is_free, mask)),
        Value::String(text) => {
            // In a fault's SPEC, only the variable that it sets is free text.
            let variable = ["env=", "address=", "interface="]
                .iter()
                .filter_map(|it| Some(text.find(it)? + it.len()))
                .min();
            let free_from =
                if is_free { Some(0) } else { variable.filter(|_| ["faults", "spec"].contains(&key)) };
            let (fixed, free) = text.as_bytes().split_at(free_from.unwrap_or(text.len()));
            *text = String::from_utf8_lossy(&[mask.in_name(fixed), mask.in_text(free)].concat()).into_owned();
        }
        _ => {}
    }
}
