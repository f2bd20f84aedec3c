//! Events, by which a thread sleeps until a GPU interrupts it. The rules are those of Linux's `kfd_events.c`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::abi::{Errno, INVALID, Plain, Result, structs};
use crate::process::lock;

const SIGNAL: u32 = 0;
const DEBUG: u32 = 5;
pub const HARDWARE_EXCEPTION: u32 = 3;
pub const MEMORY_EXCEPTION: u32 = 8;

/// A signal's event has a slot in a page, whose index is its id.
const SIGNAL_IDS: Range<u32> = 1..4096;
const OTHER_IDS: Range<u32> = 1 << 30..1 << 31;

structs! {
    /// One of the events that a thread waits for.
    pub struct Awaited {
        /// For a signal, it begins with the age that the thread saw last, or 0. For an exception it gets the details.
        data: [u32; 8],
        _extension: u64,
        id: u32,
        _padding: u32,
    }
}

struct Event {
    kind: u32,
    resets_itself: bool,
    is_set: bool,
    /// One more than how often it has been set.
    age: u64,
    /// Tells it from a later event with the same id.
    serial: u64,
    waiters: u32,
    details: [u32; 8],
}

#[derive(Default)]
struct Table {
    events: BTreeMap<u32, Event>,
    created: u64,
}

#[derive(Default)]
pub struct Events {
    table: Mutex<Table>,
    changed: Condvar,
}

/// A thread's view of one event, from when its wait began.
struct Waiter {
    id: u32,
    serial: u64,
    age: u64,
    was_set: bool,
}

impl Awaited {
    fn last_age(&self) -> u64 {
        u64::from(self.data[1]) << 32 | u64::from(self.data[0])
    }
}

impl Event {
    fn set(&mut self) {
        // One that resets itself is used up by the threads that are waiting.
        self.is_set = !self.resets_itself || self.waiters == 0;
        self.age += 1;
    }

    fn begin_wait(&mut self, awaited: &Awaited) -> Waiter {
        let was_missed = self.kind == SIGNAL && ![0, self.age].contains(&awaited.last_age());
        let was_set = self.is_set || was_missed;
        self.is_set &= !self.resets_itself;
        self.waiters += 1;
        Waiter { id: awaited.id, serial: self.serial, age: self.age, was_set }
    }

    fn report(&self, awaited: &mut Awaited) {
        match self.kind {
            SIGNAL if awaited.last_age() != 0 => {
                awaited.bytes()[..8].copy_from_slice(&self.age.to_le_bytes())
            }
            MEMORY_EXCEPTION | HARDWARE_EXCEPTION => awaited.data = self.details,
            _ => {}
        }
    }
}

impl Table {
    fn event_of(&mut self, waiter: &Waiter) -> Option<&mut Event> {
        self.events.get_mut(&waiter.id).filter(|event| event.serial == waiter.serial)
    }

    /// Whether the wait is over. It fails if an event has been destroyed.
    fn is_over(&mut self, waiters: &[Waiter], needs_all: bool) -> Result<bool> {
        let mut happened = 0;
        for waiter in waiters {
            happened += usize::from(waiter.has_seen(self.event_of(waiter).ok_or(Errno(libc::EIO))?));
        }
        Ok(happened == waiters.len() || happened > 0 && !needs_all)
    }
}

impl Waiter {
    fn has_seen(&self, event: &Event) -> bool {
        self.was_set || event.age != self.age
    }
}

impl Events {
    /// Returns the id, and whether the event has a slot.
    pub fn create(&self, kind: u32, resets_itself: bool) -> Result<(u32, bool)> {
        let (mut table, has_slot) = (lock(&self.table), matches!(kind, SIGNAL | DEBUG));
        let mut ids = if has_slot { SIGNAL_IDS } else { OTHER_IDS };
        let taken =
            table.events.range(ids.clone()).zip(ids.clone()).take_while(|((id, _), next)| *id == next);
        let id = ids.nth(taken.count()).ok_or(Errno(libc::ENOSPC))?;
        table.created += 1;
        let serial = table.created;
        let event = Event { kind, resets_itself, is_set: false, age: 1, serial, waiters: 0, details: [0; 8] };
        table.events.insert(id, event);
        Ok((id, has_slot))
    }

    pub fn destroy(&self, id: u32) -> Result {
        lock(&self.table).events.remove(&id).ok_or(INVALID)?;
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result {
        self.change_signal(id, Event::set).map(|()| self.changed.notify_all())
    }

    pub fn reset(&self, id: u32) -> Result {
        self.change_signal(id, |event| event.is_set = false)
    }

    /// Sets every event of an exception's kind.
    pub fn raise(&self, kind: u32, details: [u32; 8]) {
        for event in lock(&self.table).events.values_mut().filter(|event| event.kind == kind) {
            event.details = details;
            event.set();
        }
        self.changed.notify_all();
    }

    /// Waits for one of the events or for all, and says whether that has happened before `limit`.
    pub fn wait(&self, awaited: &mut [Awaited], needs_all: bool, limit: Duration) -> Result<bool> {
        let mut table = lock(&self.table);
        if !awaited.iter().all(|it| table.events.contains_key(&it.id)) {
            return Err(INVALID);
        }
        let begin = |it: &Awaited| table.events.get_mut(&it.id).map(|event| event.begin_wait(it));
        let waiters: Vec<Waiter> = awaited.iter().filter_map(begin).collect();
        let goes_on = |table: &mut Table| table.is_over(&waiters, needs_all) == Ok(false);
        (table, _) =
            self.changed.wait_timeout_while(table, limit, goes_on).unwrap_or_else(PoisonError::into_inner);

        let outcome = table.is_over(&waiters, needs_all);
        for (waiter, awaited) in waiters.iter().zip(awaited) {
            let Some(event) = table.event_of(waiter) else { continue };
            event.waiters -= 1;
            if outcome == Ok(true) && waiter.has_seen(event) {
                event.report(awaited);
            }
        }
        outcome
    }

    fn change_signal(&self, id: u32, change: impl FnOnce(&mut Event)) -> Result {
        lock(&self.table).events.get_mut(&id).filter(|event| event.kind == SIGNAL).map(change).ok_or(INVALID)
    }
}
