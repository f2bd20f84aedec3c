//! Each host's link to the fabric: what it has carried, and the faults that break it.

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
    /// What crossed the fabric in all.
    total: u64,
    first_rank: RankDir,
}

#[derive(Default)]
struct Link {
    carried: u64,
    is_broken: bool,
    due: Vec<Due>,
}

/// A fault that has yet to fire. Its receipt goes to the first rank on the host that it strikes.
struct Due {
    fault: usize,
    /// `None` for a harmless fault.
    how: Option<Breakage>,
    after: Bytes,
    rank: Rank,
    folder: RankDir,
}

impl Links {
    pub fn new(job: &JobDir, plan: &Plan, hosts: u32) -> Self {
        let mut links = Vec::from_iter((0..hosts).map(|_| Link::default()));
        for rank in (0..plan.ranks).map(Rank) {
            let due = &mut links[node_of(rank, plan.ranks, hosts) as usize].due;
            for (fault, spec) in plan.faults_on(rank) {
                if let Some(&Condition::BrokenLink(how, after)) = spec.condition()
                    && due.iter().all(|it| it.fault != fault)
                {
                    let how = Some(how).filter(|_| !spec.harmless);
                    due.push(Due { fault, how, after, rank, folder: job.rank(rank) });
                }
            }
        }
        Self { links, total: 0, first_rank: job.rank(Rank(0)) }
    }

    /// Whether `frame` gets from one of the `ends` to the other. The first that would take a link past a
    /// fault's amount is lost, so there is always a transfer under way.
    pub fn carry(&mut self, ports: &[Interface], ends: [usize; 2], frame: &[u8]) -> bool {
        let is_open = |links: &[Link]| ends.iter().all(|end| !links[*end].is_broken);
        if !is_open(&self.links) || !is_traffic(frame) {
            return is_open(&self.links);
        }
        let length = frame.len() as u64;
        for host in ends {
            let link = &mut self.links[host];
            let carried = link.carried;
            for due in link.due.extract_if(.., |due| carried + length > due.after.0) {
                link.is_broken |= due.how.is_some();
                emit(&due.folder, &due.fire(&ports[host], host, carried));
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
            for Due { fault, folder, .. } in link.due.drain(..) {
                let reason = format!("only {carried} crossed {FABRIC} of {host}");
                emit(&folder, &Event::Misfire { fault, reason });
            }
        }
    }
}

impl Due {
    fn fire(&self, port: &Interface, host: usize, carried: u64) -> Event {
        let (fault, host) = (self.fault, VirtualHosts::name(host as u32));
        let position = Journal::open(&self.folder.journal()).map(|journal| journal.position());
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
