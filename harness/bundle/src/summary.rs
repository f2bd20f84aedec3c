//! The Markdown summary to paste into an issue. All text from a user or a rank goes into code blocks.

use std::fmt::Write;
use std::path::Path;

use rankle::privacy::Mask;
use rankle::workload::Workload;
use rankle::{CaseResult, Evidence, Record, group_ranks};
use rankle_text::output::printable;

use crate::archive::File;
use crate::{MANIFEST, Manifest, SOURCES};

/// Issue trackers take about 65,000 characters.
const LONGEST_SOURCE: usize = 12_000;
const MOST_SOURCES: usize = 3;
const MOST_LEAK_STACKS: usize = 4;
const MOST_ROWS: usize = 16;

/// Renders the summary. `record` is the bundle's copy, `logs` are its last lines, and `files` may be quoted.
pub fn markdown(
    manifest: &Manifest,
    record: &Record,
    result: &CaseResult,
    logs: Vec<String>,
    files: &[(&Path, &File)],
    privacy: &impl Mask,
) -> String {
    let outcome = result.outcome.map_or("no outcome", |outcome| outcome.name());
    let on = match result.evidence {
        Evidence::Cpu => "on the CPU",
        Evidence::Virtual if result.layer() == Some(rankle::Layer::KernelDriver) => {
            "with the real library, HIP and ROCr on a virtual kernel driver"
        }
        Evidence::Virtual => "with the real library on a virtual device",
        Evidence::Hardware => "on real devices",
    };
    let mut text = format!(
        "**{outcome}** with {} ranks {on} (rankle's verdict: {})\n",
        record.case.ranks, result.verdict
    );
    let mut section = |title: &str, language: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            let lines = lines.iter().map(|line| privacy.mask(line));
            let _ = write!(text, "\n### {title}\n\n{}", code_block(language, lines));
        }
    };
    section("What happened", "text", what_happened(result));
    let stacks = result.leak_stacks().into_iter().take(MOST_LEAK_STACKS).flat_map(|shown| {
        let callers =
            shown.stack.frames.iter().take(MOST_ROWS).skip(1).map(|frame| format!("  from {frame}"));
        [shown.to_string()].into_iter().chain(callers)
    });
    section("Backtraces of the leak", "text", stacks.collect());
    section("Set-up", "text", set_up(manifest, record, result));
    for report in result.wrapper.iter().flat_map(|wrapper| &wrapper.reports) {
        section(&format!("The wrapper's report of {}", report.ranks), "text", report.lines.clone());
    }
    section("Last lines of the logs", "text", logs);
    let of_check = result.output.iter().flat_map(|output| output.check_lines.clone());
    section("Last lines of the check", "text", of_check.collect());
    for rank in result.ranks_to_trace() {
        section(&format!("Backtrace of rank {}", rank.rank), "text", rank.backtrace.clone());
    }
    let sources =
        files.iter().filter(|(_, file)| file.bytes.len() <= LONGEST_SOURCE).filter_map(|(path, file)| {
            let language = ["c", "cc", "cpp", "h", "f90", "py", "sh"]
                .into_iter()
                .find(|it| path.extension() == Some(it.as_ref()))?;
            Some((path.strip_prefix(SOURCES).ok()?, language, str::from_utf8(&file.bytes).ok()?))
        });
    for (path, language, code) in sources.take(MOST_SOURCES) {
        let comment = match language {
            "py" | "sh" => "#",
            "f90" => "!",
            _ => "//",
        };
        let heading = format!("{comment} {}", path.display());
        section("Source", language, [heading].into_iter().chain(code.lines().map(String::from)).collect());
    }
    let more = manifest.left_out.len().checked_sub(MOST_ROWS).filter(|more| *more > 0);
    let more = more.map(|more| format!("and {more} more, which {MANIFEST} lists"));
    section(
        "Not in the bundle",
        "text",
        manifest.left_out.iter().take(MOST_ROWS).cloned().chain(more).collect(),
    );
    section("To run it again", "sh", vec!["rankle replay BUNDLE".into()]);
    text
}

/// Renders `lines` as a Markdown code block, which nothing in them can end.
pub fn code_block(language: &str, lines: impl IntoIterator<Item = String>) -> String {
    // Tabs are the one control character that source code needs.
    let safe = |line: String| Vec::from_iter(line.split('\t').map(printable)).join("\t");
    let body = Vec::from_iter(lines.into_iter().map(safe)).join("\n");
    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}\n")
}

fn what_happened(result: &CaseResult) -> Vec<String> {
    let mut lines = vec![result.reason.clone()];
    lines.extend(result.abort_message().map(String::from));
    lines.extend(result.further_diagnosis().map(String::from));
    lines.extend(result.cause_rows().map(|(name, text)| format!("{name}: {text}")));
    lines.push(format!("expected: {}", result.expected));
    lines.extend(result.source.iter().map(|source| format!("on record: {source}")));
    lines.extend(group_ranks(result).iter().take(MOST_ROWS).map(|group| format!("{group}: {}", group.text)));
    let difference = result.output.iter().flat_map(|output| &output.difference);
    lines.extend(difference.map(|it| format!("the output differs from the control's: {it}")));
    lines.extend(result.warnings.iter().take(MOST_ROWS).map(|warning| format!("warning: {warning}")));
    lines
}

fn set_up(manifest: &Manifest, record: &Record, result: &CaseResult) -> Vec<String> {
    let mut lines = vec![format!("case: {}", result.label())];
    lines.extend(Some(record.case.about.clone()).filter(|about| !about.is_empty()));
    if let Workload::Program(program) = &record.case.workload {
        let name = program.path.file_name().unwrap_or_default().to_string_lossy();
        let words = [&*name].into_iter().chain(program.args.iter().map(String::as_str));
        lines.extend(shlex::try_join(words).map(|words| format!("program: {words}")));
    }
    lines.extend(record.case.wrapper_command().map(|command| format!("wrapper: {command}")));
    lines.extend(record.case.check.iter().map(|command| format!("check: {command}")));
    let fault = |it: &rankle::FaultResult| {
        format!("fault: {} ({})", it.spec, it.receipt.as_deref().unwrap_or("never fired"))
    };
    lines.extend(result.faults.iter().map(fault));
    lines.push(format!("toolchain: {} on {}", manifest.toolchain, manifest.platform));
    lines.extend(manifest.packages.iter().map(|package| {
        let build = package.build.as_ref().map(|build| format!(", build {build}")).unwrap_or_default();
        format!("  {} {} ({}{build})", package.name, package.version, package.source)
    }));
    lines.extend(manifest.image.iter().map(|digest| format!("image: {digest}")));
    lines.extend(result.device.iter().map(|device| format!("device: {device}")));
    let is_set = |name: &&String| {
        [&record.case.env, &manifest.given.env].iter().any(|env| env.contains_key(*name))
            || record.case.hidden.contains(*name)
    };
    lines.extend(
        record.env.iter().filter(|(name, _)| is_set(name)).map(|(name, value)| format!("{name}={value}")),
    );
    lines.push(format!("rankle {}", manifest.rankle));
    lines
}
