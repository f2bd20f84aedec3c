//! Helpers for quoting log lines and for comparing them.

use regex::Regex;

/// Compiles one of rankle's own patterns, with `\w` and `\d` for ASCII only. With Unicode's letters, each pattern
/// takes a debug build 10 ms to compile, in every command.
pub fn ascii_regex(pattern: &str) -> Regex {
    let pattern = pattern.replace(r"\w", "[[:word:]]").replace(r"\d", "[[:digit:]]");
    Regex::new(&pattern).expect("rankle's own patterns are valid")
}

/// A line of a log or of a stack's message, short enough for a finding.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 240;
    let line = text.trim().lines().next().unwrap_or_default().trim();
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

/// Replaces the numbers in `text`, such as ranks, process ids, times and addresses, so that similar lines become
/// equal.
///
/// ```
/// assert_eq!(rankle::shape("[node7:4711] lost 0x7f00"), rankle::shape("[node12:98] lost 0xa0"));
/// assert_ne!(rankle::shape("rank 1 lost"), rankle::shape("rank 1 won"));
/// ```
pub fn shape(text: &str) -> String {
    let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    words.map(|word| if word.bytes().any(|byte| byte.is_ascii_digit()) { "0" } else { word }).collect()
}

/// The last `count` lines of `text` that say anything, each short enough to quote.
pub fn last_lines(text: &str, count: usize) -> Vec<String> {
    last_lines_except(text, count, |_| false)
}

/// The same among the lines that are not `left_out`.
pub fn last_lines_except(text: &str, count: usize, left_out: impl Fn(&str) -> bool) -> Vec<String> {
    let lines = text.lines().rev().filter(|line| line.contains(char::is_alphanumeric) && !left_out(line));
    Vec::from_iter(lines.take(count).map(excerpt)).into_iter().rev().collect()
}
