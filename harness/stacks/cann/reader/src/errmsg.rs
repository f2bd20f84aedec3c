//! The text of `aclGetRecentErrMsg`, alone or as a framework prints it among other output.
//!
//! ```
//! use rankle_formats::diagnosis::Cause;
//!
//! let found = rankle_formats::errmsg::messages("[rank1]: EI0006: [PID: 42] Getting socket times out.");
//! assert_eq!((found[0].code.as_str(), found[0].pid), ("EI0006", Some(42)));
//! assert_eq!(found[0].diagnosis.causes, [Cause::LinkTimeout]);
//! ```

use std::sync::LazyLock;

use rankle_text::input::excerpt;
use regex::bytes::Regex;
use serde::Serialize;

use crate::cursor::Cursor;
use crate::diagnosis::{Cause, Diagnosis};
use crate::plog::Time;
use crate::text::{pattern, plain};

const LONGEST_LINE: usize = 1024;
const MOST_LINES: usize = 32;

/// Since late 2025 `[PID: N] TIME Title(CODE):`, and before that `CODE: [PID: N] TIME`, where older
/// releases leave out the pid or both.
static START: LazyLock<Regex> = LazyLock::new(|| {
    let (pid, time, code) = (r"\[PID:\s*\d+\]\s*", r"\d{4}-[\d:.-]{22}\s*", r"E[A-Z0-9]\d{4}");
    // Any other spelling of a time is a logger's own, unless it follows the pid.
    let any_time = r"\d{4}[-/]\d\d[-/]\d\d[-T_ ]\d\d:\d\d:[\d.,:+-]+(?:Z\b)?\s*";
    pattern(&format!(
        r"(?<lead>{pid}(?:{any_time})?|(?:{time})?)(?<title>[A-Za-z_]*)\((?<titled>{code})\):|\b(?<code>{code})(?:\[PID|:)"
    ))
});

static TRACE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[LINE:\d+\]\s*$"));

/// One error message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Such as `EI0006`. Match on this: titles and texts change between releases.
    pub code: String,
    /// The process id, which CANN has printed since 2025.
    pub pid: Option<u32>,
    /// The time, which CANN has printed since 2024.
    pub time: Option<Time>,
    /// Such as `Communication_Error_Get_Socket`; printed since late 2025.
    pub title: Option<String>,
    /// The rest of the first line.
    pub text: String,
    /// The lines under it, without the framework's prefix: possible cause, solution and trace.
    pub details: Vec<String>,
    /// What the code and all these lines tell.
    pub diagnosis: Diagnosis,
}

/// Every message in `text`. For a file, see [`rankle_text::input::read`].
pub fn messages(text: &str) -> Vec<Message> {
    let text = plain(text.as_bytes());
    let starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', &text).map(|at| at + 1));
    starts.filter_map(|start| Message::starting_on_first_line(&text[start..])).collect()
}

impl Message {
    /// `text` must be [`plain`].
    pub(crate) fn starting_on_first_line(text: &[u8]) -> Option<Self> {
        let mut lines = text.split(|&byte| byte == b'\n');
        let line = lines.next()?;
        let whole = START.find(line)?;
        let start = START.captures_at(line, whole.start())?;
        let code = start.name("code").or(start.name("titled"))?;
        let mut cursor = Cursor::new(line, start.name("lead").map_or(code.end(), |lead| lead.start()));
        cursor.eat(":");
        let pid = cursor.expect("[PID:").and_then(|()| cursor.number()).filter(|_| cursor.eat("]"));
        cursor.eat(":");
        let time = Time::read(&mut cursor);
        let body = if start.name("titled").is_some() { &line[whole.end()..] } else { cursor.rest() };

        let prefix = &line[..whole.start()];
        let details = lines.map(|line| without_prefix(line, prefix)).take_while(|line| continues(line));
        let title = start.name("title").filter(|title| !title.is_empty());
        let mut message = Self {
            code: excerpt(code.as_bytes(), LONGEST_LINE),
            pid,
            time,
            title: title.map(|title| excerpt(title.as_bytes(), LONGEST_LINE)),
            text: excerpt(body, LONGEST_LINE),
            details: details.take(MOST_LINES).map(|line| excerpt(line, LONGEST_LINE)).collect(),
            diagnosis: Diagnosis::default(),
        };
        message.diagnosis.causes.extend(Cause::of_code(&message.code));
        for line in [&message.text].into_iter().chain(&message.details) {
            message.diagnosis.add(line.as_bytes());
        }
        Some(message)
    }
}

/// Strips a logger's `prefix` from `line`. Digits may differ, since the time in the prefix moves on.
fn without_prefix<'a>(line: &'a [u8], prefix: &[u8]) -> &'a [u8] {
    let alike = |(a, b): (&u8, &u8)| a == b || a.is_ascii_digit() && b.is_ascii_digit();
    match line.split_at_checked(prefix.len()) {
        Some((start, rest)) if start.iter().zip(prefix).all(alike) => rest,
        _ => line,
    }
}

fn continues(line: &[u8]) -> bool {
    let content = line.trim_ascii_start();
    let labelled =
        ["Possible Cause", "Solution", "TraceBack"].iter().any(|it| content.starts_with(it.as_bytes()));
    let indented = !content.is_empty() && content.len() < line.len();
    (labelled || indented || TRACE_END.is_match(line)) && !START.is_match(line)
}
