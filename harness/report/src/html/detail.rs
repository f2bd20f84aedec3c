//! The evidence behind each cell, in a panel that its link opens.

use maud::{Markup, html};
use rankle::{CaseResult, RankGroup, Record, ShownStack};

use super::{badge, breakable, evidence, expected, logs, overview, plot, state, trends, words};
use crate::cell::{Cell, severity};
use crate::report::Change;
use crate::{Report, clipped, counted, grouped, with_cause};

/// The logs and plots of a page come to about this many bytes at most.
const BUDGET: usize = 8 << 20;
const MOST_ITEMS: usize = 12;
const MOST_FRAMES: usize = 40;
const LONGEST_FRAME: usize = 200;
pub const LONGEST_TEXT: usize = 2000;

pub fn render_all(report: &Report) -> Markup {
    let changes = report.changes_by_cell();
    // Render the failing and changed cells first, so that passes cannot use up the budget.
    let mut places = Vec::from_iter(0..report.cells.len());
    places.sort_by_key(|&place| {
        let cell = &report.cells[place];
        let change = changes[place].iter().map(|change| change.kind).find(|kind| !kind.is_coverage());
        let is_bad = cell.needs_attention() || change.is_some_and(|kind| kind.fails());
        (!is_bad, change.is_none(), std::cmp::Reverse(severity(cell.worst.verdict)))
    });
    let mut spent = 0;
    let panels = places.into_iter().map(|place| {
        let (cell, before) = (&report.cells[place], report.counterpart(place));
        let record = cell.worst.record.as_ref().map(|folder| match spent < BUDGET {
            true => Record::load(folder)
                .map(Record::with_masked_logs)
                .map_err(|error| format!("The record cannot be shown: {}", with_cause(&error))),
            false => {
                Err("Logs and plots are left out to keep this page small. They are in the record.".into())
            }
        });
        let observed = match &record {
            Some(Ok(record)) => Observed {
                about: &record.case.about,
                nodes: nodes(record),
                plots: plot::render(cell.worst, record, before.filter(|_| !changes[place].is_empty())),
                logs: logs::render(cell.worst, record),
            },
            Some(Err(reason)) => Observed { logs: html! { p.absent { (reason) } }, ..Observed::default() },
            None => Observed::default(),
        };
        spent += observed.plots.0.len() + observed.logs.0.len();
        panel(report, cell, before, &changes[place], &observed)
    });
    html! { @for panel in panels { (panel) } }
}

/// Lists which ranks ran on which node, if there were several nodes.
fn nodes(record: &Record) -> Vec<String> {
    let nodes = grouped(&record.ranks, |rank| &rank.node);
    let nodes = nodes.iter().filter(|_| nodes.len() > 1).filter_map(|ranks| {
        Some(format!("{}: {}", ranks[0].node.as_ref()?, logs::names(ranks.iter().map(|it| it.rank))))
    });
    nodes.collect()
}

/// The parts of a panel that come from the record rather than the result.
#[derive(Default)]
struct Observed<'a> {
    about: &'a str,
    nodes: Vec<String>,
    plots: Markup,
    logs: Markup,
}

fn panel(
    report: &Report,
    cell: &Cell,
    before: Option<&Cell>,
    changes: &[&Change],
    seen: &Observed,
) -> Markup {
    let result = cell.worst;
    html! {
        aside.panel id=(cell.anchor()) tabindex="-1" {
            (top(cell))
            @if !seen.about.is_empty() { p.about { (clipped(seen.about, LONGEST_TEXT)) } }
            @for change in changes {
                p.change.bad[change.kind.fails()] { b { (change.kind.nouns().0) } (overview::what(report, change)) }
            }
            p.why { (clipped(&result.reason, LONGEST_TEXT)) }
            @if let Some(message) = result.abort_message() {
                p.diagnosis { (clipped(message, LONGEST_TEXT)) }
            }
            @if let Some(diagnosis) = result.further_diagnosis() {
                p.diagnosis { (clipped(diagnosis, LONGEST_TEXT)) }
            }
            (seen.plots)
            dl {
                (row("Cause", result.causes.first().map(|cause| html! {
                    span.searched { (clipped(&cause.to_string(), LONGEST_TEXT)) } br;
                    code { (clipped(&cause.quote.text, LONGEST_TEXT)) }
                })))
                (row("Remedy", result.causes.first().map(|cause| clipped(&cause.remedy, LONGEST_TEXT))))
                @if cell.ran() { (facts(result)) }
                (row("Accepted", result.amendment.as_ref().map(|it| clipped(&it.to_string(), LONGEST_TEXT))))
                (row("Nodes", &seen.nodes))
                (row("Repeats", repeats(cell)))
                (row("Baseline", before.map(|before| html! {
                    (state(before)) " on " (before.toolchain()) " " (evidence(before))
                    @if !changes.is_empty() { br; (clipped(&before.worst.reason, LONGEST_TEXT)) }
                })))
                (row("Run again", result.rerun.as_deref().map(command)))
            }
            @if let Some((series, history)) = report.series(cell).zip(report.history).filter(|(it, _)| it.points.len() > 1) {
                h3 { "Over the nights" }
                (trends::render(series, history))
            }
            (ranks(result))
            (wrapper_reports(result))
            (seen.logs)
        }
    }
}

