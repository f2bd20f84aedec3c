//! `npu-smi info`: two rows per chip, and then one per process.

use std::str::FromStr;

use rankle_protocol::units::{ByteUnits, Bytes};

use super::Error;

/// The output of `npu-smi info`, or an excerpt of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// The version of `npu-smi`, which comes with the driver.
    pub version: Option<String>,
    /// The chips, in the table's order.
    pub chips: Vec<Chip>,
    /// In a container this can be empty while memory is in use.
    pub processes: Vec<Process>,
}

/// One die of a card.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chip {
    /// The card. The two dies of a 910C share it.
    pub npu: u32,
    /// The die on that card; a 950 prints none.
    pub chip: Option<u32>,
    /// The physical id on a 910C and the device on a 310P.
    pub device: Option<u32>,
    /// Such as `910B2`.
    pub name: String,
    /// Such as `OK` or `Warning`.
    pub health: String,
    /// Device memory in use, to the MiB. An idle 910B or 910C already shows about 3 GiB.
    pub used: Bytes,
    /// Device memory in all.
    pub total: Bytes,
}

/// A process that uses a chip.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// As in [`Chip`].
    pub npu: u32,
    /// As in [`Chip`].
    pub chip: Option<u32>,
    /// The pid on the host.
    pub pid: u32,
    /// Cut to 15 characters, or empty.
    pub name: String,
    /// Its device memory, to the MiB.
    pub used: Bytes,
}

/// The families of chip that have usage restrictions of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Model {
    /// Atlas A2, whose servers have groups of eight.
    Ascend910B,
    /// Atlas A3, which reaches host memory through fixed windows.
    Ascend910C,
    /// Any other.
    Other,
}

impl Model {
    /// From a name that `npu-smi` or `aclrtGetSocName` gives.
    pub fn of(name: &str) -> Self {
        match name.trim_start_matches("Ascend").trim() {
            name if name.starts_with("910B") => Self::Ascend910B,
            name if name.starts_with("910C") || name.starts_with("910_93") => Self::Ascend910C,
            _ if name == "Ascend910" => Self::Ascend910C,
            _ => Self::Other,
        }
    }
}

impl FromStr for Info {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut info = Self::default();
        let mut rows = super::lines(text).filter(|(_, line)| line.contains('|'));
        while let Some(row @ (_, line)) = rows.next() {
            let cells = cells(line);
            if let Some((_, version)) = line.split_once("Version:") {
                info.version = version.split([' ', '|']).find(|word| !word.is_empty()).map(str::to_owned);
            } else if let Some(process) = process(&cells) {
                info.processes.push(process);
            } else if let Some(card) = card(&cells) {
                let second = rows.next().ok_or_else(|| Error::bad_row(row, "lacks the chip's second row"))?;
                let chip = chip(card, second.1)
                    .ok_or_else(|| Error::bad_row(second, "is not a chip's second row"))?;
                info.chips.push(chip);
            } else if line
                .split('|')
                .nth(1)
                .is_some_and(|cell| cell.trim().starts_with(|c: char| c.is_ascii_digit()))
            {
                return Err(Error::bad_row(row, "is cut short or of an unknown layout"));
            }
        }
        if info.chips.is_empty() && info.processes.is_empty() {
            return Err(Error::no_table("npu-smi info", text));
        }
        Ok(info)
    }
}

/// The text between bars. Widths change between versions, and a cell that is cut short has no closing bar.
fn cells(line: &str) -> Vec<&str> {
    let inner = line.split_once('|').and_then(|(_, rest)| rest.rsplit_once('|'));
    inner.map_or(Vec::new(), |(inner, _)| inner.split('|').map(str::trim).collect())
}

/// Splits off a chip row's last two cells, and gives the words of those before them.
fn chip_row<'a>(cells: &[&'a str]) -> Option<(Vec<&'a str>, &'a str, &'a str)> {
    let [ids @ .., middle, figures] = cells else { return None };
    figures
        .contains('/')
        .then(|| (ids.iter().flat_map(|cell| cell.split_whitespace()).collect(), *middle, *figures))
}

/// The number, name and health in a chip's first row.
fn card(cells: &[&str]) -> Option<(u32, String, String)> {
    let (words, health, _) = chip_row(cells)?;
    let (npu, name) = words.split_first()?;
    let name = Some(name.join(" ")).filter(|name| name.contains(char::is_alphabetic))?;
    Some((npu.parse().ok()?, name, health.to_owned()))
}

fn chip((npu, name, health): (u32, String, String), second_row: &str) -> Option<Chip> {
    let (words, _, figures) = chip_row(&cells(second_row))?;
    let ids: Vec<u32> = words.iter().map(|word| word.parse().ok()).collect::<Option<_>>()?;
    // The last pair is HBM where there is some, and the only memory otherwise.
    let (used, total) = figures.rsplit_once('/')?;
    let (used, total) = (mebibytes(used.split_whitespace().next_back()?)?, mebibytes(total.trim())?);
    Some(Chip { npu, chip: ids.first().copied(), device: ids.get(1).copied(), name, health, used, total })
}

fn process(cells: &[&str]) -> Option<Process> {
    // Newer versions add the pid inside the container.
    let [ids, pid, name, used, ..] = cells else { return None };
    let mut ids = ids.split_whitespace().map(str::parse);
    let (npu, chip) = (ids.next()?.ok()?, ids.next().transpose().ok()?);
    Some(Process { npu, chip, pid: pid.parse().ok()?, name: (*name).to_owned(), used: mebibytes(used)? })
}

fn mebibytes(number: &str) -> Option<Bytes> {
    Some(u64::from(number.parse::<u32>().ok()?).mib())
}
