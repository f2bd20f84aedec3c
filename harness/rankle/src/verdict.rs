//! From findings to a verdict.

use crate::check::expectation::{Miss, allows_handled_errors, hold};
use crate::check::{Observations, near_misses};
use crate::{CaseResult, ControlResult, Known, OnRecord, OutputResult, Record, Verdict};

/// Judges a record, given that of its control. It reads nothing else, so a stored run can be judged again.
///
/// ```
/// # let run = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../cli/tests/stored/run-1");
/// use rankle::{Record, Verdict, judge};
///
/// let mut record = Record::load(run.join("mpi.short_receive_overrun/openmpi-5.0.11"))?;
/// let control = record.load_control()?;
/// assert_eq!(judge(&record, control.as_ref()).verdict, Verdict::Known);
///
/// // Without its control the run proves nothing, and with no defect on record it fails.
/// assert_eq!(judge(&record, None).verdict, Verdict::Inconclusive);
/// record.case.known.clear();
/// assert_eq!(judge(&record, control.as_ref()).verdict, Verdict::Fail);
/// # Ok::<(), rankle::Error>(())
/// ```
pub fn judge(record: &Record, control: Option<&Record>) -> CaseResult {
    let mut seen = Observations::beside(record, control);
    let mut result = CaseResult::unjudged(record);
    result.output = OutputResult::of(record, control, &seen);
    result.notes.extend(crate::stacks::hooks().flat_map(|stack| stack.notes(record, control)));
    result.notes.extend(seen.figures.clone());
    let mut why_inconclusive = seen.inconclusive.first().cloned();
    result.control = match (record.case.control_case(), control) {
        (Err(reason), _) => ControlResult { reason: Some(reason.to_owned()), ..ControlResult::default() },
        (Ok(_), control) => {
            let judged = judge_control(control);
            why_inconclusive =
                why_inconclusive.or_else(|| Some(format!("the control {}", judged.reason.as_ref()?)));
            judged
        }
    };

    seen.doubt_interpreter(record, &result.control);
    why_inconclusive = why_inconclusive.or_else(|| seen.inconclusive.first().cloned());

    let good = record.good_behaviour();
    let or_handled =
        if allows_handled_errors(good, record) { ", or errors that the program handles" } else { "" };
    result.expected = format!("{good}{or_handled}");
    let defects: Vec<&Known> = record.known_defects().collect();
    let shown = defects.iter().find(|defect| hold(&defect.expect, record, &seen).is_ok());
    let what = crate::reason::describe(record, &seen, &result);
    (result.verdict, result.reason) = match (why_inconclusive, shown, hold(good, record, &seen)) {
        (Some(why_inconclusive), ..) | (None, None, Err(Miss::Unknown(why_inconclusive))) => {
            (Verdict::Inconclusive, why_inconclusive)
        }
        (None, Some(_), _) => (Verdict::Known, what),
        (None, None, Ok(())) => match defects.first() {
            Some(defect) => {
                (Verdict::Fixed, format!("the known defect ({}) no longer shows: {what}", defect.expect))
            }
            None => match seen.unmeasured.first() {
                Some(reason) => (Verdict::Inconclusive, reason.clone()),
                None => (Verdict::Pass, what),
            },
        },
        (None, None, Err(Miss::Differs(miss))) => (Verdict::Fail, format!("{miss}: {what}")),
    };
    let defect = shown.or(defects.first());
    result.source = defect.map(|defect| defect.source.clone()).or(result.source);
    result.on_record = defect.map(|defect| OnRecord {
        outcomes: defect.expect.outcomes.clone(),
        intermittent: defect.attempts > 1,
    });
    result.outcome = (result.verdict != Verdict::Inconclusive).then(|| seen.outcome());
    result.causes = crate::causes::of(record, &result);
    let hints =
        if result.verdict == Verdict::Fail { near_misses::warnings(record, &seen) } else { Vec::new() };
    let warnings = [record.warnings.clone(), seen.warnings, hints].concat();
    CaseResult { findings: seen.findings, leaks: seen.leaks, warnings, ..result }
}

fn judge_control(control: Option<&Record>) -> ControlResult {
    let Some(control) = control else {
        return ControlResult { reason: Some("did not run".into()), ..ControlResult::default() };
    };
    let seen = Observations::of(control);
    let is_handled = control.case.workload.is_program() && seen.errors_were_handled(control);
    let reason = match (seen.inconclusive.first(), seen.findings.first()) {
        (Some(why_inconclusive), _) => Some(format!("proves nothing: {why_inconclusive}")),
        (None, Some(finding)) if !is_handled => Some(format!("is not clean: {}", finding.text)),
        (None, _) => None,
    };
    let outcome = seen.inconclusive.is_empty().then(|| seen.outcome());
    ControlResult { outcome, record: Some(control.folder.clone()), reason }
}
