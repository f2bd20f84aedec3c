//! Which cases run on which toolchains.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rankle::{Case, Stack};
use rankle_protocol::names::UnknownName;
use rankle_report::folder_of;

use super::Need;
use crate::selection::Selection;

const MOST_BYTES: usize = 1 << 20;

/// The lines of a matrix file, or those of the stacks.
pub struct Matrix(Vec<ParsedLine>);

struct ParsedLine {
    /// The file and line, or the stack, for error messages.
    place: String,
    toolchain: String,
    needs: Vec<Need>,
    filters: Vec<String>,
}

/// A line that is to run tonight.
pub struct Line<'a> {
    pub toolchain: &'a str,
    pub needs: &'a [Need],
    pub cases: Vec<&'a Case>,
}

impl ParsedLine {
    /// A line with no cases yet.
    fn new<'a>(place: String, toolchain: &str, needs: impl Iterator<Item = &'a str>) -> Result<Self> {
        let is_name = toolchain.starts_with(char::is_alphanumeric)
            && toolchain.chars().all(|c| c.is_alphanumeric() || "._+:/@-".contains(c));
        ensure!(is_name, "{place}: {toolchain:?} is not a valid toolchain name");
        let mut needs =
            needs.map(str::parse).collect::<Result<Vec<Need>, UnknownName>>().context(place.clone())?;
        needs.sort();
        Ok(Self { place, toolchain: toolchain.into(), needs, filters: Vec::new() })
    }
}

impl Matrix {
    /// The lines of rankle's own stacks and of the `users`. Stacks that name the same toolchain share its line.
    pub fn of_stacks(users: &[Stack]) -> Result<Self> {
        let mut lines = BTreeMap::<String, ParsedLine>::new();
        for stack in Stack::built_in().iter().chain(users) {
            let (place, own_cases) = (format!("the stack {}", stack.name), [format!("{}::", stack.name)]);
            for group in &stack.nightly {
                let filters = if group.cases.is_empty() { &own_cases } else { &group.cases[..] };
                for toolchain in &group.toolchains {
                    let new =
                        ParsedLine::new(place.clone(), toolchain, group.needs.iter().map(String::as_str))?;
                    let needs = new.needs.clone();
                    let line = lines.entry(folder_of(toolchain)).or_insert(new);
                    ensure!(line.needs == needs, "{place}: {toolchain} has other needs in {}", line.place);
                    line.filters.extend_from_slice(filters);
                }
            }
        }
        // Later lines install while earlier ones run, so those that take long to get ready come last.
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|line| {
            [Need::Qemu, Need::Site, Need::Engine].map(|need| line.needs.contains(&need))
        });
        Ok(Self(lines))
    }

    /// The lines in the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read the matrix {path:?}"))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!text.contains('\0'), "{path:?} is not UTF-8 text");
        ensure!(bytes.len() <= MOST_BYTES, "{path:?} is larger than the limit of 1 MiB");
        Self::parse(&text, &path.to_string_lossy())
    }

    fn parse(text: &str, file: &str) -> Result<Self> {
        let text = text.replace("\r\n", "\n");
        let (mut lines, mut folders) = (Vec::new(), BTreeSet::new());
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let words = Vec::from_iter(line.split('#').next().unwrap_or_default().split_whitespace());
            let place = format!("{file}:{number}");
            let (toolchain, needs, filters) = match words[..] {
                [] => continue,
                [toolchain, needs, ref filters @ ..] if !filters.is_empty() => (toolchain, needs, filters),
                _ => bail!("{place}: write a toolchain, its needs or -, and its cases, with spaces between"),
            };
            let line = ParsedLine::new(
                place,
                toolchain,
                needs.split(',').filter(|need| !matches!(*need, "-" | "")),
            )?;
            ensure!(folders.insert(folder_of(toolchain)), "{}: {toolchain} is listed twice", line.place);
            lines.push(ParsedLine {
                filters: filters.iter().map(|filter| filter.to_string()).collect(),
                ..line
            });
        }
        Ok(Self(lines))
    }

    pub fn toolchains(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|line| line.toolchain.as_str())
    }

    /// The lines of `toolchains`, or all if there are none, each with those of its cases that are `wanted`.
    pub fn choose<'a>(
        &'a self,
        toolchains: &[String],
        catalogue: &'a [Case],
        wanted: &[&Case],
    ) -> Result<Vec<Line<'a>>> {
        if let Some(name) = toolchains.iter().find(|name| !self.toolchains().any(|it| it == *name)) {
            bail!("the matrix has no {name:?}; it has {}", Vec::from_iter(self.toolchains()).join(" "));
        }
        let wanted = BTreeSet::from_iter(wanted.iter().map(|case| (&case.name, &case.variant)));
        let mut lines = Vec::new();
        for line in self.0.iter().filter(|line| toolchains.is_empty() || toolchains.contains(&line.toolchain))
        {
            let ParsedLine { place, toolchain, needs, filters } = line;
            let cases = Selection::of(filters).among(catalogue, true);
            let mut cases =
                cases.with_context(|| format!("{place}: cannot choose the cases of {toolchain}"))?;
            cases.retain(|case| wanted.contains(&(&case.name, &case.variant)));
            lines.extend((!cases.is_empty()).then_some(Line { toolchain, needs, cases }));
        }
        ensure!(!lines.is_empty(), "no toolchain that was chosen has such a case");
        Ok(lines)
    }
}
