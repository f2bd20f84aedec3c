//! Which settings stop a leak, and what each costs in bandwidth.

use rankle::workload::DeviceMessages;
use rankle::{CaseResult, Evidence, Outcome};
use rankle_text::output::{printable, table};

use crate::grouped;

/// One table for each case and toolchain whose variants are [settings](rankle::Case::settings).
pub fn tables(results: &[CaseResult]) -> Vec<String> {
    let compared = results.iter().filter(|result| result.settings.is_some());
    let groups = grouped(compared, |result| (&result.case, &result.toolchain, result.layer()));
    groups.iter().map(|group| of_case(group)).collect()
}

fn of_case(results: &[&CaseResult]) -> String {
    let variants = grouped(results.iter().copied(), |result| &result.variant);
    let reference =
        variants.iter().find(|it| it[0].label() == it[0].case).and_then(|repeats| bandwidth(repeats));
    let assignments = |result: &CaseResult| {
        Vec::from_iter(result.settings.iter().flatten().map(|(name, value)| format!("{name}={value}")))
    };
    let mut common = assignments(results[0]);
    common.retain(|setting| variants.len() > 1 && results.iter().all(|it| assignments(it).contains(setting)));
    let row = |repeats: &Vec<&CaseResult>| {
        let own = assignments(repeats[0]).into_iter().filter(|setting| !common.contains(setting));
        let settings = Some(Vec::from_iter(own).join(" ")).filter(|text| !text.is_empty());
        let speed = bandwidth(repeats);
        let share =
            speed.zip(reference).map(|(speed, reference)| format!("{:.0}%", 100.0 * speed / reference));
        let speed = speed.map_or("not measured".into(), |speed| format!("{:.2} GB/s", speed / 1e9));
        [leak(repeats), speed, share.unwrap_or("-".into()), settings.unwrap_or("(default)".into())]
    };
    let CaseResult { case, toolchain, evidence, packages, .. } = results[0];
    let versions = Vec::from_iter(packages.iter().map(|it| format!("{} {}", it.name, it.version))).join(", ");
    let layer = crate::terminal::layer_tag(results[0]);
    let heading = printable(&format!("Settings of {case} on {toolchain} ({versions}) [{evidence}]{layer}"));
    let common = if common.is_empty() {
        String::new()
    } else {
        printable(&format!("In every row: {}", common.join(" "))) + "\n"
    };
    let mut rows = Vec::new();
    let _ = table(&mut rows, ["leak", "bandwidth", "of default", "settings"], variants.iter().map(row));
    let caveat = match evidence {
        Evidence::Virtual => {
            "Bandwidth on a virtual device is that of copies on the host, and no guide to hardware.\n"
        }
        _ if results.len() == variants.len() => {
            "Each bandwidth is of one job; --repeat gives the median of several.\n"
        }
        _ => "",
    };
    format!("{heading}\n{common}{}{caveat}", String::from_utf8_lossy(&rows))
}

/// The median bandwidth of the repeats. Jobs with an outcome worse than a leak are ignored.
fn bandwidth(repeats: &[&CaseResult]) -> Option<f64> {
    let sound =
        repeats.iter().filter(|result| matches!(result.outcome, Some(Outcome::Clean | Outcome::Leak)));
    let mut speeds =
        Vec::from_iter(sound.filter_map(|result| result.notes.get(DeviceMessages::BANDWIDTH)?.as_f64()));
    speeds.sort_by(f64::total_cmp);
    speeds.get(speeds.len() / 2).copied().filter(|speed| *speed > 0.0)
}

/// Describes the largest leak. The answer is "none" only if every repeat was clean.
fn leak(repeats: &[&CaseResult]) -> String {
    let largest = repeats.iter().flat_map(|result| &result.leaks).max_by_key(|leak| leak.per_round);
    match (repeats.iter().filter_map(|result| result.outcome).min(), largest) {
        (Some(Outcome::Leak), Some(leak)) => {
            let amount = leak.resource.amount(leak.per_round);
            format!("{amount} a round{}", leak.rank.map_or(String::new(), |rank| format!(" on rank {rank}")))
        }
        (Some(outcome), _) if outcome != Outcome::Clean => format!("unknown: {outcome}"),
        _ if repeats.iter().any(|result| result.outcome.is_none()) => "unknown: inconclusive".into(),
        _ => "none".into(),
    }
}
