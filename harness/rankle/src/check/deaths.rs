//! How the ranks ended, and whose doing that was.

use std::sync::LazyLock;

use rankle_protocol::call::Kind;
use rankle_protocol::event::{CANNOT_RECORD, EndedBy};
use rankle_protocol::fault::{Action, Effect};
use regex::Regex;

use super::{Observations, Outcome, excerpt, fired, reports};
use crate::{Call, Ending, Rank, RankRecord, Record, Signal};

/// What a launcher says about a rank that it has lost.
static LOSS_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("noticed that process rank|exiting improperly|BAD TERMINATION").expect("the pattern is valid")
});
/// An abort after one of these is the process falling apart, whatever was reported before.
static BREAKDOWN_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"double free|(free|malloc|realloc|munmap_chunk)\(\): |corrupted (double-linked|size)|stack smashing|Assertion .*failed";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn was_live(rank: &RankRecord) -> bool {
    rank.exit.by == EndedBy::Harness
}

fn signals_from_faults(record: &Record, rank: Rank) -> impl Iterator<Item = Signal> {
    fired(record).filter(move |(_, on, _)| *on == rank).filter_map(|(fault, ..)| match fault.effect()? {
        Effect::Signal(signal) | Effect::SignalAfter(signal) => Some(*signal),
        _ => None,
    })
}

pub fn is_frozen(record: &Record, rank: Rank) -> bool {
    signals_from_faults(record, rank).any(|signal| signal == Signal::Stop)
}

pub fn died_of_fault(record: &Record, rank: &RankRecord) -> bool {
    rank.exit.by == EndedBy::Fault
        || signals_from_faults(record, rank.rank)
            .any(|it| it == Signal::Kill || rank.exit.signal == Some(it.number()))
}

pub fn check(record: &Record, seen: &mut Observations) {
    if record.ranks.iter().any(|rank| died_of_fault(record, rank))
        && let Some(line) = record.launcher_log.text.lines().find(|line| LOSS_LINE.is_match(line))
    {
        seen.found(Outcome::Reported, None, format!("the launcher logged: {}", excerpt(line)));
    }
    if record.judged().any(|rank| rank.exit.by == EndedBy::Launcher)
        && let Some(rank) = record.ranks.iter().find(|rank| left_early(record, rank))
    {
        let text = format!("the launcher ended the job when rank {} left without finalizing", rank.rank);
        seen.found(Outcome::Reported, None, text);
    }
    // First, because it explains the other ranks' ends.
    for rank in record.judged().filter(|rank| !died_of_fault(record, rank)) {
        gave_up_in_call(rank, seen);
    }
    let own_ends =
        record.judged().filter(|rank| rank.exit.by == EndedBy::Itself && !died_of_fault(record, rank));
    own_ends.for_each(|rank| own_end(record, rank, seen));

    // Open MPI's ranks ask the launcher to end the job, which under load loses their message.
    let misused =
        fired(record).filter(|(fault, ..)| fault.is_invalid_use(record.case.ranks)).map(|(_, on, _)| on);
    let mut misused = misused.map(|on| &record.ranks[on.0 as usize]);
    if seen.findings.is_empty()
        && let Some(status) = record.launcher_exit.and_then(|exit| exit.code).filter(|code| *code != 0)
        && record.ranks.iter().all(|rank| rank.exit.by == EndedBy::Launcher || rank.exit.code == Some(0))
        && let Some(rank) = misused.find(|rank| rank.exit.by == EndedBy::Launcher && rank.position.inside)
        && let Some(call) = &rank.position.call
    {
        let text = format!(
            "the launcher aborted the job with status {status} while rank {} was in {call}",
            rank.rank
        );
        seen.found(Outcome::Reported, None, text);
    }

    let cut_short = |rank: &&RankRecord| match rank.exit.by {
        EndedBy::Itself => rank.exit.signal.is_some_and(is_from_outside) && !died_of_fault(record, rank),
        EndedBy::Harness => record.ending == Ending::Finished && rank.started,
        by => by == EndedBy::Launcher,
    };
    let failed =
        |rank: &RankRecord| rank.exit.by == EndedBy::Itself && rank.exit.code.is_some_and(|code| code != 0);
    let explained =
        !seen.findings.is_empty() || record.ranks.iter().any(|it| failed(it) || died_of_fault(record, it));
    if let Some(rank) = record.judged().find(cut_short).filter(|_| !explained) {
        let how = rank.exit.signal.map_or("the launcher".into(), signal_name);
        seen.doubts.push(format!("rank {} was ended by {how}, and nothing in the job shows why", rank.rank));
    }
}

