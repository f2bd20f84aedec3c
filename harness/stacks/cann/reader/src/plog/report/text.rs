//! The summary for a terminal: the figures first, and what they mean last.

use std::io::{self, Write};

use rankle_text::output::{printable, size, size_change, table};

use super::Report;
use crate::plog::{Amount, Change, FAR_ABOVE, Held, Pool, Process, Row, Summary, module_id};

/// How many rows a list has that only supports a finding. JSON has them all.
pub(super) const LONGEST_LIST: usize = 20;
const MOST_DEVICES: usize = 1_024;
const ABSENT: &str = "-";

/// Writes a line that holds text from a log.
macro_rules! say {
    ($out:expr, $($format:tt)*) => { writeln!($out, "{}", printable(&format!($($format)*))) };
}

impl Report<'_> {
    /// Writes tables and findings.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let run = self.run;
        if run.measured() {
            write_processes(out, run)?;
            write_devices(out, run)?;
            self.write_reference(out)?;
            write_unequal_counts(out, run)?;
        } else {
            writeln!(
                out,
                "Memory: not measured. No statistics could be read from these logs. The driver writes them to\n\
                 run/plog when a device is closed or an allocation fails; a killed process writes none.\n"
            )?;
        }
        if let Some(baseline) = self.baseline {
            write_comparison(out, run, baseline)?;
        }
        self.write_capacity(out)?;
        write_errors(out, run)?;
        self.sides().try_for_each(|(side, summary)| write_totals(out, side, summary))
    }

    fn write_reference(&self, out: &mut dyn Write) -> io::Result<()> {
        let comparisons = self.run.against(&self.reference);
        if comparisons.is_empty() {
            return Ok(());
        }
        writeln!(out, "CANN's modules against the vendor's reference usage:")?;
        let cells = comparisons.iter().map(|it| {
            let note = if it.far_above { "far above" } else { "" };
            let (peak, reference, times) = (size(it.peak), size(it.reference), format!("{:.1}", it.factor()));
            [it.module.into(), or_absent(it.pid), place(it.dev), peak, reference, times, note.into()]
        });
        table(out, ["module", ">process", "where", ">peak", ">reference", ">times", ""], cells)?;
        if comparisons.iter().any(|it| it.module_id == module_id::HCCL) {
            let (communicators, links) = (self.reference.communicators, self.reference.links);
            writeln!(out, "HCCL's assumes --communicators {communicators} and --links {links}.")?;
        }
        if comparisons.iter().any(|it| it.far_above) {
            writeln!(
                out,
                "Over {FAR_ABOVE} times a reference that fits the job is a case for the vendor's support."
            )?;
        }
        writeln!(out)
    }
}

