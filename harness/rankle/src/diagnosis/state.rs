//! Where one rank was.

use rankle_protocol::call::Arg;
use rankle_protocol::event::EndedBy;
use rankle_protocol::history::Entry;
use rankle_protocol::journal::CallSite;

use crate::{Call, RankRecord};

/// The call that it was in, or had last made. `None` if it made none, or left normally.
pub fn state(rank: &RankRecord) -> Option<String> {
    let (position, site) = (&rank.position, rank.position.call.as_ref()?);
    if !is_waiting(rank) {
        return (rank.exit.by != EndedBy::Itself || !position.exited).then(|| format!("after {site}"));
    }
    let awaited: Vec<String> = awaited(rank).iter().map(message).collect();
    if awaited.is_empty() {
        return Some(format!("in {}", with_wildcards(site)));
    }
    if site.name == Call::MpiSendrecv.name() {
        return Some(format!("in {site}, to receive {}", awaited[0].trim_start_matches(&site.name)));
    }
    let more = rank.history.awaited_count.saturating_sub(awaited.len() as u64);
    let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
    Some(format!("in {site} for {}{rest}", awaited.join(", ")))
}

pub fn is_waiting(rank: &RankRecord) -> bool {
    rank.position.inside || rank.position.polling && rank.exit.by != EndedBy::Itself
}

/// The messages that the rank's current call waits for, as far as they are known.
pub fn awaited(rank: &RankRecord) -> Vec<Entry> {
    let Some(call) = rank.position.call.as_ref().and_then(|site| site.name.parse::<Call>().ok()) else {
        return Vec::new();
    };
    let latest = || rank.history.messages.kept.iter().rev();
    if call == Call::MpiSendrecv {
        return Vec::from_iter(latest().find(|entry| entry.call == call && entry.receives).copied());
    }
    let takes_requests = call.args().iter().any(|arg| matches!(arg, Arg::Request | Arg::Requests));
    let requests = rank.history.awaited.iter().filter(|request| takes_requests && **request != 0);
    requests.filter_map(|request| latest().find(|entry| entry.key == *request)).copied().collect()
}

fn message(entry: &Entry) -> String {
    let arguments = [("count", entry.count), ("peer", entry.peer.into()), ("tag", entry.tag.into())];
    let arguments = arguments.map(|(name, value)| (name.to_owned(), value)).into();
    with_wildcards(&CallSite { name: entry.call.to_string(), arguments })
}

/// The ABIs swap the numbers of `MPI_ANY_SOURCE` and `MPI_PROC_NULL`, but nobody waits for the latter.
fn with_wildcards(site: &CallSite) -> String {
    let receives = ["ecv", "robe"].iter().any(|ending| site.name.ends_with(ending));
    let wildcards = [("peer=-1,", "peer=any,"), ("peer=-2,", "peer=any,"), ("tag=-1)", "tag=any)")];
    let wildcards = wildcards.iter().filter(|_| receives && site.name != Call::MpiSendrecv.name());
    wildcards.fold(site.to_string(), |text, (number, word)| text.replace(number, word))
}
