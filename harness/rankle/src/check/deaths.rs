//! How the ranks ended, and whose doing that was.

use std::sync::LazyLock;

use rankle_protocol::call::Kind;
use rankle_protocol::event::{CANNOT_RECORD, EndedBy};
use rankle_protocol::fault::{Action, Effect};
use regex::Regex;

use super::{Finding, FindingKind, Observations, Outcome, data, reports};
use crate::receipts::{died_of_fault, fired, fired_on};
use crate::text::excerpt;
use crate::{Call, Ending, Rank, RankRecord, Record, Signal};

/// What a launcher says about a rank that it has lost.
static LOSS_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        "noticed that process rank|exiting improperly|BAD TERMINATION|^srun: error: \\S+: tasks? [-,0-9]+: ",
    )
    .expect("the pattern is valid")
});
/// An abort after one of these is the process falling apart, whatever was reported before.
static BREAKDOWN_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"double free|(free|malloc|realloc|munmap_chunk)\(\): |corrupted (double-linked|size)|stack smashing|Assertion .*failed";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn was_live(rank: &RankRecord) -> bool {
    rank.exit.by == EndedBy::Harness
}

/// What the end of each rank is held against. It takes a pass over all ranks, so it is found once.
struct Job<'a> {
    /// By the program.
    aborted: bool,
    /// The stack, on some rank.
    was_aborting: bool,
    is_the_faults_doing: &'a dyn Fn(Rank) -> bool,
}

pub fn check(record: &Record, seen: &mut Observations) {
    let launcher_line =
        |wanted: &Regex| record.launcher_log.text.lines().find(|line| wanted.is_match(line)).map(excerpt);
    if record.ranks.iter().any(|rank| died_of_fault(record, rank))
        && let Some(line) = launcher_line(&LOSS_LINE)
    {
        let text = format!("the launcher logged: {line}");
        seen.add(Finding { line: Some(line), ..Finding::new(FindingKind::LostRank, None, text) });
    }
    let survivors = || record.judged().filter(|rank| !died_of_fault(record, rank));
    let job = Job {
        aborted: program_aborted(record),
        was_aborting: record.ranks.iter().any(reports::was_aborting),
        is_the_faults_doing: &data::faults_doing(record, false),
    };
    // First, because it explains the other ranks' ends.
    survivors().filter(|_| !job.aborted).for_each(|rank| gave_up_in_call(rank, seen));
    survivors()
        .filter(|rank| rank.exit.by == EndedBy::Itself || has_called(rank, Kind::Abort))
        .for_each(|rank| own_end(record, &job, rank, seen));

    let cleaned_up = record.judged().any(|rank| rank.exit.by == EndedBy::Launcher);
    if let Some(rank) =
        record.ranks.iter().find(|rank| left_early(record, rank)).filter(|_| seen.findings.is_empty())
    {
        let what = format!("rank {} left without finalizing", rank.rank);
        if cleaned_up || launcher_line(&LOSS_LINE).is_some() {
            seen.found(FindingKind::LostRank, None, format!("the launcher ended the job when {what}"));
        } else if rank.position.calls.keys().any(|name| name.starts_with("MPI_Init"))
            && !was_refused(record, rank)
        {
            seen.found(
                FindingKind::Unfinalized,
                Some(rank.rank),
                format!("{what}, and the stack said nothing"),
            );
        }
    }

    lost_status(record, seen);

    let gave_up = |rank: &RankRecord| {
        has_called(rank, Kind::Abort)
            || rank.exit.by == EndedBy::Itself && rank.exit.code.is_some_and(|code| code != 0)
    };
    if !seen.findings.is_empty() || record.ranks.iter().any(|it| gave_up(it) || died_of_fault(record, it)) {
        return;
    }
    // Open MPI's ranks ask the launcher to end the job, which under load loses their message.
    let misused = fired(record).any(|(fault, ..)| fault.effect().is_some_and(|it| it.target().is_some()));
    if let Some(status @ 1..128) = record.launcher_exit.and_then(|exit| exit.code)
        && cleaned_up
        && (misused || record.launcher_log.text.contains("show_help.c"))
    {
        return seen.found(
            FindingKind::FatalError,
            None,
            format!("the stack had the launcher abort the job with status {status}"),
        );
    }
    let cut_short = |rank: &&RankRecord| match rank.exit.by {
        EndedBy::Itself => rank.exit.signal.is_some_and(is_from_outside),
        EndedBy::Harness => record.ending == Ending::Finished && rank.started,
        by => by == EndedBy::Launcher,
    };
    if let Some(rank) = record.judged().find(cut_short) {
        let how = rank.exit.signal.map_or("the launcher".into(), signal_name);
        seen.doubts.push(format!("rank {} was ended by {how}, and nothing in the job shows why", rank.rank));
    }
}

/// Where nothing else tells of a failed job, a script that started it goes by the launcher's status.
fn lost_status(record: &Record, seen: &mut Observations) {
    let failed =
        |rank: &RankRecord| rank.exit.by == EndedBy::Itself && rank.exit.code.is_some_and(|it| it != 0);
    let succeeded = record.launcher_exit.is_some_and(|exit| exit.code == Some(0));
    if succeeded && seen.findings.is_empty() && record.ranks.iter().all(failed) {
        seen.measured.clear();
        seen.found(
            FindingKind::LostStatus,
            None,
            "the launcher returned 0, though every rank had failed".into(),
        );
    }
}

