//! Gathers what several logs show, and decides which of it is to blame.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use rankle_text::input::{Visitor, decode, walk};
use rankle_toolchain::stack::CauseKind;

use crate::explanation::{Cause, Explanation, Quote};
use crate::scan::{Line, Scan};
use crate::tables::{Entry, Tables};
use crate::time::sort_by_time;

/// The endings of files that are passed over in a folder. Sources, settings and manuals quote messages that were
/// never printed, and the rest is bulky and holds none.
const NOT_LOGS: &str =
    "a bin c cc cpp cu f f90 h hpp html json md npy o pt pth py pyc rs rst safetensors sh so toml";

/// A line, and the log that it is in.
#[derive(Clone)]
struct Place {
    file: String,
    line: Line,
}

impl Place {
    /// Whether both have time stamps of one form, and this one is the earlier.
    fn is_before(&self, other: &Self) -> bool {
        self.line
            .time
            .as_ref()
            .zip(other.line.time.as_ref())
            .is_some_and(|(time, other)| time.is_before(other))
    }

    fn quote(&self, stack: &str) -> Quote {
        let Self { file, line } = self.clone();
        Quote { stack: stack.to_owned(), file, line: line.number, text: line.text }
    }
}

/// The logs of one job, which are searched as they are added. Its size does not grow with theirs.
pub struct Logs<'a> {
    tables: &'a Tables<'a>,
    /// The number and the earliest place of each phrase that was found, in the order of reading.
    found: Vec<(usize, Place)>,
    wants_errors: bool,
    error: Option<(&'a str, Place)>,
    buffer: Vec<u8>,
    logs: u64,
    lines: u64,
}

impl<'a> Logs<'a> {
    /// No logs yet.
    pub fn new(tables: &'a Tables<'a>) -> Self {
        Self {
            tables,
            found: Vec::new(),
            wants_errors: false,
            error: None,
            buffer: Vec::new(),
            logs: 0,
            lines: 0,
        }
    }

    /// Also looks for an error line to show in case that no cause is found.
    #[must_use]
    pub fn with_error_line(self) -> Self {
        Self { wants_errors: true, ..self }
    }

    /// Adds a log, however it was saved. What was read before an error counts.
    pub fn add(&mut self, name: &str, log: impl Read) -> io::Result<()> {
        let mut scan = Scan::new(self.tables);
        let read = scan.read(decode(log)?, &mut self.buffer, self.wants_errors);
        (self.logs, self.lines) = (self.logs + 1, self.lines + scan.lines);
        let place = |line| Place { file: name.to_owned(), line };
        for (phrase, line) in scan.found() {
            keep_earliest(&mut self.found, phrase, place(line));
        }
        if let Some((stack, error)) = scan.error.map(|(stack, line)| (stack, place(line)))
            && self.error.as_ref().is_none_or(|(_, known)| error.is_before(known))
        {
            self.error = Some((stack, error));
        }
        read
    }

    /// Adds a file, or the logs in a folder or an archive. `on_skip` is told of those in it that cannot be read.
    pub fn add_path(&mut self, path: &Path, on_skip: impl FnMut(&Path, &io::Error)) -> io::Result<()> {
        walk(path, &mut Adding { logs: self, named: path, on_skip })
    }

    /// What the logs show so far.
    pub fn explain(&self) -> Explanation {
        let entry = |phrase: usize| &self.tables.entries[phrase];
        let mut found = Vec::from_iter(self.found.iter().map(|(phrase, place)| (entry(*phrase), place)));
        let is_certain = |name: &String| {
            self.found
                .iter()
                .map(|it| entry(it.0).cause)
                .any(|it| it.only_with.is_empty() && it.name == *name)
        };
        found.retain(|(it, _)| it.cause.only_with.is_empty() || it.cause.only_with.iter().any(is_certain));
        sort_by_time(&mut found, |(_, place)| place.line.time.as_ref());
        found.sort_by_key(|(entry, _)| entry.cause.kind);
        let mut names = BTreeSet::new();
        found.retain(|(entry, _)| names.insert(&entry.cause.name));

        // Timeouts are not to blame if another rank has an earlier error, even one of no known cause.
        let is_explained = |(entry, place): &&(&Entry, &Place)| {
            let is_earlier_elsewhere =
                |(_, error): &(_, Place)| error.file != place.file && error.is_before(place);
            entry.cause.kind == CauseKind::Symptom && self.error.as_ref().is_some_and(is_earlier_elsewhere)
        };
        let kind = found.first().filter(|it| !is_explained(it)).map(|(entry, _)| entry.cause.kind);
        let (causes, consequences) =
            found.split_at(found.partition_point(|it| Some(it.0.cause.kind) == kind));
        let causes = causes.iter().map(|(entry, place)| Cause {
            cause: entry.cause.name.clone(),
            remedy: entry.cause.remedy.clone(),
            quote: place.quote(entry.stack),
        });
        let consequences =
            consequences.iter().map(|(it, place)| (it.cause.name.clone(), place.quote(it.stack)));
        Explanation {
            causes: causes.collect(),
            has_root_cause: kind == Some(CauseKind::Root),
            consequences: consequences.collect(),
            error: self.error.as_ref().filter(|_| kind.is_none()).map(|(stack, place)| place.quote(stack)),
            logs: self.logs,
            lines: self.lines,
        }
    }
}

fn keep_earliest(found: &mut Vec<(usize, Place)>, phrase: usize, place: Place) {
    found.retain(|(known, at)| *known != phrase || !place.is_before(at));
    if found.iter().all(|(known, _)| *known != phrase) {
        found.push((phrase, place));
    }
}

/// Adds the logs under the path that the user `named`.
struct Adding<'l, 'a, F> {
    logs: &'l mut Logs<'a>,
    named: &'l Path,
    on_skip: F,
}

impl<F: FnMut(&Path, &io::Error)> Visitor for Adding<'_, '_, F> {
    fn read(&mut self, path: &Path, file: &mut dyn Read) -> io::Result<()> {
        let ending = path.extension().unwrap_or_default();
        if path != self.named && NOT_LOGS.split(' ').any(|it| ending.eq_ignore_ascii_case(it)) {
            return Ok(());
        }
        self.logs.add(&path.to_string_lossy(), file)
    }

    fn skip(&mut self, path: &Path, reason: &io::Error) {
        (self.on_skip)(path, reason);
    }
}