fn write_processes(out: &mut dyn Write, run: &Summary) -> io::Result<()> {
    let several_folders = has_several_folders(run);
    for process in run.processes() {
        let folder = if several_folders { format!(" in {}", process.folder) } else { String::new() };
        if process.rows.is_empty() {
            say!(out, "Memory of {}{folder}: not measured", name(process))?;
        } else {
            say!(out, "Memory of {}{folder}:", name(process))?;
            let headings = ["where", "attribute", "module", ">current", ">peak", ">allocs", ">frees", ""];
            table(out, headings, process.rows.iter().map(row_cells))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn row_cells(row: &Row) -> [String; 8] {
    let (current, peak, allocations, frees) = match row.amount {
        Amount::Allocated { current, peak, alloc_cnt, free_cnt, .. } => {
            (current, Some(peak), alloc_cnt, free_cnt)
        }
        Amount::Resident { total: bytes, .. } | Amount::Cached { cached: bytes } => (bytes, None, None, None),
    };
    let module = match (row.module.as_deref(), row.amount.module_id()) {
        (Some(name), Some(id)) => module(name, id),
        _ => "(cached)".into(),
    };
    let mark = if row.amount.unequal_counts().is_some() { "*" } else { "" };
    let (peak, allocations, frees) = (or_absent(peak.map(size)), or_absent(allocations), or_absent(frees));
    [place(row.dev), row.attribute.to_string(), module, size(current), peak, allocations, frees, mark.into()]
}

fn write_devices(out: &mut dyn Write, run: &Summary) -> io::Result<()> {
    let devices = run.devices();
    if devices.is_empty() {
        return Ok(());
    }
    let several_folders = has_several_folders(run);
    writeln!(out, "By device, the application's memory (APP) and CANN's; a sum of peaks is an upper bound:")?;
    let cells = devices.iter().take(MOST_DEVICES).map(|device| {
        let figures = |held: Option<Held>| {
            [held.map(|it| it.current), held.map(|it| it.peak)].map(|it| or_absent(it.map(size)))
        };
        let ([app_now, app_peak], [cann_now, cann_peak]) =
            (figures(device.application), figures(device.cann));
        let (processes, cached) = (device.processes.to_string(), or_absent(device.cached.map(size)));
        let folder = if several_folders { device.folder } else { "" };
        [place(Some(device.dev)), processes, app_now, app_peak, cann_now, cann_peak, cached, folder.into()]
    });
    let headings =
        ["where", ">processes", ">APP current", ">APP peak", ">CANN current", ">CANN peak", ">cached", ""];
    table(out, headings, cells)?;
    write_rest(out, devices.len(), MOST_DEVICES)?;
    writeln!(out)
}

fn write_unequal_counts(out: &mut dyn Write, run: &Summary) -> io::Result<()> {
    if run.processes().flat_map(|it| &it.rows).all(|row| row.amount.unequal_counts().is_none()) {
        return Ok(());
    }
    writeln!(
        out,
        "* Allocations and frees differ. That is a hint, not proof of a leak: a memory pool, or a dump\n  \
         in the middle of a run, looks the same. Compare with a good run.\n"
    )
}

fn write_comparison(out: &mut dyn Write, run: &Summary, baseline: &Summary) -> io::Result<()> {
    let Some(changes) = run.compare(baseline) else {
        let side = if run.measured() { "the baseline" } else { "this run" };
        return writeln!(out, "No comparison: {side} is not measured.\n");
    };
    writeln!(out, "Peaks against the baseline:")?;
    let cells = changes.iter().take(LONGEST_LIST).map(|it| {
        let before =
            it.baseline_peak.map_or(if it.growth.is_some() { ABSENT } else { "not measured" }.into(), size);
        let change = it.growth.map(|_| size_change(it.baseline_peak.unwrap_or(0), it.peak));
        let factor = or_absent(it.factor().map(|factor| format!("{factor:.1}")));
        [module(it.module, it.module_id), pool(it), before, size(it.peak), or_absent(change), factor]
    });
    table(out, ["module", "where", ">baseline", ">this run", ">change", ">times"], cells)?;
    write_rest(out, changes.len(), LONGEST_LIST)?;
    match changes.first() {
        Some(it) if it.grew() => {
            let (module, growth) =
                (module(it.module, it.module_id), size(it.peak - it.baseline_peak.unwrap_or(0)));
            let factor = it.factor().map_or("from nothing in the baseline".into(), |it| {
                format!("to {it:.1} times the baseline's")
            });
            let owner = if it.module_id == module_id::APP { "the application's own" } else { "CANN's" };
            say!(
                out,
                "Suspect: {module} on {}, {owner} memory. Its peak grew by {growth}, {factor}.",
                pool(it)
            )?;
        }
        Some(it) if it.growth.is_some() => writeln!(out, "No peak grew.")?,
        _ => writeln!(out, "The two runs measured no kind of memory in common.")?,
    }
    writeln!(out)
}

fn write_errors(out: &mut dyn Write, run: &Summary) -> io::Result<()> {
    if let Some(first) = &run.first_error {
        say!(out, "First error, at {}:", first.place)?;
        say!(out, "  {} {}({}) {}", or_absent(first.time), first.module, first.pid, first.message)?;
        if run.counts.errors > 1 && run.counts.untimed_errors > 0 {
            let (untimed, all) = (run.counts.untimed_errors, run.counts.errors);
            writeln!(
                out,
                "Another may have come first: no time could be read for {untimed} of {all} errors."
            )?;
        }
        let mut chains: Vec<_> = run.processes().filter_map(|it| Some((it, it.chain.as_ref()?))).collect();
        chains.sort_by_key(|(_, chain)| (chain.first != *first, chain.first.time));
        writeln!(out, "\nErrors by process, the earliest first:")?;
        let cells = chains.iter().take(LONGEST_LIST).map(|(process, chain)| {
            let says = if chain.diagnosis.causes.is_empty() {
                chain.first.message.clone()
            } else {
                chain.diagnosis.to_string()
            };
            [or_absent(chain.first.time), chain.first.pid.to_string(), process.errors.to_string(), says]
        });
        table(out, ["from", ">process", ">errors", "reading"], cells)?;
        write_rest(out, run.processes().filter(|it| it.errors > 0).count(), LONGEST_LIST)?;
        writeln!(out)?;
    }
    for (place, message) in run.messages.iter().take(LONGEST_LIST) {
        let process = message.pid.map(|pid| format!(" of process {pid}")).unwrap_or_default();
        say!(out, "Error message {}{process}, at {place}:", message.code)?;
        say!(out, "  {}", message.text)?;
        if !message.diagnosis.causes.is_empty() {
            say!(out, "  Reading: {}", message.diagnosis)?;
        }
        writeln!(out)?;
    }
    write_rest(out, run.messages.len(), LONGEST_LIST)
}

fn write_totals(out: &mut dyn Write, side: &str, summary: &Summary) -> io::Result<()> {
    for record in &summary.unreadable {
        say!(out, "Unreadable record at {}: {}", record.place, record.reason)?;
        say!(out, "  {}", record.text)?;
    }
    for (file, reason) in &summary.skipped {
        say!(out, "Could not read {file}: {reason}")?;
    }
    let count = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let counts = summary.counts;
    let mut parts = vec![count(counts.memory_records, "memory record"), count(counts.errors, "error")];
    let rare = [
        (counts.messages, "error message"),
        (counts.unreadable, "unreadable record"),
        (counts.skipped_files, "skipped file"),
    ];
    parts.extend(rare.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)));
    writeln!(out, "The {side}: {} in {}.", parts.join(", "), count(counts.files, "file"))?;
    if counts.left_out > 0 {
        let records = count(counts.left_out, "memory record");
        writeln!(out, "Its summary is incomplete: it had no room for {records}. Read fewer logs at a time.")?;
    }
    Ok(())
}

pub(super) fn write_rest(out: &mut dyn Write, count: usize, shown: usize) -> io::Result<()> {
    if count > shown {
        writeln!(out, "and {} more; see --json", count - shown)?;
    }
    Ok(())
}

pub(super) fn has_several_folders(run: &Summary) -> bool {
    run.processes().zip(run.processes().skip(1)).any(|(a, b)| a.folder != b.folder)
}

fn name(process: &Process) -> String {
    match (process.pid, process.name.as_str()) {
        (None, _) => "an unnamed process".into(),
        (Some(pid), "") => format!("process {pid}"),
        (Some(pid), name) => format!("process {pid} ({name})"),
    }
}

/// The driver calls every module that it has no name for `Reserved`.
pub(super) fn module(name: &str, id: u32) -> String {
    if name == "Reserved" { format!("{name}({id})") } else { name.into() }
}

pub(super) fn place(device: Option<u32>) -> String {
    device.map_or("host".into(), |device| format!("dev{device}"))
}

fn pool(change: &Change) -> String {
    match change.pool {
        Pool::Device | Pool::Host => place(change.dev),
        pool => format!("{} ({pool})", place(change.dev)),
    }
}

fn or_absent(value: Option<impl ToString>) -> String {
    value.map_or(ABSENT.into(), |value| value.to_string())
}
