//! From the text of a case file to a valid case, or to a mistake and its line.
//!
//! The parser keeps the place of every key and value. Where serde buffers a table before it reads it (a workload,
//! a rule) those places are lost, so such a table's keys are first tried one at a time.

use std::path::Path;

use rankle_toolchain::toml_file::{self, Mistake};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Error, ValueDeserializer};

use super::Demand;
use crate::workload::Workload;
use crate::{Case, Stack};

pub const FORMAT: u32 = 1;
/// Each is a regular expression to compile, and to match against every line of every log.
const MOST_RULES: usize = 1000;

/// A value, with its place in the text.
pub type Value<'a> = Spanned<DeValue<'a>>;

/// The case gets `given_stacks` besides its own. With no `folder` to start from, it cannot name a stack by its path.
pub fn parse(text: &str, folder: Option<&Path>, given_stacks: &[Stack]) -> Result<Case, Mistake> {
    let table = DeTable::parse(text).map_err(|error| Mistake::of_parser(text, &error))?;
    let document = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
    from_document(text, document, folder, given_stacks).map_err(|mistake| {
        // Any other mistake is in the value of a key that its table does have.
        let is_foreign = ["unknown key", "invalid type"].iter().any(|it| mistake.message.starts_with(it));
        if is_foreign { mistake.or_misplaced_key::<Case>(text) } else { mistake }
    })
}

/// Like [`parse`], for a `document` whose values have their places in `text`.
pub fn from_document(
    text: &str,
    mut document: Value,
    folder: Option<&Path>,
    given_stacks: &[Stack],
) -> Result<Case, Mistake> {
    let of_parser = |error: Error| Mistake::of_parser(text, &error);
    check_format(text, &document)?;
    split_cflags(text, &mut document)?;
    let stack_files = take_stack_files(text, &mut document, folder)?;

    let entries = entries(&document);
    check_rule_count(text, &entries)?;
    for (key, value) in &entries {
        match (*key, value.get_ref()) {
            ("rules", DeValue::Table(rule)) => check_rule(text, rule, value.span().start)?,
            ("workload", DeValue::Table(workload)) => check_workload(text, workload)?,
            ("stacks", DeValue::Table(stack)) => check_stack_format(text, stack)?,
            _ => {}
        }
    }
    let case = Case::deserialize(ValueDeserializer::from(document.clone())).map_err(|error| {
        let pointed_at = entries.iter().find(|(_, value)| Some(value.span()) == error.span());
        match pointed_at.filter(|_| !is_missing_field(error.message())) {
            Some((_, value)) => {
                let message = toml_file::describe(&error);
                Mistake::at(text, offset_within(value, &message), message)
            }
            None => of_parser(error),
        }
    })?;
    let case = case.with_stacks(&stack_files).with_stacks(given_stacks);
    case.problem().map_err(|problem| {
        let offset = offset_within(follow(&document, &problem.path), &problem.message);
        Mistake::at(text, offset, problem.in_case(&case))
    })?;
    let declared = case.declared_calls().unwrap_or_default();
    for (index, fault) in case.faults.iter().enumerate() {
        let offset = follow(&document, &format!("faults.{index}")).span().start;
        fault.validate_with(case.ranks, &declared).map_err(|error| Mistake::at(text, offset, error))?;
    }
    Ok(case)
}

/// Comes first, since a later format may have any other keys.
fn check_format(text: &str, document: &Value) -> Result<(), Mistake> {
    let Some(value) = document.get_ref().get("format") else {
        return Err(Mistake::at(text, 0, format!("missing field `format`; start with format = {FORMAT}")));
    };
    match i64::deserialize(ValueDeserializer::from(value.clone())) {
        Ok(format) if format != i64::from(FORMAT) => {
            let message = format!("the case has format {format}, and this rankle reads format {FORMAT}");
            Err(Mistake::at(text, value.span().start, message))
        }
        _ => Ok(()),
    }
}

