//! The built-in workloads as plain C programs.
//!
//! Each is `KIND.c` in the folder `plain` of its stack, with a line `#define NAME VALUE` for each parameter.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rankle::Bytes;
use rankle::workload::Workload;
use serde_json::Value;

use crate::embedded;

/// The name of the C file that does what the built-in `workload` does, and the texts of that file and its headers.
pub fn plain_sources(workload: &Workload) -> Result<(String, BTreeMap<String, String>)> {
    let mut parameters = BTreeMap::new();
    flatten(serde_json::to_value(workload)?, &mut parameters);
    let kind = parameters.remove("kind").unwrap_or_default();
    let main = format!("{}.c", kind.as_str().unwrap_or_default());
    let mut texts = embedded::with_includes(&main)?;

    for (name, value) in parameters.into_iter().filter(|(_, value)| !value.is_null()) {
        let start = format!("\n#define {} ", name.to_uppercase());
        let found = texts.values_mut().find_map(|text| Some((text.find(&start)? + start.len(), text)));
        let (from, text) = found.with_context(|| format!("{main} lacks the parameter {name}"))?;
        let constant = constant(value, text[from..].starts_with('"'))?;
        let length = text[from..].find('\n').unwrap_or_default();
        text.replace_range(from..from + length, &constant);
    }
    Ok((main, texts))
}

/// `value` in C. A list becomes its items with commas between them. A text is a size unless it `is_quoted` there.
fn constant(value: Value, is_quoted: bool) -> Result<String> {
    Ok(match value {
        Value::Bool(holds) => u8::from(holds).to_string(),
        Value::String(word) if is_quoted => c_string(&word),
        Value::String(size) => size.parse::<Bytes>().ok().context("a size is malformed")?.0.to_string(),
        Value::Array(items) => {
            items.into_iter().map(|item| constant(item, is_quoted)).collect::<Result<Vec<_>>>()?.join(", ")
        }
        number => number.to_string(),
    })
}

/// Collects the values of a table, and those of the tables within it.
fn flatten(table: Value, values: &mut BTreeMap<String, Value>) {
    let Value::Object(table) = table else { return };
    for (name, value) in table {
        if value.is_object() {
            flatten(value, values);
        } else {
            values.insert(name, value);
        }
    }
}

/// `text` as a string literal of C.
pub fn c_string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        // Two question marks would start a trigraph.
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(text.bytes().map(escape)))
}

#[cfg(test)]
mod tests {
    use rankle::ByteUnits;
    use rankle::workload::{CclType, DeviceMessages, LoadCost, NcclCollectives};

    use super::*;

    #[test]
    fn numbers_sizes_and_flags_are_filled_in() {
        let workload = DeviceMessages::default().size(3.mib()).rounds(5).keep_buffers(true);
        let (main, texts) = plain_sources(&workload.into()).unwrap();
        let defined = "#define SIZE 3145728\n#define ROUNDS 5\n#define IN_FLIGHT 1\n#define KEEP_BUFFERS 1\n";
        assert!(texts[&main].contains(defined), "{}", texts[&main]);
    }

    #[test]
    fn a_list_is_filled_in() {
        let workload =
            NcclCollectives::default().types(vec![CclType::Int8, CclType::Half]).counts(vec![1, 20]);
        let (main, texts) = plain_sources(&workload.into()).unwrap();
        assert!(texts[&main].contains("\n#define TYPES \"int8\", \"half\"\n"));
        assert!(texts[&main].contains("\n#define COUNTS 1, 20\n"));
    }

    #[test]
    fn a_text_stays_a_string() {
        let (main, texts) = plain_sources(&LoadCost::default().library("a\"\n#b??/".into()).into()).unwrap();
        assert!(texts[&main].contains("\n#define LIBRARY \"a\\\"\\012#b\\?\\?/\"\n"));
    }
}
