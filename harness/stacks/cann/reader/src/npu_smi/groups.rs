//! Which devices of a host reach each other over HCCS.
//!
//! MTE transfers cannot leave a group. SHMEM starts across groups all the same, and fails later and obscurely.

use std::collections::{BTreeMap, BTreeSet};

use super::{Error, Info, Model};

const GROUP_OF_910B: u32 = 8;
const MOST_DEVICES: usize = 1024;

/// Sets of devices within which every pair has an HCCS or SIO link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Groups(Vec<Vec<u32>>);

/// Why devices cannot run one job that uses MTE.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misplaced {
    /// The host does not have the device, or does not show it to this container.
    #[error("device {0} is not among those that npu-smi lists")]
    Unknown(u32),
    /// Only PCIe joins the two.
    #[error("devices {0} and {1} are in different HCCS groups, and MTE transfers cannot cross groups")]
    Apart(u32, u32),
    /// No group is large enough.
    #[error("{wanted} devices do not fit in one HCCS group; the largest has {largest}")]
    TooMany {
        /// The devices asked for.
        wanted: usize,
        /// The size of the largest group.
        largest: usize,
    },
}

impl Groups {
    /// From the matrix of `npu-smi info -t topo`. Prefer this: some 910B servers have no HCCS at all.
    pub fn from_topology(text: &str) -> Result<Self, Error> {
        let mut lines = super::lines(text);
        let columns = lines.find_map(|line| Some((line, heading(line.1)?)));
        let (heading, columns) = columns.ok_or_else(|| Error::no_table("npu-smi info -t topo", text))?;
        if columns.len() > MOST_DEVICES {
            return Err(Error::bad_row(heading, "has more than the limit of 1024 devices"));
        }
        let mut links = BTreeMap::new();
        for line in lines {
            let mut words = line.1.split_whitespace();
            let Some(row) = words.find_map(device) else { continue };
            let cells: Vec<_> = words.take(columns.len()).map_while(is_hccs).collect();
            if cells.len() < columns.len() {
                return Err(Error::bad_row(line, "is cut short or names an unknown kind of link"));
            }
            let peers: BTreeSet<_> =
                columns.iter().zip(cells).filter_map(|(&peer, hccs)| hccs.then_some(peer)).collect();
            if columns.contains(&row) {
                links.insert(row, peers);
            }
            if links.len() == columns.len() {
                return Ok(Self::linked(links.keys().copied(), |a, b| {
                    links[&a].contains(&b) && links[&b].contains(&a)
                }));
            }
        }
        Err(Error::bad_row(heading, "names devices that have no row"))
    }

    /// By SHMEM's own rule for the 910B: logic ids 0 to 7 are one group, and 8 to 15 another.
    pub fn of_910b(devices: impl IntoIterator<Item = u32>) -> Self {
        Self::linked(BTreeSet::from_iter(devices), |a, b| a / GROUP_OF_910B == b / GROUP_OF_910B)
    }

    /// [`Groups::of_910b`] for the cards in `npu-smi info`; `None` if they are of another model.
    pub fn from_info(info: &Info) -> Option<Self> {
        let all_910b = info.chips.iter().all(|chip| Model::of(&chip.name) == Model::Ascend910B);
        (all_910b && !info.chips.is_empty()).then(|| Self::of_910b(info.chips.iter().map(|chip| chip.npu)))
    }

    fn linked(devices: impl IntoIterator<Item = u32>, reach: impl Fn(u32, u32) -> bool) -> Self {
        let mut groups: Vec<Vec<u32>> = Vec::new();
        for device in devices {
            match groups.iter_mut().find(|group| group.iter().all(|&member| reach(member, device))) {
                Some(group) => group.push(device),
                None => groups.push(vec![device]),
            }
        }
        Self(groups)
    }

    /// The groups, in ascending order. Numbers are those that `npu-smi` prints: the host's, also in a container.
    pub fn all(&self) -> &[Vec<u32>] {
        &self.0
    }

    /// Whether these devices are all in one group.
    pub fn check(&self, devices: &[u32]) -> Result<(), Misplaced> {
        let group_of = |device| {
            self.0.iter().position(|group| group.contains(&device)).ok_or(Misplaced::Unknown(device))
        };
        for &device in devices {
            if group_of(device)? != group_of(devices[0])? {
                return Err(Misplaced::Apart(devices[0], device));
            }
        }
        Ok(())
    }

    /// The first `wanted` devices of the first group that has that many.
    pub fn place(&self, wanted: usize) -> Result<&[u32], Misplaced> {
        let largest = self.0.iter().map(Vec::len).max().unwrap_or(0);
        self.0.iter().find_map(|group| group.get(..wanted)).ok_or(Misplaced::TooMany { wanted, largest })
    }
}

/// `NPU3`, or on a 910C, `Phy-ID3`.
fn device(word: &str) -> Option<u32> {
    word.strip_prefix("NPU").or(word.strip_prefix("Phy-ID"))?.parse().ok()
}

/// The devices of a line that lists them and holds no links.
fn heading(line: &str) -> Option<Vec<u32>> {
    let columns: Vec<_> = line.split_whitespace().filter_map(device).collect();
    (!columns.is_empty() && line.split_whitespace().all(|word| is_hccs(word).is_none())).then_some(columns)
}

/// Whether `link` is an HCCS or SIO link, or `None` if the word is not a link.
fn is_hccs(link: &str) -> Option<bool> {
    match link {
        "X" | "HCCS" | "HCCS_SW" | "SIO" => Some(true),
        "PIX" | "PXB" | "PHB" | "SYS" | "NA" => Some(false),
        _ => None,
    }
}