/// Makes a list of each program's `cflags` that is one string, as a shell would.
fn split_cflags(text: &str, value: &mut Value) -> Result<(), Mistake> {
    let DeValue::Table(table) = value.get_mut() else { return Ok(()) };
    if table.get("kind").and_then(|kind| kind.get_ref().as_str()) == Some("program")
        && let Some(flags) = table.get_mut("cflags")
        && let Some(line) = flags.get_ref().as_str()
    {
        let span = flags.span();
        let words = shlex::split(line)
            .ok_or_else(|| Mistake::at(text, span.start, "a quote in cflags is never closed"))?;
        let words = words.into_iter().map(|word| Spanned::new(span.clone(), DeValue::String(word.into())));
        *flags.get_mut() = DeValue::Array(words.collect());
    }
    table.iter_mut().try_for_each(|(_, inner)| split_cflags(text, inner))
}

/// Takes the paths out of `stacks`, which leaves the stacks that are written out there, and reads those files.
fn take_stack_files(text: &str, document: &mut Value, folder: Option<&Path>) -> Result<Vec<Stack>, Mistake> {
    let DeValue::Table(table) = document.get_mut() else { return Ok(Vec::new()) };
    let Some(DeValue::Array(items)) = table.get_mut("stacks").map(Spanned::get_mut) else {
        return Ok(Vec::new());
    };
    let mut stacks = Vec::new();
    for (path, item) in items.iter().filter_map(|item| Some((item.get_ref().as_str()?, item))) {
        let mistake = |message: String| Mistake::at(text, item.span().start, message);
        let folder = folder.ok_or_else(|| {
            mistake(
                "only a case file outside a bundle can name a stack's file; write the stack as a table"
                    .into(),
            )
        })?;
        let file = folder.join(path.replace(Case::HERE, "."));
        stacks.push(Stack::load(file).map_err(|error| mistake(error.to_string()))?);
    }
    *items = items.iter().filter(|item| !item.get_ref().is_str()).cloned().collect();
    Ok(stacks)
}

/// Like a case's format, a stack's comes before its other keys.
fn check_stack_format(text: &str, stack: &DeTable) -> Result<(), Mistake> {
    let Some((key, _)) = stack.get_key_value("format") else { return Ok(()) };
    read_alone::<Stack>(text, stack, key, &[]).map(drop)
}

/// Counts the rules of all expectations, the patterns for logs and output, and those that describe stacks.
fn check_rule_count(text: &str, all: &[(&str, &Value)]) -> Result<(), Mistake> {
    let mut offsets = Vec::new();
    for (key, value) in all {
        match (*key, value.get_ref()) {
            ("rules" | "error_lines" | "expect_output" | "reject_output", DeValue::Array(rules)) => {
                offsets.extend(rules.iter().map(|rule| rule.span().start));
            }
            ("when" | "only_on" | "ipc_off", DeValue::Table(_)) => {
                let patterns = entries(value).into_iter().filter(|(_, inner)| inner.get_ref().is_str());
                offsets.extend(patterns.map(|(_, pattern)| pattern.span().start));
            }
            _ => {}
        }
    }
    let count = offsets.len();
    offsets.get(MOST_RULES).map_or(Ok(()), |&offset| {
        let message =
            format!("a case has at most {MOST_RULES} rules and patterns in all, and this one has {count}");
        Err(Mistake::at(text, offset, message))
    })
}

/// serde takes one demand from a rule. It would silently drop the rest, and not name one that is misspelt.
fn check_rule(text: &str, rule: &DeTable, offset: usize) -> Result<(), Mistake> {
    let demands = Vec::from_iter(rule.keys().filter(|key| key.get_ref() != "rank"));
    let mistake = demands.iter().find_map(|key| read_alone::<Demand>(text, rule, key, &[]).err());
    match demands[..] {
        [] => Err(Mistake::at(text, offset, "missing field in a rule: its demand, such as `log` or `error`")),
        [_] => mistake.map_or(Ok(()), Err),
        [.., last] => {
            let keys = Vec::from_iter(demands.iter().map(|key| &**key.get_ref())).join(" and ");
            let message = format!("a rule has one demand, and perhaps a rank, but this one has {keys}");
            Err(Mistake { message, ..mistake.unwrap_or_else(|| Mistake::at(text, last.span().start, "")) })
        }
    }
}

fn check_workload(text: &str, workload: &DeTable) -> Result<(), Mistake> {
    let kind = workload.get_key_value("kind").map(|(key, _)| key);
    for key in kind.into_iter().chain(workload.keys()) {
        match read_alone::<Workload>(text, workload, key, &["kind"]) {
            Err(mistake) if !is_missing_field(&mistake.message) => return Err(mistake),
            _ => {}
        }
    }
    Ok(())
}

