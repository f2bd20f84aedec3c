//! How a rank's program ended, whatever a wrapper or a signal handler made of that.

use rankle_protocol::call::Kind;
use rankle_protocol::event::{EndedBy, Event, is_crash};
use rankle_protocol::journal::Interruption;

use crate::{Call, RankRecord, Record, Signal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Exit(i32),
    Signal(i32),
}

impl End {
    fn of(code: Option<i32>, signal: Option<i32>) -> Option<Self> {
        signal.map(Self::Signal).or(code.map(Self::Exit))
    }

    pub fn is_crash(self) -> bool {
        matches!(self, Self::Signal(signal) if is_crash(signal))
    }
}

/// Lists the rank's descendant processes that failed, each with whether it had called the stack.
pub fn failed_children(rank: &RankRecord) -> impl Iterator<Item = (End, bool)> {
    rank.events.iter().filter_map(|event| match event {
        Event::ChildFailed { code, signal, called } => Some((End::of(*code, *signal)?, *called)),
        _ => None,
    })
}

/// Returns how the rank's program ended, or `None` if the launcher, a fault or the harness ended it.
pub fn end_of(rank: &RankRecord) -> Option<End> {
    let own = End::of(rank.exit.code, rank.exit.signal).filter(|_| rank.exit.by == EndedBy::Itself);
    // If the first process that called the stack left through `exit`, a signal can only have ended one that it
    // forked.
    let callers = || failed_children(rank).filter(|(_, called)| *called).map(|(end, _)| end);
    let callers = || {
        callers().filter(|end| match *end {
            // A script may well end a server that it has started.
            End::Signal(signal) if is_from_outside(signal) => {
                has_called(rank, Kind::Start) && !has_called(rank, Kind::Finish)
            }
            _ => true,
        })
    };
    let callers = || callers().filter(|end| matches!(end, End::Exit(_)) || !rank.position.exited);
    let end = match own {
        _ if callers().any(End::is_crash) => callers().find(|end| end.is_crash()),
        // A shell reports a crash as exit status 128 plus the signal's number.
        Some(End::Exit(code)) if is_crash(code - 128) && !rank.position.exited => {
            Some(End::Signal(code - 128))
        }
        None | Some(End::Exit(0)) => callers().next().or_else(|| failed_interpreter(rank)).or(own),
        _ => own,
    };
    match (end, rank.position.interruption) {
        (None | Some(End::Exit(_)), Some(Interruption::Handler(signal))) if is_crash(signal) => {
            Some(End::Signal(signal))
        }
        _ => end,
    }
}

/// Finds a Python child that died of an exception. Other children's exit statuses may be ordinary answers.
fn failed_interpreter(rank: &RankRecord) -> Option<End> {
    let (end, _) = failed_children(rank).find(|(end, _)| *end == End::Exit(1))?;
    let mut lines = rank.logs.iter().flat_map(|log| log.text.lines());
    lines.any(|line| line == "Traceback (most recent call last):").then_some(end)
}

pub fn was_live(rank: &RankRecord) -> bool {
    rank.exit.by == EndedBy::Harness
}

/// Whether the rank exited with an error, called its stack's abort, or died of SIGABRT.
pub fn has_given_up(rank: &RankRecord) -> bool {
    has_called(rank, Kind::Abort) || matches!(end_of(rank), Some(End::Exit(1..) | End::Signal(libc::SIGABRT)))
}

pub fn has_called(rank: &RankRecord, kind: Kind) -> bool {
    calls_of(rank, kind).next().is_some()
}

pub fn calls_of(rank: &RankRecord, kind: Kind) -> impl Iterator<Item = Call> {
    Call::ALL
        .iter()
        .copied()
        .take_while(|call| call.is_described())
        .chain(rank.declared.iter())
        .filter(move |call| call.kind() == kind && rank.position.calls.contains_key(call.name()))
}

/// Whether the rank's latest call, finished or not, is of this kind.
pub fn has_come_to(rank: &RankRecord, kind: Kind) -> bool {
    let call = rank.position.call.as_ref().and_then(|call| rank.declared.find(&call.name));
    call.is_some_and(|call| call.kind() == kind)
}

/// Whether the rank has finalized its stack, and returned from that call.
pub fn has_finished(rank: &RankRecord) -> bool {
    has_called(rank, Kind::Finish) && !rank.position.inside
}

/// Whether the program itself called abort: the journal has only outermost calls, so it never shows the stack's own.
/// What the stack prints during the tear-down that follows is not an error report.
pub fn program_aborted(record: &Record) -> bool {
    record.ranks.iter().any(|rank| has_called(rank, Kind::Abort))
}

/// Whether `signal` comes from outside the rank: the out-of-memory killer, an operator, or a launcher that bypasses
/// the shim.
pub fn is_from_outside(signal: i32) -> bool {
    [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal)
}

pub fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGBUS => "BUS",
        libc::SIGFPE => "FPE",
        libc::SIGILL => "ILL",
        libc::SIGHUP => "HUP",
        libc::SIGPIPE => "PIPE",
        _ => match Signal::ALL.iter().find(|known| known.number() == signal) {
            Some(known) => known.name(),
            None => return format!("signal {signal}"),
        },
    };
    format!("SIG{name}")
}
