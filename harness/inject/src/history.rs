//! Notes the arguments of collectives and messages. It makes no call of the stack, so that an invalid
//! handle still fails in the program's own call.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rankle_protocol::call::{Api, Arg, Call};
use rankle_protocol::history::{DATATYPES, Entry, OPERATIONS, Recorder, WORLD};

use crate::mpi::{Abi, abi};
use crate::{Words, resolve};

/// The handles of this MPI's predefined objects.
struct Predefined {
    world: usize,
    datatypes: [usize; DATATYPES.len()],
    operations: [usize; OPERATIONS.len()],
}

static PREDEFINED: LazyLock<Predefined> = LazyLock::new(|| {
    let handle = |(_, object, constant): (&str, &str, u32)| match abi() {
        Abi::Mpich => constant as usize,
        Abi::OpenMpi => resolve::global(&format!("ompi_mpi_{object}")).map_or(usize::MAX, |it| it as usize),
    };
    let world = handle(("", "comm_world", 0x4400_0000));
    Predefined { world, datatypes: DATATYPES.map(handle), operations: OPERATIONS.map(handle) }
});

fn place_among(handles: &[usize], word: usize) -> Option<u8> {
    let handle = abi().handle(word);
    handles.iter().position(|known| *known == handle).map(|place| place as u8)
}

/// A communicator that its ranks know by the same number, since that comes from how it was made.
#[derive(Clone, Copy)]
struct Group {
    handle: usize,
    id: u64,
    collectives: u64,
}

/// Of fixed size, so that a program that leaks communicators leaks nothing more through us.
fn groups() -> MutexGuard<'static, [Option<Group>; 32]> {
    static GROUPS: Mutex<[Option<Group>; 32]> = Mutex::new([None; 32]);
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn forget(handle: usize) {
    groups().iter_mut().for_each(|slot| _ = slot.take_if(|group| group.handle == handle));
}

fn remember(handle: usize, origin: impl Hash) {
    forget(handle);
    let mut hasher = DefaultHasher::new();
    origin.hash(&mut hasher);
    if let Some(slot) = groups().iter_mut().find(|slot| slot.is_none()) {
        *slot = Some(Group { handle, id: hasher.finish() | 2, collectives: 0 });
    }
}

#[inline]
fn group_of(word: usize) -> u64 {
    let handle = abi().handle(word);
    if handle == PREDEFINED.world {
        return WORLD;
    }
    groups().iter().flatten().find(|group| group.handle == handle).map_or(0, |group| group.id)
}

/// An entry for the next collective on the communicator `handle`, if that is one we know.
fn next_on(call: Call, handle: usize) -> Option<Entry> {
    static ON_WORLD: AtomicU64 = AtomicU64::new(0);
    if call.api() == Api::Mpi && handle == PREDEFINED.world {
        return Some(Entry { key: ON_WORLD.fetch_add(1, Relaxed) + 1, ..Entry::new(call, WORLD) });
    }
    let mut groups = groups();
    let group = groups.iter_mut().flatten().find(|group| group.handle == handle)?;
    group.collectives += 1;
    Some(Entry { key: group.collectives, ..Entry::new(call, group.id) })
}

/// Where a call that makes one communicator from its first argument stores it.
fn place_of_new_communicator(call: Call) -> Option<usize> {
    match call {
        Call::MpiCommDup => Some(1),
        Call::MpiCommSplit => Some(3),
        Call::MpiCartCreate | Call::MpiGraphCreate => Some(5),
        _ => None,
    }
}

/// Notes `call` before it is made. What it returns goes to [`after`].
#[inline]
pub fn before(history: &Recorder, call: Call, words: &Words) -> Option<Entry> {
    let entry = match (call.api(), call.is_collective()) {
        (Api::Mpi, true) => collective(call, words)?,
        (Api::Mpi, false) => return local(history, call, words),
        // Its communicator follows the count, and up to three numbers.
        (Api::Nccl, true) => {
            Entry { count: words[2] as i64, ..words[4..=6].iter().find_map(|word| next_on(call, *word))? }
        }
        _ => return None,
    };
    history.push(entry);
    Some(entry)
}