/// Reads `table` as if it had only `key` and the keys in `with`. An error with no place of its own gets that of `key`.
fn read_alone<'a, T: Deserialize<'a>>(
    text: &str,
    table: &DeTable<'a>,
    key: &Spanned<toml::de::DeString<'a>>,
    with: &[&str],
) -> Result<T, Mistake> {
    let kept =
        [&**key.get_ref()].into_iter().chain(with.iter().copied()).filter_map(|it| table.get_key_value(it));
    let table = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
    T::deserialize(ValueDeserializer::from(Spanned::new(key.span(), DeValue::Table(table)))).map_err(
        |error| Mistake::at(text, error.span().unwrap_or(key.span()).start, toml_file::describe(&error)),
    )
}

fn is_missing_field(message: &str) -> bool {
    message.starts_with("missing field")
}

/// Every value below `value`, with its key. The items of an array have the array's key.
fn entries<'a, 'text>(value: &'a Value<'text>) -> Vec<(&'a str, &'a Value<'text>)> {
    let (mut all, mut pending) = (Vec::new(), vec![("", value)]);
    while let Some((key, value)) = pending.pop() {
        all.push((key, value));
        match value.get_ref() {
            DeValue::Table(table) => {
                pending.extend(table.iter().map(|(key, inner)| (&**key.get_ref(), inner)))
            }
            DeValue::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
            _ => {}
        }
    }
    all.sort_by_key(|(_, value)| value.span().start);
    all
}

/// The value at `path`, such as `known.0.attempts`, or the last one on the way that the file has.
fn follow<'a, 'text>(mut value: &'a Value<'text>, path: &str) -> &'a Value<'text> {
    for step in path.split('.') {
        match step
            .parse::<usize>()
            .map_or_else(|_| value.get_ref().get(step), |index| value.get_ref().get(index))
        {
            Some(inner) => value = inner,
            None => break,
        }
    }
    value
}

