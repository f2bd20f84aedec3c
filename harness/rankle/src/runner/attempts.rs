//! The jobs behind one result: the case, any further attempts, and its control.

use std::fs;
use std::path::Path;

use rankle_protocol::call::Kind;
use rankle_protocol::event::Event;
use sha2::{Digest, Sha256};

use super::store::Store;
use crate::check::Observations;
use crate::launch::nodes::Nodes;
use crate::launch::{Job, lock};
use crate::privacy::Mask;
use crate::{
    Case, CaseResult, Error, OtherOrder, Outcome, RankRecord, Record, Result, Sources, Verdict, judge,
};

const MOST_OTHER_ORDERS: u64 = 2;

pub fn run(job: &Job, store: &Store) -> Result<CaseResult> {
    let (case, toolchain) = (job.case, &job.toolchain.name);
    let name =
        if case.label() == case.name { toolchain.clone() } else { format!("{}@{toolchain}", case.variant) };
    let (mut earlier_attempts, mut retried) = (Vec::new(), false);
    loop {
        let mut record = launch(job, &store.new_record(&case.name, &name)?)?;
        if !retried && failed_by_itself(case, &record) {
            retried = true;
            earlier_attempts.push(record.folder);
            continue;
        }
        // Skip the control if the record is inconclusive anyway.
        let control = if Observations::of(&record).inconclusive.is_empty() {
            control(job, &record, store)?
        } else {
            None
        };
        if let Some(path) =
            control.as_ref().and_then(|control| control.folder.strip_prefix(&store.folder).ok())
        {
            record.control = Some(Path::new("../..").join(path));
            record.save()?;
        }
        let mut result = judge(&record, control.as_ref());
        if result.control.reason.is_none() && has_interpreted_wrong_data(&record, control.as_ref()) {
            try_other_orders(job, store, &mut record, control.as_ref())?;
            result = judge(&record, control.as_ref());
        }
        if needs_trace(case, &result) {
            match trace_again(job, store, &mut record) {
                Ok(()) => result = judge(&record, control.as_ref()),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(error) => result.warnings.push(format!("the leak could not be traced: {error}")),
            }
        }
        record.shrink(result.verdict);
        let attempts = record.known_defects().map(|defect| defect.attempts).max().unwrap_or(1) as usize;
        if result.verdict != Verdict::Fixed || earlier_attempts.len() + 1 >= attempts + usize::from(retried) {
            return Ok(CaseResult { earlier_attempts, ..result });
        }
        earlier_attempts.push(record.folder);
    }
}

fn has_interpreted_wrong_data(record: &Record, control: Option<&Record>) -> bool {
    record.ran_kernels() && Observations::beside(record, control).interpreted_wrong_data(record).is_some()
}

/// Runs `job` under further orders of warps until its wrong data shows again, and notes in `record` what came of that.
/// A case with a control has agreed to run more than once.
fn try_other_orders(job: &Job, store: &Store, record: &mut Record, control: Option<&Record>) -> Result<()> {
    for case in (1..=MOST_OTHER_ORDERS).map(|steps| job.case.with_later_order(steps)) {
        let other = launch(&Job { case: &case, ..job.clone() }, &store.new_record(&case.name, "reordered")?)?;
        let has_wrong_data = has_interpreted_wrong_data(&other, control);
        let _ = fs::remove_dir_all(&other.folder);
        let warp_seed = case.device.map_or(0, |device| device.model.warp_seed);
        record.other_orders.push(OtherOrder { warp_seed, has_wrong_data });
        if has_wrong_data {
            break;
        }
    }
    record.save()
}

/// Whether `result` has a leak that is not on record, and that a second job could trace.
fn needs_trace(case: &Case, result: &CaseResult) -> bool {
    (result.verdict, result.outcome) == (Verdict::Fail, Some(Outcome::Leak))
        && result.leaks.iter().any(|leak| leak.rank.is_some())
        && !case.is_traced()
        && may_run_again(case)
}

/// Runs `job` again with the leak tracer, and adds the backtraces that grew there to `record`. Nothing else is taken
/// from that job, and no expectation of the case asks for backtraces, so the verdict stays.
fn trace_again(job: &Job, store: &Store, record: &mut Record) -> Result<()> {
    let (case, folder) = (job.case.clone().trace_leaks(), store.new_record(&job.case.name, "traced")?);
    // The stored record is the one whose secrets are masked.
    let traced = launch(&Job { case: &case, ..job.clone() }, &folder).and_then(|_| Record::load(&folder));
    let _ = fs::remove_dir_all(&folder);
    traced?.ranks.iter().take(record.ranks.len()).try_for_each(|rank| {
        record.add_events(rank.rank, rank.growing_sites().cloned().map(Event::Growing).collect())
    })
}

