//! The communicators of this rank, each by a number that is the same on all its members.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use rankle_protocol::call::Call;
use rankle_protocol::event::Event;
use rankle_protocol::history::{Entry, membership};

use crate::fork::ProcessLocal;
use crate::mpi;
use crate::rank::ThisRank;

/// The registry's capacity. It is fixed, so that a program that leaks communicators leaks nothing more through us.
const MOST: usize = 256;

#[derive(Clone, Copy)]
struct Communicator {
    handle: usize,
    id: u64,
    /// See [`Entry::member`].
    member: u16,
    /// How many collectives were made on it. `None` if its members may disagree on its id, or need not agree on their
    /// arguments.
    collectives: Option<u64>,
}

struct Registry {
    communicators: Vec<Communicator>,
    /// The memberships that are in the events.
    announced: Vec<u32>,
    /// How many messages were enqueued, by their communicator's handle, their peer and whether they were received.
    messages: BTreeMap<(usize, i32, bool), u64>,
}

impl Default for Registry {
    fn default() -> Self {
        let (communicators, announced) = (Vec::with_capacity(MOST), Vec::with_capacity(MOST));
        Self { communicators, announced, messages: BTreeMap::new() }
    }
}

static REGISTRY: ProcessLocal<Registry> = ProcessLocal::new();

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn forget(handle: usize) {
    let mut registry = REGISTRY.lock();
    registry.communicators.retain(|it| it.handle != handle);
    registry.messages.retain(|(of, ..), _| *of != handle);
}

/// Registers an MPI communicator. `origin` distinguishes it from others with the same members.
fn remember(handle: usize, members: u32, origin: Option<impl Hash>) {
    let id = u64::from(members) << 32 | u64::from(hash(&origin) as u32 | 2);
    register(Communicator { handle, id, member: 0, collectives: origin.map(|_| 0) });
}

/// Registers one member's handle of a communicator of another stack, and returns the communicator's id.
pub fn join(handle: usize, member: u16, origin: impl Hash) -> u64 {
    let id = hash(origin) | 2;
    register(Communicator { handle, id, member, collectives: Some(0) });
    id
}

fn register(communicator: Communicator) {
    forget(communicator.handle);
    let communicators = &mut REGISTRY.lock().communicators;
    if communicators.len() < MOST {
        communicators.push(communicator);
    }
}

/// The id of a communicator, or 0 if it is not known.
pub fn id_of(handle: usize) -> u64 {
    REGISTRY.lock().communicators.iter().find(|it| it.handle == handle).map_or(0, |it| it.id)
}

/// An entry for the next collective on a communicator, with no arguments yet.
pub fn next_collective(call: Call, handle: usize) -> Option<Entry> {
    let mut registry = REGISTRY.lock();
    let communicator = registry.communicators.iter_mut().find(|it| it.handle == handle)?;
    let count = communicator.collectives.as_mut()?;
    *count += 1;
    Some(Entry { member: communicator.member, key: *count, ..Entry::new(call, communicator.id) })
}

/// An entry for the next message to or from `peer` on a communicator.
pub fn next_message(call: Call, handle: usize, peer: i32, receives: bool) -> Option<Entry> {
    let mut registry = REGISTRY.lock();
    let Communicator { id, member, .. } = *registry.communicators.iter().find(|it| it.handle == handle)?;
    let count = registry.messages.entry((handle, peer, receives)).or_default();
    *count += 1;
    Some(Entry { member, key: *count, peer, receives, ..Entry::new(call, id) })
}

/// Takes note of an MPI communicator that a call has stored, which was the collective `entry` of its parent.
#[cold]
pub fn made(rank: &ThisRank, handle: usize, entry: Option<Entry>, is_ready: bool) {
    let origin = entry.map(|entry| (entry.group, entry.key));
    if mpi::abi().is_null_communicator(handle) {
        return;
    }
    // A duplicate that is still being made cannot be asked, and has the members of its parent.
    if !is_ready {
        return remember(handle, entry.map_or(0, |entry| membership(entry.group)), origin);
    }
    let Some(mpi::Members { own, local, remote }) = mpi::members(handle) else { return forget(handle) };
    let members = (hash(&local) ^ remote.as_ref().map_or(0, hash)) as u32 | 1;
    remember(handle, members, origin.filter(|_| remote.is_none()));

    let announced = &mut REGISTRY.lock().announced;
    if own == 0 && !announced.contains(&members) && announced.len() < MOST {
        announced.push(members);
        rank.events.emit(&Event::Members { membership: members, ranks: local });
    }
}