pub fn command(command: &str) -> Markup {
    html! { div.rerun { code.command { (words(command)) } } }
}

/// Renders the heading that every panel starts with.
pub fn top(cell: &Cell) -> Markup {
    html! {
        div.bar { h2 { (breakable(&cell.label())) } a.close href="#closed" { "Close" } }
        p.on { (state(cell)) " on " b { (cell.toolchain()) } " " (evidence(cell)) }
    }
}

/// Renders a labelled list, or nothing if there are no items.
pub fn row<T: maud::Render>(name: &str, items: impl IntoIterator<Item = T>) -> Markup {
    let mut items = items.into_iter().peekable();
    html! {
        @if items.peek().is_some() {
            dt { (name) }
            @for item in items.by_ref().take(MOST_ITEMS) { dd { (item) } }
            @if items.peek().is_some() { dd.quiet { "and " (items.count()) " more" } }
        }
    }
}

fn facts(result: &CaseResult) -> Markup {
    let text = |text: &str| clipped(text, LONGEST_TEXT);
    let faults = result.faults.iter().map(|fault| {
        html! {
            code.searched { (fault.spec) } br;
            span.searched {
                (text(fault.receipt.as_deref().unwrap_or(if fault.fired { "fired" } else { "never fired" })))
            }
        }
    });
    let likeness = if result.findings.len() > MOST_ITEMS { rankle::shape } else { str::to_owned };
    let findings = grouped(&result.findings, |it| (it.outcome, likeness(&it.text)));
    let findings = findings
        .iter()
        .filter(|like| like.len() > 1 || result.findings_in_reason().all(|quoted| quoted != like[0]));
    let findings = findings.map(|like| {
        html! {
            b { (like[0].outcome) } " " span.searched { (text(&like[0].text)) }
            @if like.len() > 1 { span.quiet { " and " (like.len() - 1) " more like it" } }
        }
    });
    let control = match (&result.control.reason, &result.control.record) {
        (Some(reason), None) => Some(format!("none: {}", text(reason))),
        (_, Some(_)) => Some(text(result.control.describe())),
        (None, None) => None,
    };
    let packages = result.packages.iter().map(|it| html! {
        (it.name) " " (it.version.to_string()) " " span.quiet { (it.build.as_deref().unwrap_or_default()) " " (it.source) }
    });
    let settings =
        result.settings.iter().flatten().map(|(name, value)| html! { code { (name) "=" (value) } });
    let notes = result.notes.iter().map(|(name, value)| text(&format!("{name} = {value}")));
    let folder = |folder: &std::path::PathBuf| html! { code { (folder.to_string_lossy()) } };
    html! {
        @if result.faults.is_empty() { dt { "Fault" } dd.quiet { "none" } } @else { (row("Fault", faults)) }
        (row("Expected", Some(&result.expected).filter(|it| !it.is_empty()).map(|it| expected::render(it))))
        (row("Output", result.output.iter().flat_map(|it| it.remarks()).map(|it| text(&it))))
        (row("Check", result.output.iter().flat_map(|it| &it.check_lines).map(|it| html! { code { (it) } })))
        (row("Wrapper", result.wrapper.as_ref().map(|it| html! { code { (text(&it.command)) } })))
        (row("On record", result.source.as_deref().map(source)))
        (row("Findings", findings))
        (row("Leaked by", result.leak_stacks().iter().map(leak_stack)))
        (row("Warnings", result.warnings.iter().map(|warning| text(warning))))
        (row("Control", control))
        (row("Device", result.device.as_ref().map(ToString::to_string)))
        (row("Settings", settings))
        (row("Notes", notes))
        (row("Versions", packages))
        (row("Image", result.container.as_ref().map(|it| format!("{} ({}), under {}", it.image, it.digest, it.engine))))
        (row("Record", result.record.as_ref().map(|it| html! { (folder(it)) span.quiet { " " (result.seconds) "\u{a0}s" } })))
        (row("Earlier tries", result.earlier_attempts.iter().map(folder)))
    }
}