/// The user's program is never run twice unasked, since it may have effects outside its own folder.
fn may_run_again(case: &Case) -> bool {
    !case.workload.is_program() || case.carries_files()
}

/// Runs `job`. If it cannot be observed, no partial record is left behind.
fn launch(job: &Job, folder: &Path) -> Result<Record> {
    let _turn = job.case.check.as_ref().map(|_| take_working_folder(job)).transpose()?;
    run_with_files(job, folder).inspect_err(|_| {
        let _ = fs::remove_dir_all(folder);
        let _ = folder.parent().map(fs::remove_dir);
    })
}

/// Runs `job`, with the files that its case carries written out for as long as it takes.
fn run_with_files(job: &Job, folder: &Path) -> Result<Record> {
    if !job.case.carries_files() {
        return job.run(folder);
    }
    let case = job.case.write_files(folder)?;
    let sources = Sources::of(&case, &job.overrides, job.secrets);
    Job { case: &case, sources, ..job.clone() }.run(folder).inspect(|_| job.case.remove_files(folder))
}

/// Locks the working folder. A check reads what its job left there, so no other job with a check, or its control, may
/// write there meanwhile. Where folders cannot be locked, this does nothing.
fn take_working_folder(job: &Job) -> Result<Option<fs::File>> {
    let Ok(folder) = fs::File::open(job.case.working_folder()) else { return Ok(None) };
    while matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        if crate::is_interrupted() {
            return Err(Error::Interrupted);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Ok(Some(folder))
}

/// A stack can fail on its own before the fault fires, which says nothing about the fault.
fn failed_by_itself(case: &Case, record: &Record) -> bool {
    if !may_run_again(case)
        || !record.kernel_faults().is_empty()
        || Observations::of(record).findings.is_empty()
    {
        return false;
    }
    if record.case.faults.is_empty() {
        let in_first_start = |RankRecord { position, declared, .. }: &RankRecord| {
            position.call.as_ref().is_some_and(|call| {
                declared.find(&call.name).is_some_and(|call| call.kind() == Kind::Start)
                    && position.calls.get(&call.name) == Some(&1)
            })
        };
        return record.case.expect.outcomes.contains(&Outcome::Clean)
            && record.ranks.iter().any(in_first_start);
    }
    !record.ranks.iter().flat_map(|rank| &rank.events).any(|event| matches!(event, Event::Receipt { .. }))
}

/// Runs the control of `record`, unless this run already has for the same workload, toolchain and settings.
fn control(job: &Job, record: &Record, store: &Store) -> Result<Option<Record>> {
    let Ok((mut case, twin_env)) = job.case.control_case() else { return Ok(None) };
    if !record.ran_kernels() {
        // Repeats differ only in their seeds, and can then share one control.
        case.device = case.device.map(|device| device.warp_seed(0));
    }
    let overrides = job.overrides.clone().into_iter().chain(twin_env).collect();
    let (namespaces, sources) = (job.namespaces.clone(), Sources::of(&case, &job.overrides, job.secrets));
    let job = Job { case: &case, overrides, namespaces, sources, warnings: Vec::new(), ..*job };
    let (launcher, arguments) = (&job.config.launcher, &job.config.launcher_args);
    let nodes = Nodes::of(&case, job.config);
    let settings = format!(
        "{:?}",
        (&case, job.toolchain, &job.overrides, job.evidence, &job.namespaces, launcher, arguments, nodes)
    );
    let key = &format!("{:x}", Sha256::digest(job.secrets.mask(&settings)))[..12];

    let memo = store.control_memo(key)?;
    let _turn = lock(&memo)?;
    if let Ok(record) = Record::load(memo.with_file_name(fs::read_to_string(&memo).unwrap_or_default())) {
        return Ok(Some(record));
    }
    let once = || launch(&job, &store.new_record("controls", &format!("{}-{key}", job.toolchain.name))?);
    let record = once().and_then(|first| if failed_by_itself(&case, &first) { once() } else { Ok(first) })?;
    record.shrink(judge(&record, None).verdict);
    let name = record.folder.file_name().unwrap_or_default().as_encoded_bytes();
    fs::write(&memo, name).map_err(Error::io("write", &memo)).map(|()| Some(record))
}