/// A rank in finalize has done its part, so another's abort is the cause of its death and not the effect.
fn job_was_ending(record: &Record, rank: &RankRecord) -> bool {
    let call = rank.position.call.as_ref().and_then(|call| call.name.parse::<Call>().ok());
    let finalizing = rank.position.inside && call.is_some_and(|call| call.kind() == Kind::Finish);
    reports::was_aborting(rank) || finalizing && record.ranks.iter().any(reports::was_aborting)
}

fn left_early(record: &Record, rank: &RankRecord) -> bool {
    let is_finish = |call: &Call| call.kind() == Kind::Finish;
    let finished = rank.position.calls.keys().any(|name| name.parse().is_ok_and(|call| is_finish(&call)));
    let skipped = fired(record).any(|(fault, on, _)| {
        on == rank.rank
            && matches!(&fault.action, Action::AtCall { call, effect: Effect::Skip, .. } if is_finish(call))
    });
    rank.exit.code == Some(0) && (!finished || skipped)
}

/// The kernel's out-of-memory killer, an operator, or a launcher that reaches past the shim.
fn is_from_outside(signal: i32) -> bool {
    [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal)
}

/// A stack whose errors are fatal exits from within the call. Its message may get lost; this does not.
fn gave_up_in_call(rank: &RankRecord, seen: &mut Observations) {
    let Some(call) = rank.position.call.as_ref().filter(|_| rank.position.inside) else { return };
    let number = rank.rank;
    if call.name.parse::<Call>().is_ok_and(|call| call.kind() == Kind::Abort) {
        seen.found(Outcome::Reported, Some(number), format!("rank {number} called {call}"));
    } else if let Some(code) = rank.exit.code.filter(|code| ![0, CANNOT_RECORD].contains(code)) {
        seen.found(
            Outcome::Reported,
            Some(number),
            format!("rank {number} exited with {code} from within {call}"),
        );
    }
}

fn own_end(record: &Record, rank: &RankRecord, seen: &mut Observations) {
    let number = rank.rank;
    let line = |wanted: &dyn Fn(&str) -> bool| {
        rank.logs.iter().flat_map(|log| log.text.lines()).find(|line| wanted(line)).map(excerpt)
    };
    let reported = seen
        .findings
        .iter()
        .any(|it| it.outcome == Outcome::Reported && it.rank.is_none_or(|on| on == number));
    let how = match (rank.exit.code, rank.exit.signal) {
        (Some(0), _) => return,
        (Some(CANNOT_RECORD), _) => {
            let reason = line(&|line| line.starts_with("rankle: "));
            return seen
                .doubts
                .push(format!("rank {number} could not be observed: {}", reason.unwrap_or_default()));
        }
        (Some(127), _) if rank.position.call.is_none() => {
            let reason = line(&|line| !line.is_empty()).unwrap_or_default();
            return seen.doubts.push(format!("the program did not start on rank {number}: {reason}"));
        }
        // A program is right to give up when a call fails, whoever made it fail.
        (Some(_), _) if seen.has(Outcome::Reported) || was_refused(record, rank) => return,
        (Some(code), _) => format!("exited with {code} though no call failed"),
        (_, Some(signal)) if is_from_outside(signal) => return,
        // Whether this or the launcher's kill comes first is chance.
        (_, Some(signal)) if signal != libc::SIGABRT && job_was_ending(record, rank) => {
            let signal = signal_name(signal);
            return seen
                .warnings
                .push(format!("rank {number} died of {signal} while the stack was aborting the job"));
        }
        (_, Some(libc::SIGABRT)) => match line(&|line| BREAKDOWN_LINE.is_match(line)) {
            Some(line) => format!("aborted ({line})"),
            None if reported || was_refused(record, rank) => return,
            None => "died of SIGABRT".into(),
        },
        (_, signal) => format!("died of {}", signal_name(signal.unwrap_or_default())),
    };
    let place = rank.position.call.as_ref().map(|call| match rank.position.inside {
        true => format!(" in {call}"),
        false => format!(" after {call}"),
    });
    seen.found(Outcome::Crash, Some(number), format!("rank {number} {how}{}", place.unwrap_or_default()));
}

/// Whether the rank ended in its own code, after a fault had made a call return an error.
fn was_refused(record: &Record, rank: &RankRecord) -> bool {
    !rank.position.inside
        && fired(record)
            .any(|(fault, on, _)| on == rank.rank && matches!(fault.effect(), Some(Effect::Fail(_))))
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
