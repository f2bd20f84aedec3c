//! Recognizes a backtrace that has been seen before, without unwinding.
//!
//! Unwinding costs several times as much as `malloc`, even with its rules cached. But a backtrace depends only on a few
//! words of the stack. A shortcut lists those, and comparing them takes about a cycle each.
//!
//! The table of shortcuts is searched by the call's return address and depth. Many backtraces share both, as all that
//! end in `operator new` do, so the first word that differs chooses the next slot to try.

use std::ptr::{from_ref, null_mut};
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use rankle_protocol::trace::HoldingKind;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::guard::lock;
use crate::hook::Call;
use crate::sites::Site;
use crate::unwind::{self, Word};

const SLOT_BITS: u32 = 13;
const MOST_TRIES: usize = 8;

struct Shortcut {
    site: Site,
    words: Box<[Word]>,
}

type Slot = AtomicPtr<Shortcut>;

static SLOTS: [Slot; 1 << SLOT_BITS] = [const { AtomicPtr::new(null_mut()) }; 1 << SLOT_BITS];
/// The shortcut of each site. A site gets one when it is seen again, which most of those of start-up never are.
static OF_SITE: Mutex<FxHashMap<Site, Option<&'static Shortcut>>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

impl Shortcut {
    /// Returns the place and the value of the first word in which the stack above `call` differs.
    #[inline(always)]
    fn difference(&self, call: &Call) -> Option<(usize, usize)> {
        // SAFETY: the words are checked in order, and only up to the first that differs.
        let differs = |(place, word): (usize, &Word)| Some((place, unsafe { word.check(call) }.err()?));
        self.words.iter().enumerate().find_map(differs)
    }
}

/// Returns the site of `call`, or else the slot in which its shortcut belongs.
#[inline(always)]
fn search(call: &Call) -> Result<Site, &'static Slot> {
    let mix = |key: usize, word: usize| (key.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (mut key, mut tries) = (mix(from_ref(call) as usize, call.return_address), 1);
    loop {
        let slot = &SLOTS[key >> (usize::BITS - SLOT_BITS)];
        // SAFETY: a shortcut is never freed or changed.
        let shortcut = unsafe { slot.load(Acquire).as_ref() }.ok_or(slot)?;
        match shortcut.difference(call) {
            None => return Ok(shortcut.site),
            // The first word is the return address, so this shortcut is of an unrelated call, and may be replaced.
            Some((place, _)) if place == 0 || tries == MOST_TRIES => return Err(slot),
            Some((_, found)) => (key, tries) = (mix(key, found), tries + 1),
        }
    }
}

/// The site of an allocation, if a shortcut leads to it.
#[inline(always)]
pub fn find(call: &Call) -> Option<Site> {
    search(call).ok()
}

/// Finds the site of an allocation by unwinding, and leaves a shortcut. It must be called behind the guard.
#[cold]
pub fn unwind(call: &Call) -> Option<Site> {
    let backtrace = unwind::backtrace(call)?;
    let site = Site::at(&backtrace.frames, HoldingKind::Heap)?;
    let mut of_site = lock(&OF_SITE);
    of_site.try_reserve(1).ok()?;
    let make = || &*Box::leak(Box::new(Shortcut { site, words: backtrace.words[..].into() }));
    let shortcut = *of_site.entry(site).and_modify(|it| _ = it.get_or_insert_with(make)).or_default();
    // It does not fit where a frame has a variable size, or a library has been loaded again elsewhere.
    if let Some((shortcut, slot)) =
        shortcut.filter(|it| it.difference(call).is_none()).zip(search(call).err())
    {
        slot.store(from_ref(shortcut).cast_mut(), Release);
    }
    Some(site)
}

/// Empties the table, after code has been unloaded.
pub fn forget_all() {
    SLOTS.iter().for_each(|slot| slot.store(null_mut(), Release));
}
