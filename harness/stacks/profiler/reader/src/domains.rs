//! The names in `domain`. A service may mark its events with any name, so an unknown name is not an error.

use super::Problem;

/// The domains of the vendor's manual and parser, of MindIE, and of the hooks for vLLM and SGLang.
pub const DOMAINS: [&str; 22] = [
    "Request",
    "KVCache",
    "ModelExecute",
    "BatchSchedule",
    "Communication",
    EXPERTS,
    "Schedule",
    "Schedule.KVCache",
    "Execute",
    "Executor",
    "Engine",
    "Coordinator",
    "HitCache",
    "Multimodal",
    "PullKVCache",
    "PDSplit",
    "PDCommunication",
    "RequestState",
    "Meta",
    "Default",
    "Custom",
    "npu",
];

const EXPERTS: &str = "eplb_observe";

/// The parser's main tables. It warns if the data has none of a table's domains.
const TABLES: [(&str, &[&str]); 2] = [
    ("batch.csv and forward.csv", &["Schedule", "BatchSchedule", "ModelExecute"]),
    ("request.csv", &["Request", "Engine"]),
];

/// Warns of the names that are one typo away from a known one.
pub(crate) fn misspelt(names: &[String]) -> impl Iterator<Item = Problem> {
    names.iter().filter(|name| !DOMAINS.contains(&name.as_str())).filter_map(|name| {
        let parts = name.split([',', ' ', '|', '，', '；']).filter(|part| !part.is_empty());
        let meant = parts.map(known_like).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?.join(";");
        let reason = format!("{name:?} records only marks with exactly that name; did you mean {meant:?}?");
        Some(Problem::new("domain", reason))
    })
}

fn known_like(name: &str) -> Option<&'static str> {
    let distance = |known: &str| strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase());
    // Short names must match exactly, since one letter turns `npu` into `cpu`.
    let is_near = |known: &&str| distance(known) <= usize::from(known.len() > 4);
    DOMAINS.into_iter().filter(is_near).min_by_key(|known| distance(known))
}

/// The manual's cautions on a choice of domains.
pub(crate) fn cautions(names: &[String]) -> Vec<Problem> {
    let has = |domain: &str| names.iter().any(|name| name == domain);
    let mut reasons = Vec::new();
    if has(EXPERTS) {
        let alone = if names.len() > 1 { ", and the manual advises enabling it on its own" } else { "" };
        reasons.push(format!(
            "{EXPERTS} needs MINDIE_ENABLE_EXPERT_HOTPOT_GATHER and MINDIE_EXPERT_HOTPOT_DUMP_PATH set{alone}"
        ));
    }
    if names.iter().any(|name| name != EXPERTS) {
        for (tables, needed) in TABLES.into_iter().filter(|(_, needed)| !needed.iter().any(|it| has(it))) {
            reasons.push(format!("the parser will skip {tables} unless {} is recorded too", needed[0]));
        }
    }
    reasons.into_iter().map(|reason| Problem::new("domain", reason)).collect()
}
