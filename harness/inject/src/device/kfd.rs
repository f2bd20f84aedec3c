//! Who uses an AMD GPU, by the files of its kernel driver.
//!
//! A process's figure drops when it frees a buffer, even one that a peer keeps alive. So it is used to subtract other
//! users of the GPU from the device's figure, and never to find a leak.

use std::fs;
use std::path::Path;

use super::users::User;

pub const FOLDER: &str = "/sys/class/kfd/kfd";

/// Every process that has opened the driver, with its memory on the GPU at `pci_address`.
pub fn users(folder: &Path, pci_address: &str) -> Option<Vec<User>> {
    let ids = gpu_ids(folder, pci_address)?;
    let processes = fs::read_dir(folder.join("proc")).ok()?.flatten().filter_map(|entry| {
        let figures = ids.iter().filter_map(|id| number_in(&entry.path().join(format!("vram_{id}"))));
        Some(User {
            pid: entry.file_name().to_str()?.parse().ok()?,
            bytes: figures.reduce(u64::saturating_add)?,
        })
    });
    // This process uses the driver, so an empty list means that the driver does not tell.
    Some(processes.collect::<Vec<_>>()).filter(|users| !users.is_empty())
}

/// The driver's ids for the GPU at `domain:bus:slot.function`. A partitioned one may have several.
fn gpu_ids(folder: &Path, pci_address: &str) -> Option<Vec<u64>> {
    let fields = pci_address.split([':', '.']).map(|field| u64::from_str_radix(field, 16).ok());
    let [domain, bus, slot, function] = fields.collect::<Option<Vec<_>>>()?[..] else { return None };
    let nodes = fs::read_dir(folder.join("topology/nodes")).ok()?.flatten().filter_map(|node| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let property =
            |name| properties.lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
        let is_there =
            property("domain ")? == domain && property("location_id ")? == bus << 8 | slot << 3 | function;
        // A CPU's node has the id 0.
        number_in(&node.path().join("gpu_id")).filter(|id| is_there && *id != 0)
    });
    Some(nodes.collect())
}

fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}
