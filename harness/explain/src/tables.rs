//! The stacks' tables of causes, prepared for searching.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem;
use rankle_toolchain::stack::{CauseSpec, Stack};
use regex::bytes::{Regex, RegexBuilder};

use crate::phrases::{Phrases, without_blanks};

/// After a harmless mark, these show that another record has begun on the same line.
const ALARMS: [&str; 3] = ["WARN", "ERROR", "Error:"];

/// One phrase of a cause.
pub(crate) struct Entry<'a> {
    pub stack: &'a str,
    pub cause: &'a CauseSpec,
    pub phrase: &'a str,
}

/// What some stacks say about their logs.
pub struct Tables<'a> {
    stacks: Vec<&'a Stack>,
    /// In the order of `phrases`.
    pub(crate) entries: Vec<Entry<'a>>,
    pub(crate) phrases: Phrases,
    harmless_marks: Vec<Vec<u8>>,
    /// Those of each stack. They are compiled only when they are needed, which is never for a job's result.
    error_lines: OnceLock<Vec<Option<Regex>>>,
}

impl<'a> Tables<'a> {
    /// Prepares the tables of `stacks`. Where two have the same phrase, the later one counts.
    pub fn new(stacks: impl IntoIterator<Item = &'a Stack>) -> Self {
        let stacks = Vec::from_iter(stacks);
        let mut entries = Vec::new();
        for (stack, cause) in stacks.iter().flat_map(|stack| stack.causes.iter().map(move |it| (*stack, it)))
        {
            let stack = cause.printed_by.as_ref().unwrap_or(&stack.name);
            entries.extend(cause.phrases.iter().map(|phrase| Entry { stack, cause, phrase }));
        }
        let marks = stacks.iter().flat_map(|stack| &stack.harmless_marks);
        Self {
            phrases: Phrases::new(entries.iter().map(|entry| entry.phrase)),
            harmless_marks: marks.map(|mark| without_blanks(mark.as_bytes())).collect(),
            error_lines: OnceLock::new(),
            stacks,
            entries,
        }
    }

    /// Whether a line that starts like this only informs, whatever follows.
    pub(crate) fn is_harmless(&self, line_start: &[u8]) -> bool {
        let text = without_blanks(line_start);
        let ends =
            self.harmless_marks.iter().filter_map(|mark| Some(memmem::rfind(&text, mark)? + mark.len()));
        ends.max()
            .is_some_and(|end| ALARMS.iter().all(|it| memmem::find(&text[end..], it.as_bytes()).is_none()))
    }

    /// What matches in the first error line of `text`, and the name of its stack.
    pub(crate) fn first_error(&self, text: &[u8]) -> Option<(Range<usize>, &'a str)> {
        let patterns =
            self.error_lines.get_or_init(|| self.stacks.iter().copied().map(error_lines).collect());
        let each = self.stacks.iter().zip(patterns);
        let errors =
            each.filter_map(|(stack, pattern)| Some((pattern.as_ref()?.find(text)?.range(), &*stack.name)));
        errors.min_by_key(|(extent, _)| extent.start)
    }
}

fn error_lines(stack: &Stack) -> Option<Regex> {
    let patterns = stack.error_lines.iter().chain(&stack.failure_lines);
    let any = patterns.map(|it| format!("(?:{it})")).reduce(|all, next| format!("{all}|{next}"))?;
    let mut builder = RegexBuilder::new(&any);
    // Classes of Unicode take several times as long to compile, so they are only for patterns that need them.
    builder.multi_line(true).crlf(true).unicode(false).build().or_else(|_| builder.unicode(true).build()).ok()
}
