//! Reads the expectations file, and appends to its text so that its comments and order are kept.

use std::path::Path;

use rankle_protocol::units::Bytes;
use rankle_toolchain::toml_file::{self, Mistake};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Entry, Expectations};
use crate::{Error, Result};

const FORMAT: i64 = 1;
const MOST_BYTES: Bytes = Bytes(4 << 20);
const HEADER: &str = "# What this site accepts, and why. `rankle accept` adds entries, and you may edit them.
# Where several entries apply to a result, the last counts.
";
/// The keys of an entry, in the order in which they are written.
const KEYS: [&str; 12] = [
    "cases",
    "toolchains",
    "versions",
    "evidence",
    "accept",
    "outcomes",
    "finding",
    "signal",
    "call",
    "leaks",
    "rate",
    "reason",
];

/// The format version alone. It is read first, since a later format may have different keys.
#[derive(Deserialize)]
struct Head {
    format: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "format")]
    _format: i64,
    #[serde(default)]
    entry: Vec<Spanned<Entry>>,
}

fn mistake(path: &Path, line: usize, message: impl Into<String>) -> Error {
    Mistake { line, message: message.into() }.in_file(path).into()
}

impl Expectations {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(toml_file::read(path, MOST_BYTES)?, path)
    }

    /// Parses `text`, the content of the file at `path`.
    pub fn parse(text: String, path: &Path) -> Result<Self> {
        let line_ends = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
        let line_at = |offset: usize| 1 + line_ends.partition_point(|end| *end < offset);
        let with_advice = |Mistake { line, message }| {
            let advice = if message.ends_with("expected a sequence") { ADVICE_ON_LISTS } else { "" };
            mistake(path, line, message + advice)
        };
        let document: Document = match toml_file::parse::<Head>(&text).map_err(with_advice)?.format {
            Some(format) if format.get_ref().as_integer() == Some(FORMAT) => {
                toml_file::parse(&text).map_err(with_advice)?
            }
            Some(format) => {
                let message = format!("it has format {}, and this rankle reads {FORMAT}", format.get_ref());
                return Err(mistake(path, line_at(format.span().start), message));
            }
            None if is_blank(&text) => Document { _format: FORMAT, entry: Vec::new() },
            None => return Err(mistake(path, 1, format!("the file must start with `format = {FORMAT}`"))),
        };
        let checked = |entry: Spanned<Entry>| {
            let entry = Entry { line: line_at(entry.span().start), ..entry.into_inner() };
            entry.problem().map_or(Ok(()), |problem| Err(mistake(path, entry.line, problem))).map(|()| entry)
        };
        let entries = document.entry.into_iter().map(checked).collect::<Result<_>>()?;
        Ok(Self { path: Some(path.to_owned()), text, entries })
    }

    /// Returns these expectations with `entries` appended, ready to be written to the file at `path`.
    pub fn with(&self, entries: &[Entry], path: &Path) -> Result<Self> {
        let mut added = String::from(if self.text.is_empty() { HEADER } else { "" });
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            added.push('\n');
        }
        if is_blank(&self.text) {
            added += &format!("format = {FORMAT}\n");
        }
        added.extend(entries.iter().map(|entry| format!("\n{}", entry.to_toml())));
        let line_end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let longer = Self::parse(self.text.clone() + &added.replace('\n', line_end), path);
        longer.map_err(|_| {
            mistake(path, 1, "no entry can be added to a list in brackets; start each with [[entry]]")
        })
    }
}

const ADVICE_ON_LISTS: &str = "; write a list in brackets, and start each entry with [[entry]]";

/// Whether `text` has nothing but comments.
fn is_blank(text: &str) -> bool {
    text.parse::<toml::Table>().is_ok_and(|table| table.is_empty())
}

