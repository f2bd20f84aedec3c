//! The state of a job's devices at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::config::charge;
use crate::table::{Hold, Member, Table};
use crate::{Config, Counters, KernelFault, Result};

/// The state of a job's devices at one moment. Sizes are bytes of device memory, so they include
/// the rounding of each buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Every device, in order.
    pub devices: Vec<DeviceUse>,
    /// One entry for each living process and each device on which it has memory, by rank.
    pub ranks: Vec<RankUse>,
    /// Buffers that live on only because others have them attached, oldest first.
    pub held: Vec<HeldBuffer>,
    /// Totals since the ledger was created.
    pub counters: Counters,
    /// The calls that were answered with "not supported".
    pub unsupported: BTreeSet<String>,
    /// Whether any kernel was launched, and so interpreted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran_kernels: bool,
    /// The kernels that were stopped, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_faults: Vec<RankKernelFault>,
}

/// A kernel that was stopped, and who had launched it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankKernelFault {
    /// `None` for a process that is no rank.
    pub rank: Option<u32>,
    /// Why it was stopped.
    #[serde(flatten)]
    pub fault: KernelFault,
}

/// The memory of one device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// The device's number in the ledger, whatever a process's own numbering.
    pub device: u32,
    /// All of its memory.
    pub capacity: u64,
    /// The part in use, held buffers included.
    pub used: u64,
}

/// What one process has on one device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RankUse {
    /// `None` for a process that is no rank.
    pub rank: Option<u32>,
    /// The process id, in the process's own PID namespace.
    pub pid: u32,
    /// The device's number in the ledger.
    pub device: u32,
    /// Its share of [`DeviceUse::used`]: what it allocated, for as long as anyone holds it. The
    /// buffers of a dead owner count for their lowest holder.
    pub used: u64,
    /// What it has attached.
    pub imported: u64,
}

/// A buffer whose owner has freed it or died, and that others still hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeldBuffer {
    /// The buffer's id.
    pub buffer: u64,
    /// The device that it is on.
    pub device: u32,
    /// What it takes from that device.
    pub bytes: u64,
    /// The rank that allocated it.
    pub owner: Option<u32>,
    /// The ranks that have it attached, in order. Processes that are no rank are left out.
    pub holders: Vec<u32>,
}

impl Snapshot {
    pub(crate) fn of_memory(table: &mut Table, config: &Config) -> Result<Self> {
        // Whoever has a reference to a handle has a row for its buffer too.
        let is_reported = |hold: &Hold| !hold.buffer.is_on_host() && hold.handle.is_none();
        let mut all: Vec<Hold> = table.holds().copied().filter(is_reported).collect();
        all.sort_by_key(|hold| (hold.buffer.id, hold.holder));
        all.dedup_by_key(|hold| (hold.buffer.id, hold.holder, hold.imported));

        let mut ranks = BTreeMap::new();
        let mut held = Vec::new();
        for holds in all.chunk_by(|a, b| a.buffer.id == b.buffer.id) {
            let Hold { buffer, owner, holder, .. } = holds[0];
            let (device, bytes) = (buffer.device, charge(buffer.bytes));
            let payer = if table.is_alive(owner.session)? { owner } else { holder };
            entry(&mut ranks, payer, device).used += bytes;
            for hold in holds.iter().filter(|hold| hold.imported) {
                entry(&mut ranks, hold.holder, device).imported += bytes;
            }
            if holds.iter().all(|hold| hold.imported) {
                let mut holders: Vec<u32> = holds.iter().filter_map(|h| h.holder.rank).collect();
                holders.dedup();
                held.push(HeldBuffer { buffer: buffer.id, device, bytes, owner: owner.rank, holders });
            }
        }
        let devices = (0..config.devices).map(|device| DeviceUse {
            device,
            capacity: config.capacity,
            used: table.used(device),
        });
        Ok(Self {
            devices: devices.collect(),
            ranks: ranks.into_values().collect(),
            held,
            counters: table.header().counters,
            ..Self::default()
        })
    }
}

fn entry(ranks: &mut BTreeMap<(Member, u32), RankUse>, member: Member, device: u32) -> &mut RankUse {
    ranks.entry((member, device)).or_insert(RankUse {
        rank: member.rank,
        pid: member.pid,
        device,
        used: 0,
        imported: 0,
    })
}
