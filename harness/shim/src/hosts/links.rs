//! Counts the traffic on each host's link to the fabric, and applies the faults that break a link.

use rankle_protocol::call::DeclaredCalls;
use rankle_protocol::event::{Event, EventLog, give_up};
use rankle_protocol::fault::{Breakage, Condition, HARMLESS_RECEIPT};
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::{JobDir, RankDir};
use rankle_protocol::node::{FABRIC, FABRIC_BYTES, VirtualHosts, node_of};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::{Bytes, Rank};

use super::switch::is_traffic;
use crate::interface::Interface;

pub struct Links {
    links: Vec<Link>,
    /// The number of bytes that have crossed the fabric.
    total: u64,
    first_rank: RankDir,
}

#[derive(Default)]
struct Link {
    carried: u64,
    is_broken: bool,
    pending: Vec<PendingFault>,
}

/// A fault that has not fired yet. Its receipt goes to the first rank on the affected host.
struct PendingFault {
    fault: usize,
    /// How the link breaks, or `None` for a harmless fault.
    how: Option<Breakage>,
    after: Bytes,
    rank: Rank,
    folder: RankDir,
    declared: DeclaredCalls,
}

impl Links {
    pub fn new(job: &JobDir, plan: &Plan, hosts: u32) -> Self {
        let mut links = Vec::from_iter((0..hosts).map(|_| Link::default()));
        for rank in (0..plan.ranks).map(Rank) {
            let pending = &mut links[node_of(rank, plan.ranks, hosts) as usize].pending;
            for (fault, spec) in plan.faults_on(rank) {
                if let Some(&Condition::BrokenLink(how, after)) = spec.condition()
                    && pending.iter().all(|it| it.fault != fault)
                {
                    let how = Some(how).filter(|_| !spec.harmless);
                    let (folder, declared) = (job.rank(rank), plan.interception.calls.clone());
                    pending.push(PendingFault { fault, how, after, rank, folder, declared });
                }
            }
        }
        Self { links, total: 0, first_rank: job.rank(Rank(0)) }
    }

    /// Decides whether `frame` is delivered between the two `ends`. The first frame that would take a link past a
    /// fault's byte count is lost, so the link always breaks during a transfer.
    pub fn carry(&mut self, ports: &[Interface], ends: [usize; 2], frame: &[u8]) -> bool {
        let is_open = |links: &[Link]| ends.iter().all(|end| !links[*end].is_broken);
        if !is_open(&self.links) || !is_traffic(frame) {
            return is_open(&self.links);
        }
        let length = frame.len() as u64;
        for host in ends {
            let link = &mut self.links[host];
            let carried = link.carried;
            for pending in link.pending.extract_if(.., |pending| carried + length > pending.after.0) {
                link.is_broken |= pending.how.is_some();
                emit(&pending.folder, &pending.fire(&ports[host], host, carried));
            }
        }
        if is_open(&self.links) {
            ends.iter().for_each(|end| self.links[*end].carried += length);
            self.total += length;
        }
        is_open(&self.links)
    }

    pub fn finish(&mut self) {
        emit(&self.first_rank, &Event::Note { name: FABRIC_BYTES.into(), value: self.total.into() });
        for (link, host) in self.links.iter_mut().zip(0..) {
            let (carried, host) = (Bytes(link.carried).rounded(), VirtualHosts::name(host));
            for PendingFault { fault, folder, .. } in link.pending.drain(..) {
                let reason = format!("only {carried} crossed {FABRIC} of {host}");
                emit(&folder, &Event::Misfire { fault, reason });
            }
        }
    }
}

impl PendingFault {
    fn fire(&self, port: &Interface, host: usize, carried: u64) -> Event {
        let (fault, host) = (self.fault, VirtualHosts::name(host as u32));
        let position = Journal::open(&self.folder.journal()).map(|journal| journal.position(&self.declared));
        let call = position.ok().filter(|position| position.inside).and_then(|position| position.call);
        let place = call.map_or(String::new(), |call| format!(", with rank {} in {call}", self.rank));
        let done = match self.how {
            None => return Event::Receipt { fault, detail: HARMLESS_RECEIPT.into() },
            Some(Breakage::Cut) => port.set_up(false).map(|()| "went down"),
            Some(_) => Ok("began to lose every packet"),
        };
        match done {
            Ok(what) => {
                let detail = format!("{FABRIC} of {host} {what} after {carried} bytes had crossed it{place}");
                Event::Receipt { fault, detail }
            }
            Err(error) => Event::Misfire { fault, reason: format!("cannot take {FABRIC} down: {error}") },
        }
    }
}

fn emit(folder: &RankDir, event: &Event) {
    match EventLog::open(&folder.events()) {
        Ok(events) => events.emit(event),
        Err(error) => give_up(&format!("cannot record an event: {error}")),
    }
}
