//! Reads the errors out of the reports of valgrind and the sanitizers.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::excerpt;
use crate::{Log, RankRecord};

/// Matches the first line of an error, and captures what it says under the name of its kind of tool.
static HEADLINE: LazyLock<Regex> = LazyLock::new(|| {
    let of_valgrind = concat!(
        r"Invalid (?:read|write|free|alignment|size)|Mismatched |Jump to the invalid|Conditional jump",
        r"|Use of uninitialised|Syscall param|Source and destination overlap|Argument '|Illegal memory pool",
        r"|Unaddressable byte|Uninitialised byte|realloc\(\) with size 0|.* are (?:definitely|possibly) lost in",
        r"|Possible data race|Conflicting (?:load|store)|Thread #\d+(?::| unlocked|'s call)",
    );
    let pattern = [
        &format!(r"^==[\d:. ]+== (?<valgrind>(?:{of_valgrind}).*)"),
        r"^(?:==\d+==)?(?:ERROR|WARNING): (?<name>\w+Sanitizer): (?<sanitizer>.*?)(?: on .*0x.*| \(pid=.*)?$",
        r"^(?<undefined>\S.*:\d+:\d+: runtime error: .*)",
    ];
    Regex::new(&pattern.join("|")).expect("the pattern is valid")
});
/// Matches the total that valgrind and the GPU vendors' checkers print, unless it is 0.
static TOTAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^=.*= (ERROR SUMMARY: [1-9].*)").expect("the pattern is valid"));
/// Matches a line of a backtrace, and captures what follows the address.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:==[\d:. ]+== +(?:at|by) 0x\w+: | +#\d+ (?:0x\w+ +(?:in )?)?)(.*)";
    Regex::new(pattern).expect("the pattern is valid")
});
/// What shows that a frame says nothing about the place: it is the tool's, rankle's, or only copies a string.
const SKIPPED_FRAMES: [&str; 7] =
    ["vgpreload", "vg_replace", "__interceptor_", "libsanitizer", "san.so", "rankle_", "strdup ("];

/// One error in a report.
#[derive(Debug)]
pub struct Complaint<'a> {
    pub tool: &'a str,
    /// What is wrong, such as `Invalid write of size 4`.
    pub what: &'a str,
    /// Its first backtrace, the innermost frame first.
    pub frames: Vec<&'a str>,
    pub log: &'a Log,
    /// The index of its first line in the log.
    pub line: usize,
}

impl<'a> Complaint<'a> {
    /// All that the tools found on `rank`. One that rankle could not redirect has printed among the rank's output.
    pub fn all_of(rank: &'a RankRecord) -> Vec<Self> {
        rank.wrapper_reports.iter().chain(rank.streams()).flat_map(Self::in_log).collect()
    }

    fn in_log(log: &'a Log) -> Vec<Self> {
        /// A sanitizer describes the access before its backtrace.
        const MOST_LINES_BEFORE_FRAMES: usize = 3;
        let lines = Vec::from_iter(log.text.lines());
        let frame = |line: &&'a str| Some(FRAME.captures(line)?.get(1)?.as_str());
        let complaint = |(line, text): (usize, &&'a str)| {
            let found = HEADLINE.captures(text)?;
            let part = |name: &str| found.name(name).map(|it| it.as_str());
            let (tool, what) = (part("valgrind").map(|what| ("valgrind", what)))
                .or(part("name").zip(part("sanitizer")))
                .or(part("undefined").map(|what| ("UndefinedBehaviorSanitizer", what)))?;
            let rest = &lines[line + 1..];
            let start = rest.iter().take(MOST_LINES_BEFORE_FRAMES + 1).position(|it| frame(it).is_some());
            let frames = rest[start.unwrap_or(rest.len())..].iter().map_while(frame).collect();
            Some(Self { tool, what, frames, log, line })
        };
        let total = |(line, text): (usize, &&'a str)| {
            let what = TOTAL.captures(text)?.get(1)?.as_str();
            Some(Self { tool: "the wrapper", what, frames: Vec::new(), log, line })
        };
        let mut complaints = Vec::from_iter(lines.iter().enumerate().filter_map(complaint));
        if complaints.is_empty() {
            complaints.extend(lines.iter().enumerate().find_map(total));
        }
        complaints
    }

    /// Whether it is about memory that was never freed.
    pub fn is_leak(&self) -> bool {
        self.tool == "LeakSanitizer" || self.what.contains(" lost in loss record")
    }

    /// Whether its backtrace passes through `function`.
    pub fn is_within(&self, function: &str) -> bool {
        self.frames.iter().any(|frame| frame.split(' ').next() == Some(function))
    }

    /// What is wrong and where, in one line.
    pub fn describe(&self) -> String {
        let what = self.what.split(" in loss record").next().unwrap_or_default();
        let frame = self.frames.iter().find(|frame| !SKIPPED_FRAMES.iter().any(|it| frame.contains(it)));
        // The folder of a library only makes the line long.
        let place = frame.map(|frame| match frame.split_once(" (in /") {
            Some((function, path)) => format!(" in {function} ({}", path.rsplit('/').next().unwrap_or(path)),
            None => format!(" in {frame}"),
        });
        excerpt(&format!("{what}{}", place.unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::memcheck(
        "==8== Invalid read of size 2\n==8==    at 0x48: memmove (in /usr/vgpreload_memcheck.so)\n\
         ==8==    by 0x4E: pack (in /opt/lib/libmpi.so.12)\n==8== ERROR SUMMARY: 1 errors from 1 contexts",
        &["valgrind: Invalid read of size 2 in pack (libmpi.so.12)"]
    )]
    #[case::lost_block(
        "==8== 64 bytes in 1 blocks are definitely lost in loss record 3 of 9\n==8==    at 0x4E: main (a.c:3)",
        &["valgrind: 64 bytes in 1 blocks are definitely lost in main (a.c:3)"]
    )]
    #[case::address_sanitizer(
        "==8==ERROR: AddressSanitizer: heap-use-after-free on address 0x60 at pc 0x55\nREAD of size 4\n    \
         #0 0x55 in main a.c:7",
        &["AddressSanitizer: heap-use-after-free in main a.c:7"]
    )]
    #[case::thread_sanitizer(
        "WARNING: ThreadSanitizer: data race (pid=8)\n  Write of size 4\n    #0 work a.c:7 (a+0x12)",
        &["ThreadSanitizer: data race in work a.c:7 (a+0x12)"]
    )]
    #[case::only_a_total("========= ERROR SUMMARY: 2 errors", &["the wrapper: ERROR SUMMARY: 2 errors"])]
    #[case::no_error("==8== ERROR SUMMARY: 0 errors from 0 contexts\nInvalid read of the input", &[])]
    #[case::fortran("Fortran runtime error: End of file", &[])]
    fn errors_are_read(#[case] text: &str, #[case] expected: &[&str]) {
        let log = Log { text: text.into(), ..Log::default() };
        let found = Complaint::in_log(&log).into_iter().map(|it| format!("{}: {}", it.tool, it.describe()));
        assert_eq!(Vec::from_iter(found), expected);
    }
}
