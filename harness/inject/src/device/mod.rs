//! The rank's GPU or NPU: what is in use on it, and the faults that concern its memory.

mod ascend;
mod cuda;
mod faults;
mod nvml;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use faults::{elsewhere, exhaust, resize};
use rankle_device_model::{HeldBuffer, Identity, Ledger};
use rankle_protocol::call::{Arg, Call};
use rankle_protocol::device::{DeviceKind, DeviceSample, Holding};
use rankle_protocol::layout::JobDir;
use rankle_protocol::sample::{Resource, Sample};
use rankle_protocol::units::Rank;

use crate::intercept::Passage;
use crate::rank::ThisRank;

static IPC_ATTACHES: AtomicU64 = AtomicU64::new(0);
static LARGEST_BUFFER: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OUR_TURN: Cell<bool> = const { Cell::new(false) };
}

/// Whether the driver call that this thread is making is ours, and so is neither counted nor faulted.
pub fn is_our_turn() -> bool {
    OUR_TURN.get()
}

fn as_ours<T>(calls: impl FnOnce() -> T) -> T {
    let before = OUR_TURN.replace(true);
    let result = calls();
    OUR_TURN.set(before);
    result
}

/// Takes note of a driver call that succeeded.
pub fn observe(passage: &Passage<'_>) {
    if passage.call == Call::CuIpcOpenMemHandle {
        IPC_ATTACHES.fetch_add(1, Relaxed);
    }
    if let Some(size) = passage.call.place_of(Arg::Size).filter(|_| !passage.internal) {
        LARGEST_BUFFER.fetch_max(passage.words[size] as u64, Relaxed);
        if passage.rank.plan.device == Some(DeviceKind::Cuda) {
            as_ours(cuda::note_allocation);
        }
    }
}

/// The size of the largest buffer that the program has allocated since this was last asked.
pub fn take_largest_buffer() -> Option<u64> {
    Some(LARGEST_BUFFER.swap(0, Relaxed)).filter(|size| *size > 0)
}

/// Adds the device to `sample`, if the job has one and it can be measured.
pub fn sample(rank: &ThisRank, sample: &mut Sample) {
    static LEDGER: OnceLock<Option<Ledger>> = OnceLock::new();
    let Some(kind) = rank.plan.device else { return };
    let ledger = LEDGER.get_or_init(|| Ledger::from_env().ok().flatten()).as_ref();
    let measured = match (kind, ledger) {
        (DeviceKind::Cuda, _) => {
            let mut devices = as_ours(cuda::measure_all);
            for device in &mut devices {
                device.ballast = faults::ballast(Some(device.number));
                if let Some(ledger) = ledger {
                    let number = ledger.devices().find(|it| it.is_at(&device.id)).map(|it| it.number);
                    let held = ledger.snapshot().map(|snapshot| snapshot.held).unwrap_or_default();
                    add_holdings(device, held.iter().filter(|buffer| Some(buffer.device) == number));
                }
            }
            sample.other_devices = devices.split_off(devices.len().min(1));
            devices.pop().map(|device| (device.used, device))
        }
        (DeviceKind::Ascend, _) => as_ours(ascend::measure).map(|(used, mut device)| {
            if let Some(snapshot) = ledger.and_then(|ledger| ledger.snapshot().ok()) {
                let number = device.number;
                add_holdings(&mut device, snapshot.held.iter().filter(|buffer| buffer.device == number));
                (device.name, device.foreign) = (Identity::NAME.into(), Some(0));
            }
            (used, device)
        }),
        (_, ledger) => ledger.and_then(own_share),
    };
    if let Some((used, device)) = measured {
        sample.held.insert(Resource::Device, used);
        sample.device = Some(DeviceSample {
            used,
            ballast: device.ballast + faults::ballast(None),
            ipc_attaches: IPC_ATTACHES.load(Relaxed),
            ..device
        });
    }
}

/// What counts for this rank in the ledger, for the virtual devices whose driver we do not ask.
fn own_share(ledger: &Ledger) -> Option<(u64, DeviceSample)> {
    let ((_, Rank(rank)), snapshot) = (JobDir::of_this_rank()?, ledger.snapshot().ok()?);
    let used = snapshot.used_by(rank);
    let mut entries = snapshot.ranks.iter().filter(|entry| entry.rank == Some(rank) && entry.used > 0);
    let mut device = DeviceSample {
        number: entries.next().map_or(rank, |entry| entry.device),
        id: format!("the share of rank {rank}"),
        name: Identity::NAME.into(),
        own: Some(used),
        foreign: Some(0),
        ..DeviceSample::default()
    };
    add_holdings(&mut device, snapshot.held.iter().filter(|buffer| buffer.owner == Some(rank)));
    Some((used, device))
}

fn add_holdings<'a>(sample: &mut DeviceSample, buffers: impl Iterator<Item = &'a HeldBuffer>) {
    let mut holdings = BTreeMap::new();
    for buffer in buffers {
        sample.held_bytes += buffer.bytes;
        for &holder in &buffer.holders {
            let (holder, owner, device) = (Rank(holder), buffer.owner.map(Rank), buffer.device);
            let holding = holdings.entry((holder, owner, device)).or_insert(Holding {
                holder,
                owner,
                device,
                buffers: 0,
                bytes: 0,
            });
            holding.buffers += 1;
            holding.bytes += buffer.bytes;
        }
    }
    sample.held = holdings.into_values().collect();
}