impl Entry {
    /// Formats the entry as it is written in the file.
    pub fn to_toml(&self) -> String {
        let table = toml::Table::try_from(self).expect("an entry has only texts, sizes, lists and tables");
        let line = |key: &str| match table.get(key)? {
            Value::Table(items) if items.is_empty() => None,
            Value::Array(items) if items.is_empty() => None,
            // One on each line, so that a review shows which are added.
            Value::Array(items) if key == "cases" && items.len() > 1 => Some(format!(
                "{key} = [\n{}]\n",
                String::from_iter(items.iter().map(|it| format!("    {it},\n")))
            )),
            value => Some(format!("{key} = {value}\n")),
        };
        format!("[[entry]]\n{}", String::from_iter(KEYS.into_iter().filter_map(line)))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::expectations::{Accept, NamePattern};

    const SKIP: &str = "[[entry]]\ncases = ['mpi::*']\naccept = 'skip'\nreason = 'slow'\n";

    fn parse(text: &str) -> Result<Expectations> {
        Expectations::parse(text.into(), "site.toml".as_ref())
    }

    #[rstest]
    #[case("format = 1\n", "", "1: the file must start with `format = 1`")]
    #[case("format = 1", "format = 2\nlater = true", "1: it has format 2, and this rankle reads 1")]
    #[case("'skip'", "'skipp'", "5: unknown value of `accept` \"skipp\"; did you mean \"skip\"?")]
    #[case("'skip'", "'known'", "3: the entry must say how the defect shows")]
    #[case("'skip'", "'known'\noutcomes = ['leek']", "6: unknown outcome \"leek\"")]
    #[case("'skip'", "'known'\noutcomes = ['leak']\nleaks = { heap = '1 MB' }", "7: \"1 MB\" is not a size")]
    #[case("'skip'", "'known'\noutcomes = ['hang']\nrate = '3/2'", "7: \"3/2\" is not a rate")]
    #[case("'skip'", "'skip'\nrate = '5%'", "3: only an entry with accept = \"known\" has `rate`")]
    #[case("'skip'", "'skip'\nversions = { ucx = '>=1.2' }", "6: ")]
    #[case("cases", "case", "4: unknown key \"case\"; did you mean \"cases\"?")]
    #[case("cases = ['mpi::*']\n", "", "3: the entry must name `cases`")]
    #[case("['mpi::*']", "'mpi::a'", "4: invalid type: string \"mpi::a\", expected a sequence; write a list")]
    #[case("['mpi::*']", "[]\ntoolchains = ['a']", "4: the list is empty")]
    #[case("mpi::*", "mpi::", "4: names are whole; write \"mpi::*\"")]
    #[case("'slow'", "' '", "3: the entry's `reason`")]
    #[case("reason = 'slow'", "", "3: missing field `reason`")]
    #[case("'slow'", "slow", "6: ")]
    fn a_mistake_is_shown_with_its_line(#[case] right: &str, #[case] wrong: &str, #[case] message: &str) {
        let error = parse(&format!("format = 1\n\n{SKIP}").replace(right, wrong)).unwrap_err().to_string();
        assert!(error.contains(&format!("site.toml:{message}")), "{error}");
    }

    #[rstest]
    #[case::new("")]
    #[case::only_a_comment("# ours")]
    #[case::from_windows("\u{feff}format = 1\r\n# ours\r\n")]
    #[case::no_last_line_end("format = 1\n[[entry]]\ncases = ['a']\naccept = 'flaky'\nreason = 'b' # ours")]
    fn an_added_entry_leaves_the_text_as_it_is_and_reads_back(#[case] text: &str) {
        let mut entry = Entry::new(Accept::Skip, "\"quotes\", \\ and\n[[entry]]\u{1b}");
        entry.cases =
            vec![NamePattern::exactly("mine::a[1]*/default"), NamePattern::exactly("mine::b/default")];
        let added = parse(text).unwrap().with(&[entry.clone()], "site.toml".as_ref()).unwrap();
        let read = added.entries().last().unwrap();
        assert!(added.text().starts_with(text) && read.names_case("mine::a[1]*", "default"));
        assert!(!read.names_case("mine::a1", "default") && !read.names_case("mine::b", "other"));
        assert_eq!((&read.cases, read.reason.replace('\r', "")), (&entry.cases, entry.reason));
    }
}