fn leak_stack(shown: &ShownStack) -> Markup {
    let frames = shown.stack.frames.iter().take(MOST_FRAMES);
    html! {
        span.searched { (clipped(&shown.to_string(), LONGEST_TEXT)) }
        details.more {
            summary { "Backtrace" }
            pre.searched { @for frame in frames { (clipped(&frame.to_string(), LONGEST_FRAME)) br; } }
        }
    }
}

/// Renders the source of an expectation. Only `https` addresses become links.
fn source(text: &str) -> Markup {
    html! { @for word in clipped(text, LONGEST_TEXT).split_inclusive(' ') {
        @let address = word.trim_end_matches([' ', ',', ';', ':', '.', ')']);
        @if address.starts_with("https://") && address.bytes().all(|byte| byte.is_ascii_graphic()) {
            a href=(address) rel="noreferrer" { (address) } (word[address.len()..])
        } @else { (word) }
    } }
}

fn repeats(cell: &Cell) -> Vec<Markup> {
    let kinds = grouped(&cell.results, |result| (result.verdict, result.outcome, result.evidence));
    let kinds = kinds.iter().filter(|_| cell.results.len() > 1).map(|like| {
        html! {
            @let outcome = like[0].outcome.map_or(String::new(), |outcome| format!(" ({outcome})"));
            (badge(like[0].verdict, format!("{}{outcome}", like[0].verdict)))
            " " (counted(like.len(), "time", "times")) ", " (like[0].evidence)
        }
    });
    kinds.collect()
}

fn wrapper_reports(result: &CaseResult) -> Markup {
    let reports = result.wrapper.as_ref().map_or(&[][..], |wrapper| &wrapper.reports);
    html! {
        @if !reports.is_empty() { h3 { "The wrapper's report" } }
        @for report in reports.iter().take(MOST_ITEMS) {
            details.logs open {
                summary { b { (clipped(&report.ranks, LONGEST_FRAME)) } }
                p.file { (clipped(&report.file, LONGEST_FRAME)) }
                div.log { @for line in report.lines.iter().take(MOST_FRAMES) { div { (clipped(line, LONGEST_FRAME)) } } }
            }
        }
    }
}

/// Renders groups of ranks that behaved alike, each with the first backtrace among its ranks.
fn ranks(result: &CaseResult) -> Markup {
    let mut groups = rankle::group_ranks(result);
    // The smallest groups come first, since they are the outliers.
    groups.sort_by_key(|group| group.ranks.len());
    let backtrace = |group: &RankGroup| {
        let mut ranks = group.ranks.iter().filter_map(|rank| result.ranks.get(rank.0 as usize));
        ranks.find(|rank| !rank.backtrace.is_empty())
    };
    let rest = Vec::from_iter(groups.iter().skip(MOST_ITEMS).flat_map(|group| group.ranks.clone()));
    html! {
        @if !groups.is_empty() {
            h3 { "Ranks" }
            dl.ranks.searched {
                @for group in groups.iter().take(MOST_ITEMS) {
                    dt { (group.to_string()) }
                    dd {
                        (clipped(&group.text, LONGEST_TEXT))
                        @if let Some(rank) = backtrace(group) {
                            details.more {
                                summary { "Backtrace of rank " (rank.rank.0) }
                                pre { @for frame in rank.backtrace.iter().take(MOST_FRAMES) { (clipped(frame, LONGEST_FRAME)) br; } }
                            }
                        }
                    }
                }
                @if !rest.is_empty() { dt { (logs::names(rest)) } dd.quiet { "ended in further ways, which results.jsonl has" } }
            }
        }
    }
}