/// Where in `value` the key or string is that `message` quotes, or else the key that it mentions first.
fn offset_within(value: &Value, message: &str) -> usize {
    let entries = entries(value);
    let is_quoted = |text: &str| message.contains(&format!("{text:?}"));
    let quoted = entries.iter().find(|(key, inner)| {
        (!key.is_empty() && is_quoted(key)) || inner.get_ref().as_str().is_some_and(is_quoted)
    });
    let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let mentioned = || words.find_map(|word| entries.iter().find(|(key, _)| *key == word));
    quoted.or_else(mentioned).map_or(value, |(_, inner)| inner).span().start
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const GOOD: &str = r#"format = 1
name = "mine::x"
ranks = 3
faults = [
  "rank=0,call=MPI_Send,delay=1s",
  "rank=1,call=MPI_Recv,count=50",
]
patience = "2s"

[workload]
kind = "point_to_point"
count = 100

[expect]
outcomes = ["reported"]
rules = [{ rank = 1, log = "trunc" }]
"#;

    #[rstest]
    #[case("format = 1", "format = 2", "line 1: the case has format 2")]
    #[case("format = 1\n", "", "line 1: missing field `format`")]
    #[case("ranks = 3", "stacks = ['a.toml']", "line 3: only a case file outside a bundle")]
    #[case("ranks = 3", "stacks = [{ colour = 1, format = 2 }]", "line 3: the stack has format 2")]
    #[case("ranks = 3", "stacks = [{ nam = 'a' }]", "line 3: unknown key \"nam\"; did you mean \"name\"?")]
    #[case("mine::x", "", "line 2: ")]
    #[case("ranks = 3", "ranks = 1", "line 3: ")]
    #[case("ranks = 3", "rank = 3", "line 3: unknown key \"rank\"; did you mean \"ranks\"?")]
    #[case("MPI_Recv", "MPI_Recieve", "line 6: ")]
    #[case("rank=1,call", "rank=7,call", "line 6: ")]
    #[case("ranks = 3", "calls = [\n'f',\n'g(cuont)']", "line 5: ")]
    #[case("ranks = 3", "sample_on = 'my_send'", "line 3: ")]
    #[case("\"2s\"", "\"0s\"", "line 8: ")]
    #[case("\"2s\"", "2s", "line 8: ")]
    #[case("point_to_point", "point_to_pint", "line 11: unknown value")]
    #[case("count = 100", "cont = 100", "line 12: unknown key \"cont\"; did you mean \"count\"?")]
    #[case("count = 100", "timeout = '5s'", "line 12: \"timeout\" belongs above the file's first [table]")]
    #[case("[expect]", "[env]\nwatch = [\n'heap']\n[expect]", "line 15: \"watch\" belongs above")]
    #[case("[expect]", "[[stacks]]\ncalls = ['f(cuont)']\n[expect]", "line 15: in the declaration")]
    #[case("count = 100", "count = \"many\"", "line 12: ")]
    #[case("[\"reported\"]", "[]", "line 15: ")]
    #[case("\"reported\"", "\"reportd\"", "line 15: ")]
    #[case("\"trunc\"", "\"(\"", "line 16: ")]
    #[case("rank = 1, log", "rnk = 1, log", "line 16: a rule has one demand")]
    #[case("log =", "lgo =", "line 16: unknown value \"lgo\"; did you mean \"log\"?")]
    #[case(", log = \"trunc\"", "", "line 16: missing field in a rule")]
    #[case("rank = 1, log", "rank = 5, log", "line 16: ")]
    #[case(
        "count = 100",
        "count = 1\nfatal_errors = 1",
        "line 13: invalid type: integer `1`, expected a boolean"
    )]
    #[case("count = 100", "count = [1]", "line 12: invalid type: sequence")]
    #[case("patience = \"2s\"", "patience = \"2s\"\ntimeout = \"0s\"", "line 9: ")]
    #[case("[expect]", "[env]\nA = 'a'\n'B=' = 'b'\n[expect]", "line 16: ")]
    #[case(
        "[expect]",
        "[[known]]\nsource = 'a'\nwhen = {}\nattempts = 0\nexpect.outcomes = ['hang']\n[expect]",
        "line 17: "
    )]
    #[case("[expect]", "[profile]\nenable = 1\ntimelimit = 'long'\n[expect]", "line 16: ")]
    #[case(
        "[expect]",
        "[control.twin.workload]\nkind = 'program'\npath = 'a'\ncflags = '-O2 \"'\n[expect]",
        "line 17: a quote"
    )]
    #[case(
        "[expect]",
        "[control.twin.workload]\nkind = 'program'\npath = 'a'\ncflags = '-O2'\n[expct]",
        "line 18: unknown key"
    )]
    fn a_mistake_is_shown_with_its_line(#[case] good: &str, #[case] bad: &str, #[case] start: &str) {
        let error = Case::from_toml(&GOOD.replacen(good, bad, 1)).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }

    #[rstest]
    #[case("format = 1", "```toml\nformat = 1", "; leave out Markdown's fence")]
    #[case("ranks = 3", "ranks =\u{a0}3", "a no-break or invisible space, so type it anew")]
    #[case("\"2s\"", "“2s”", "curly quotes, and TOML needs straight ones")]
    #[case("ranks = 3", "ranks = \"3\"", "expected a whole number without quotes")]
    #[case("ranks = 3", "ranks = 1 # it’s\u{a0}few", "ranks, not 1")]
    fn a_paste_gets_advice(#[case] good: &str, #[case] bad: &str, #[case] end: &str) {
        let error = Case::from_toml(&GOOD.replacen(good, bad, 1)).unwrap_err().to_string();
        assert!(error.ends_with(end), "{error}");
    }

    #[test]
    fn rules_are_limited() {
        let with =
            |count: usize| GOOD.replace("{ rank = 1, log = \"trunc\" }", &"{ exit = 0 },".repeat(count));
        assert!(Case::from_toml(&with(MOST_RULES)).is_ok());
        let error = Case::from_toml(&with(MOST_RULES + 1)).unwrap_err().to_string();
        assert_eq!(
            error,
            "line 16: a case has at most 1000 rules and patterns in all, and this one has 1001"
        );
    }

    #[test]
    fn a_file_from_windows_is_the_same_case() {
        let text = GOOD.replace("\"trunc\"", "'''one\ntwo'''");
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Case::from_toml(&saved).unwrap(), Case::from_toml(&text).unwrap());
    }
}
