//! Which devices a process sees.

use rankle_device_model::{Identity, Ledger};

use crate::status::{Code, Status};

/// The devices in `CUDA_VISIBLE_DEVICES`, whose list ends at the first entry that names none.
pub fn devices(ledger: &Ledger) -> Status<Vec<Identity>> {
    let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") else {
        return Ok(ledger.devices().collect());
    };
    let named = |entry: &str| match entry.strip_prefix("GPU-") {
        Some(start) => {
            let mut matching = ledger.devices().filter(|device| device.uuid_text().starts_with(start));
            matching.next().filter(|_| matching.next().is_none())
        }
        None => ledger.device(entry.parse().ok()?).ok(),
    };
    let mut devices = Vec::new();
    for device in list.to_string_lossy().split(',').map(str::trim).map_while(named) {
        if devices.contains(&device) {
            return Err(Code::INVALID_DEVICE);
        }
        devices.push(device);
    }
    if devices.is_empty() { Err(Code::NO_DEVICE) } else { Ok(devices) }
}
