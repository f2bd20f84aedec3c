//! What was found in a job's logs, as values, text and JSON.

use std::fmt;
use std::io::{self, Write};

use rankle_text::output::{json_line, printable};
use serde::{Deserialize, Serialize};

/// The width to which a remedy is wrapped.
const WIDTH: usize = 100;

/// A line of a log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quote {
    /// The stack that printed it, or the launcher or framework.
    pub stack: String,
    /// The log.
    pub file: String,
    /// The number of the line, from 1.
    pub line: u64,
    /// The line, or a part of a long one.
    pub text: String,
}

/// A known failure that a log shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// Its name, such as `occupied_port`.
    pub cause: String,
    /// What happened, and what to do about it.
    pub remedy: String,
    /// The line that shows it.
    #[serde(flatten)]
    pub quote: Quote,
}

/// Such as `occupied_port (nccl), at job.out:12`.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.quote.heading(&self.cause))
    }
}

impl Quote {
    fn heading(&self, name: &str) -> String {
        format!("{name} ({}), at {}:{}", self.stack, self.file, self.line)
    }
}

/// What the logs of a job show.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The failures that nothing else in the logs explains, the earliest first.
    pub causes: Vec<Cause>,
    /// Whether those are root causes. If not, they may follow from a failure that the logs do not show.
    pub has_root_cause: bool,
    /// The names and lines of the failures that the causes can bring about.
    pub consequences: Vec<(String, Quote)>,
    /// If there is no cause, an error line of a stack.
    pub error: Option<Quote>,
    /// How many logs were read.
    pub logs: u64,
    /// How many lines they have.
    pub lines: u64,
}

impl Explanation {
    /// Writes it for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut row = |name: &str, text: &str| writeln!(out, "{name:<12} {}", printable(text));
        for (place, cause) in self.causes.iter().enumerate() {
            row(if place == 0 { "first cause" } else { "also" }, &cause.to_string())?;
            row("  line", &cause.quote.text)?;
            for (number, line) in wrap(&cause.remedy).iter().enumerate() {
                row(if number == 0 { "  remedy" } else { "" }, line)?;
            }
        }
        if let Some(quote) = &self.error {
            row("error", &quote.heading("of no known cause"))?;
            row("  line", &quote.text)?;
        }
        for (name, quote) in &self.consequences {
            row("consequence", &quote.heading(name))?;
        }
        let count = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let read = format!("{} of {}", count(self.lines, "line"), count(self.logs, "log"));
        match (self.causes.is_empty(), self.has_root_cause) {
            (true, _) => writeln!(out, "No known cause was found in {read}."),
            (false, true) => writeln!(out, "Read {read}."),
            (false, false) => {
                writeln!(
                    out,
                    "Read {read}. This may follow from a failure that is in another log, or unknown to rankle."
                )
            }
        }
    }

    /// Writes one line of JSON for each cause, error and consequence, and then one with the totals.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Consequence<'a> {
            consequence: &'a str,
            #[serde(flatten)]
            quote: &'a Quote,
        }
        #[derive(Serialize)]
        struct Totals {
            found: usize,
            logs: u64,
            lines: u64,
        }
        self.causes.iter().try_for_each(|cause| json_line(out, cause))?;
        self.error.iter().try_for_each(|quote| json_line(out, quote))?;
        for (consequence, quote) in &self.consequences {
            json_line(out, &Consequence { consequence, quote })?;
        }
        json_line(out, &Totals { found: self.causes.len(), logs: self.logs, lines: self.lines })
    }
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