fn is_in(rank: &RankRecord, kind: Kind) -> bool {
    let call = rank.position.call.as_ref().and_then(|call| call.name.parse::<Call>().ok());
    rank.position.inside && call.is_some_and(|call| call.kind() == kind)
}

/// The rank's status or signal. A shell around the program turns a crash into 128 and the signal.
fn end_of(rank: &RankRecord) -> (Option<i32>, Option<i32>) {
    const CRASHES: [i32; 5] = [libc::SIGILL, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGSEGV];
    match rank.exit.code.map(|code| code - 128) {
        Some(signal) if CRASHES.contains(&signal) && !rank.position.exited => (None, Some(signal)),
        _ => (rank.exit.code, rank.exit.signal),
    }
}

/// Only the outermost call is in the journal, so an abort that is there is the program's. What the
/// stack says as the job is then torn down is no report.
pub fn program_aborted(record: &Record) -> bool {
    record.ranks.iter().any(|rank| has_called(rank, Kind::Abort))
}

fn has_called(rank: &RankRecord, kind: Kind) -> bool {
    rank.position.calls.keys().any(|name| name.parse::<Call>().is_ok_and(|call| call.kind() == kind))
}

/// A rank in finalize has done its part, so another's abort is the cause of its death and not the effect.
fn job_was_ending(job: &Job, rank: &RankRecord) -> bool {
    reports::was_aborting(rank) || is_in(rank, Kind::Finish) && job.was_aborting
}

fn left_early(record: &Record, rank: &RankRecord) -> bool {
    let skipped = fired_on(record, rank.rank).filter(|fault| !fault.harmless).any(|fault| {
        matches!(&fault.action, Action::AtCall { call, effect: Effect::Skip, .. } if call.kind() == Kind::Finish)
    });
    rank.exit.code == Some(0)
        && !has_called(rank, Kind::Abort)
        && (!has_called(rank, Kind::Finish) || skipped)
}

/// The kernel's out-of-memory killer, an operator, or a launcher that reaches past the shim.
fn is_from_outside(signal: i32) -> bool {
    [libc::SIGKILL, libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal)
}

/// A stack whose errors are fatal exits from within the call. Its message may get lost; this does not.
fn gave_up_in_call(rank: &RankRecord, seen: &mut Observations) {
    let Some(call) = rank.position.call.as_ref().filter(|_| rank.position.inside) else { return };
    if let Some(code) =
        end_of(rank).0.filter(|code| ![0, CANNOT_RECORD].contains(code) && !has_called(rank, Kind::Abort))
    {
        let text = format!("rank {} exited with {code} from within {call}", rank.rank);
        seen.add(Finding {
            call: Some(call.name.clone()),
            ..Finding::new(FindingKind::FatalError, Some(rank.rank), text)
        });
    }
}

fn own_end(record: &Record, job: &Job, rank: &RankRecord, seen: &mut Observations) {
    let number = rank.rank;
    let line = |wanted: &dyn Fn(&str) -> bool| {
        rank.logs.iter().flat_map(|log| log.text.lines()).find(|line| wanted(line)).map(excerpt)
    };
    let reported = seen.has_on(Outcome::Reported, number);
    // A program is right to give up when a call fails or its data is short, whoever is behind that.
    let excused =
        seen.has(Outcome::Reported) || was_refused(record, rank) || (job.is_the_faults_doing)(number);
    let mut give_up = |how: String| {
        if !excused {
            seen.found(
                FindingKind::GaveUp,
                Some(number),
                format!("rank {number} {how}, though no call had failed"),
            );
        } else if seen.findings.is_empty() && seen.measured.is_empty() {
            seen.measured
                .push(format!("rank {number} {how} because of the fault, and the stack did nothing wrong"));
        }
    };
    let unfinished = has_called(rank, Kind::Start) && !has_called(rank, Kind::Finish) || rank.position.inside;
    let how = match end_of(rank) {
        _ if has_called(rank, Kind::Abort) => {
            let status = rank.exit.code.or(record.launcher_exit.and_then(|exit| exit.code));

            let mut calls = rank.position.calls.keys().flat_map(|name| name.parse::<Call>());
            let abort = calls.find(|call| call.kind() == Kind::Abort);
            let abort = abort.filter(|call| *call == Call::MpiAbort || status != Some(0));
            return abort.map_or((), |call| give_up(format!("called {call}")));
        }
        (Some(0), _) if unfinished && !rank.position.exited && !reports::was_aborting(rank) => {
            "returned 0, but its program had died".into()
        }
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
        (Some(_), _) if rank.position.inside && job.aborted => return,
        (Some(code), _) => return give_up(format!("exited with {code}")),
        (_, Some(signal)) if is_from_outside(signal) => return,
        // Whether this or the launcher's kill comes first is chance.
        (_, Some(signal)) if signal != libc::SIGABRT && job_was_ending(job, rank) => {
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
    seen.add(Finding {
        call: rank.position.call.as_ref().filter(|_| rank.position.inside).map(|call| call.name.clone()),
        signal: end_of(rank).1.map(signal_name),
        line: line(&|line| BREAKDOWN_LINE.is_match(line)),
        ..Finding::new(
            FindingKind::Signal,
            Some(number),
            format!("rank {number} {how}{}", place.unwrap_or_default()),
        )
    });
}

/// Whether the rank ended in its own code, after a fault had made a call return an error.
fn was_refused(record: &Record, rank: &RankRecord) -> bool {
    (!rank.position.inside || has_called(rank, Kind::Abort))
        && fired_on(record, rank.rank).any(|fault| matches!(fault.effect(), Some(Effect::Fail(_))))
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