/// Notes what a call that succeeded has made.
#[inline]
pub fn after(history: &Recorder, call: Call, words: &Words, entry: Option<Entry>, ranks: u32) {
    // SAFETY: the call has just stored a handle at each place that is read.
    let stored = |place: usize| unsafe { abi().load_handle(words[place], 0) };
    match (entry, place_of_new_communicator(call)) {
        (Some(entry), Some(place)) => {
            let colour = (call == Call::MpiCommSplit).then_some(words[1] as i32);
            remember(stored(place), (entry.group, entry.key, colour));
        }
        (Some(entry), None) if call.args().last() == Some(&Arg::NewRequest) => {
            history.push_request(entry, stored(call.args().len() - 1) as u64)
        }
        _ if matches!(call, Call::NcclCommInitRank | Call::NcclCommInitRankConfig)
            && words[1] as u32 == ranks =>
        {
            static MADE: AtomicU64 = AtomicU64::new(0);
            // SAFETY: the call has just stored a pointer there.
            remember(unsafe { *(words[0] as *const usize) }, MADE.fetch_add(1, Relaxed));
        }
        _ => {}
    }
}

fn collective(call: Call, words: &Words) -> Option<Entry> {
    if matches!(call, Call::MpiCommFree | Call::MpiCommDisconnect) && words[0] != 0 {
        // SAFETY: the program passed the place of a communicator.
        forget(unsafe { abi().load_handle(words[0], 0) });
    }
    let communicator = call.place_of(Arg::Comm).or(place_of_new_communicator(call).map(|_| 0))?;
    let mut entry = next_on(call, abi().handle(words[communicator]))?;
    entry.peer = call.place_of(Arg::Root).map_or(0, |place| words[place] as i32);
    if let Some(mut count) = call.place_of(Arg::Count) {
        // Of two counts, only the root may have one, and a buffer in place has none.
        if call.args().get(count + 3) == Some(&Arg::Count) {
            let scatters = matches!(call, Call::MpiScatter | Call::MpiIscatter);
            let in_place = |buffer: usize| words[buffer] == abi().in_place();
            let (own, other) = if scatters { (count + 3, count) } else { (count, count + 3) };
            let is_in_place = in_place(own - 1);
            entry.receives = !is_in_place && abi().handle(words[own + 1]) == abi().handle(words[other + 1]);
            entry.tag = words[other] as i32;
            count = if is_in_place { other } else { own };
        }
        entry.count = (words[count] as i32).into();
        entry.datatype = place_among(&PREDEFINED.datatypes, words[count + 1]);
        if call.args().get(count + 2) == Some(&Arg::Other) {
            entry.operation = place_among(&PREDEFINED.operations, words[count + 2]);
        }
    }
    Some(entry)
}

/// A message that starts a request is returned, since it is noted once that exists.
#[inline]
fn local(history: &Recorder, call: Call, words: &Words) -> Option<Entry> {
    let message = |count: usize, communicator: usize, receives: bool| Entry {
        count: (words[count] as i32).into(),
        datatype: place_among(&PREDEFINED.datatypes, words[count + 1]),
        peer: words[count + 2] as i32,
        tag: words[count + 3] as i32,
        receives,
        ..Entry::new(call, group_of(words[communicator]))
    };
    let await_requests = |array: usize, count: usize| {
        // SAFETY: the program passed that many requests.
        let load = |index| unsafe { abi().load_handle(array, index) } as u64;
        history.await_requests(count, (0..if array == 0 { 0 } else { count }).map(load));
    };
    match call.args() {
        [Arg::Buffer(buffer), _, _, Arg::Peer, Arg::Tag, Arg::Comm] => {
            history.push(message(1, 5, buffer.written))
        }
        [Arg::Buffer(buffer), _, _, Arg::Peer, Arg::Tag, Arg::Comm, Arg::NewRequest] => {
            return Some(message(1, 5, buffer.written));
        }
        [Arg::Request] => await_requests(words[0], 1),
        [_, Arg::Requests] => await_requests(words[1], (words[0] as i32).max(0) as usize),
        _ if call == Call::MpiSendrecv => {
            history.push(message(1, 10, false));
            history.push(message(6, 10, true));
        }
        _ => {}
    }
    None
}
