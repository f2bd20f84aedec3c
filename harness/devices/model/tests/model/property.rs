//! Random histories, compared at every step with a plain list of who holds what.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rankle_device_model::{Buffer, Config, Error, Handle, Session};

use crate::{Job, alone};

const RANKS: usize = 3;
const CAPACITY: u64 = 12 << 20;
/// Sizes asked for, and what each takes from the device.
const SIZES: [(u64, u64); 4] = [(1, 512), (1 << 20, 1 << 20), ((1 << 20) + 1, 2 << 20), (5 << 20, 6 << 20)];

#[derive(Clone, Debug)]
enum Step {
    Allocate(u32, (u64, u64)),
    Free(Index),
    Attach(Index),
    Detach(Index),
    Restart,
}

struct Expected {
    buffer: Buffer,
    handle: Handle,
    cost: u64,
    owner: usize,
    owned: bool,
    holders: Vec<usize>,
}

impl Expected {
    fn exists(&self) -> bool {
        self.owned || !self.holders.is_empty()
    }
}

fn used(buffers: &[Expected], device: u32) -> u64 {
    let there = buffers.iter().filter(|b| b.exists() && b.buffer.device == device);
    there.map(|b| b.cost).sum()
}

fn apply(job: &Job, session: &mut Session, rank: usize, step: Step, buffers: &mut Vec<Expected>) {
    match step {
        Step::Allocate(device, (bytes, cost)) => {
            let fits = used(buffers, device) + cost <= CAPACITY;
            match session.allocate(device, bytes) {
                Ok(buffer) => {
                    assert!(fits && buffers.iter().all(|b| b.buffer.id != buffer.id));
                    let handle = session.export(buffer).unwrap();
                    buffers.push(Expected {
                        buffer,
                        handle,
                        cost,
                        owner: rank,
                        owned: true,
                        holders: vec![],
                    });
                }
                Err(error) => assert!(!fits && matches!(error, Error::OutOfMemory { .. })),
            }
        }
        Step::Restart => {
            *session = Session::join(&job.ledger, Some(rank as u32)).unwrap();
            for b in buffers {
                b.owned &= b.owner != rank;
                b.holders.retain(|&holder| holder != rank);
            }
        }
        _ if buffers.is_empty() => {}
        Step::Free(index) => {
            let b = index.get_mut(buffers);
            assert_eq!(session.free(b.buffer).is_ok(), b.owned && b.owner == rank);
            b.owned &= b.owner != rank;
        }
        Step::Attach(index) => {
            let b = index.get_mut(buffers);
            assert_eq!(session.attach(&b.handle).ok(), b.owned.then_some(b.buffer));
            b.holders.extend(b.owned.then_some(rank));
        }
        Step::Detach(index) => {
            let b = index.get_mut(buffers);
            let position = b.holders.iter().position(|&holder| holder == rank);
            assert_eq!(session.detach(b.buffer).is_ok(), position.is_some());
            position.map(|position| b.holders.remove(position));
        }
    }
}

fn compare(job: &Job, buffers: &[Expected]) {
    let snapshot = job.ledger.snapshot().unwrap();
    for device in 0..2 {
        assert_eq!(snapshot.devices[device as usize].used, used(buffers, device));
        let shares = snapshot.ranks.iter().filter(|entry| entry.device == device);
        assert_eq!(shares.map(|entry| entry.used).sum::<u64>(), used(buffers, device));
    }
    for rank in 0..RANKS {
        let entries = snapshot.ranks.iter().filter(|entry| entry.rank == Some(rank as u32));
        let imports = buffers.iter().filter(|b| b.holders.contains(&rank));
        assert_eq!(entries.map(|e| e.imported).sum::<u64>(), imports.map(|b| b.cost).sum::<u64>());
    }
    let expected = buffers.iter().filter(|b| b.exists() && !b.owned).map(|b| {
        let holders = BTreeSet::from_iter(b.holders.iter().map(|&rank| rank as u32));
        (b.buffer.id, b.cost, Some(b.owner as u32), Vec::from_iter(holders))
    });
    let held = snapshot.held.into_iter().map(|h| (h.buffer, h.bytes, h.owner, h.holders));
    assert_eq!(Vec::from_iter(held), Vec::from_iter(expected));
    assert_eq!(snapshot.counters.allocations, buffers.len() as u64);
    assert_eq!(job.buffer_files().len(), buffers.iter().filter(|b| b.exists()).count());
}

fn step() -> impl Strategy<Value = Step> {
    let size = prop::sample::select(&SIZES[..]);
    prop_oneof![
        3 => (0..2u32, size).prop_map(|(device, size)| Step::Allocate(device, size)),
        4 => any::<Index>().prop_map(Step::Free),
        6 => any::<Index>().prop_map(Step::Attach),
        4 => any::<Index>().prop_map(Step::Detach),
        1 => Just(Step::Restart),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_ledger_follows_any_history(history in prop::collection::vec((0..RANKS, step()), 1..80)) {
        let _alone = alone();
        let job = Job::new(Config { capacity: CAPACITY, ..Config::default() });
        let mut sessions = Vec::from_iter((0..RANKS).map(|rank| Session::join(&job.ledger, Some(rank as u32)).unwrap()));
        let mut buffers = Vec::new();
        for (rank, step) in history {
            apply(&job, &mut sessions[rank], rank, step, &mut buffers);
            compare(&job, &buffers);
        }
    }
}
