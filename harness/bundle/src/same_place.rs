//! Decides whether two backtraces are of the same place. Offsets and lines change with every build, so functions are
//! compared.

use std::collections::BTreeSet;

use rankle::{Frame, Occasion, Record, is_of_c_library};

/// How far a recursion, or another build's inlining, may move a function from the top.
const LEEWAY: usize = 3;

/// Describes how the crash at `now` is elsewhere than that at `then`. Records of earlier releases have no frames.
pub fn other_crash(then: &[Frame], now: &[Frame], is_same_stack: bool) -> Option<String> {
    let [then, now] = [then, now].map(innermost);
    let (old, new) = (then.first()?, now.first()?);
    let (is_still_there, was_there) = (now.contains(old), then.contains(new));
    let is_same = if is_same_stack { is_still_there && was_there } else { is_still_there || was_there };
    (!is_same).then(|| format!("the crash was in {old} and is in {new}"))
}

/// Describes how the ranks of `now` wait in other functions of the program than those of `then`. Where a stack spins
/// within its call is chance.
pub fn other_hang(then: &Record, now: &Record) -> Option<String> {
    let [then, now] = [then, now].map(waiting_functions);
    let listed = |functions: &BTreeSet<&str>| Vec::from_iter(functions.iter().copied()).join(", ");
    // Only some ranks of a large job have frames.
    let is_same = then.is_subset(&now) || now.is_subset(&then);
    (!is_same).then(|| format!("the ranks waited in {} and wait in {}", listed(&then), listed(&now)))
}

/// The innermost functions outside the C library. Where a library has no symbols, it stands for them.
fn innermost(frames: &[Frame]) -> Vec<&str> {
    let own = frames.iter().filter(|frame| !is_of_c_library(frame) && !frame.library.is_empty());
    let runtimes = ["libstdc++", "libc++", "libgcc_s", "libgfortran"];
    let own = own.filter(|frame| !runtimes.iter().any(|start| frame.library.starts_with(start)));
    own.map(|frame| frame.function.as_deref().unwrap_or(&frame.library)).take(LEEWAY).collect()
}

/// The program's functions that have made the calls in which ranks wait.
fn waiting_functions(record: &Record) -> BTreeSet<&str> {
    let in_calls = record.ranks.iter().filter(|rank| rank.position.inside).flat_map(|rank| &rank.backtraces);
    let stuck = in_calls.filter(|backtrace| backtrace.occasion == Occasion::Stuck);
    let functions = stuck.filter_map(|backtrace| {
        let program = &backtrace.frames.iter().find(|frame| frame.is_in("main"))?.library;
        backtrace.frames.iter().find(|frame| frame.library == *program)?.function.as_deref()
    });
    functions.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(names: &str) -> Vec<Frame> {
        let library = |name: &str| if name == "abort" { "libc.so.6" } else { "libmpi.so" }.to_owned();
        let frame =
            |name: &str| Frame { function: Some(name.into()), library: library(name), ..Frame::default() };
        names.split_whitespace().map(frame).collect()
    }

    #[rstest::rstest]
    #[case("abort pack send", "abort unpack send", true, false)]
    #[case("abort pack send", "abort unpack send", false, false)]
    #[case("pack send", "send", true, false)]
    #[case("pack send", "send", false, true)]
    #[case("even odd even", "odd even odd", true, true)]
    #[case("", "pack send", true, true)]
    fn crashes_are_compared_by_their_innermost_functions(
        #[case] then: &str,
        #[case] now: &str,
        #[case] is_same_stack: bool,
        #[case] is_same: bool,
    ) {
        assert_eq!(other_crash(&frames(then), &frames(now), is_same_stack).is_none(), is_same);
    }
}
