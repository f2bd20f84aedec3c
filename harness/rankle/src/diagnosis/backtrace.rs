//! A rank's frames as lines of text. Records of earlier releases have only what gdb or eu-stack said.

use std::sync::LazyLock;

use regex::Regex;

use crate::RankRecord;
use crate::check::signal_name;
use crate::frames::without_c_internals;
use crate::text::excerpt;

const OUR_LIBRARY: &str = "librankle_inject";
/// Every thread starts in this function of that library, so its frame does not show that the thread is in a call.
const THREAD_START: &str = "threads::run";
const MOST_FRAMES: usize = 40;

/// Matches the parts of a frame that tell a reader nothing: its number, its address and its library's folder.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^#\d+\s+(0x\w+\s+(in )?)?|( from| -) /.*/").expect("the pattern is valid"));

/// Returns the frames, innermost first, in which `rank` crashed or else was stuck.
pub fn frames(rank: &RankRecord) -> Vec<String> {
    let frames = match rank.frames_of_wait() {
        _ if rank.backtraces.is_empty() => return of_debugger(&rank.backtrace),
        [] => rank.frames_of_end(rank.exit.signal.map(signal_name).as_deref()),
        waiting => waiting,
    };
    without_c_internals(frames).iter().map(|frame| excerpt(&frame.to_string())).collect()
}

/// Returns the frames of the thread that is in a call of the stack, or else of the main thread.
fn of_debugger(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let threads: Vec<&[&str]> =
        lines.split(|line| !line.starts_with('#')).filter(|it| !it.is_empty()).collect();
    let is_call = |frame: &&str| frame.contains(OUR_LIBRARY) && !frame.contains(THREAD_START);
    let in_call = threads.iter().find(|frames| frames.iter().any(is_call));
    // eu-stack lists the main thread first, and gdb lists it last.
    let first = if text.starts_with("PID ") { threads.first() } else { threads.last() };
    let theirs =
        in_call.or(first).into_iter().flat_map(|it| it.iter()).filter(|it| !it.contains(OUR_LIBRARY));
    let plain = |frame: &&str| {
        let shorter = |found: &regex::Captures| if found.get(3).is_some() { " from " } else { "" };
        excerpt(&NOISE.replace_all(frame, shorter))
    };
    let mut frames: Vec<String> = theirs.take(MOST_FRAMES).map(plain).collect();
    frames.dedup();
    frames
}

/// Returns the error message that `text` has in place of frames.
pub fn refusal(text: &str) -> Option<String> {
    let last = text.lines().rev().find(|line| !line.trim().is_empty());
    last.filter(|_| !text.contains("\n#")).map(|line| excerpt(line.trim_start_matches("rankle: ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_thread_in_the_call_is_shown_without_our_frames() {
        let text = "Thread 3 (LWP 10):\n#0  0x7f0 in epoll_wait () from /lib/libc.so.6\n\
            #1  0x7f4 in rankle_inject::hooks::threads::run::h40b2 () from /p/librankle_inject.so\n\n\
            Thread 2 (LWP 9):\n#0  0x7f1 in poll () from /my libs/libc.so.6\n\
            #1  0x7f2 in MPI_Recv () from /p/librankle_inject.so\n#2  worker (a=...) at /src/x.c:7\n\n\
            Thread 1 (LWP 8):\n#0  0x7f3 in pthread_join () from /lib/libc.so.6\n";
        assert_eq!(of_debugger(text), ["poll () from libc.so.6", "worker (a=...) at /src/x.c:7"]);
        assert_eq!(refusal(text), None);
        assert_eq!(
            refusal("ptrace: Operation not permitted.\n").unwrap(),
            "ptrace: Operation not permitted."
        );
    }
}
