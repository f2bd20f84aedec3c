//! Which GPUs a process sees.

use rankle_device_model::{Identity, Ledger};

/// `ROCR_VISIBLE_DEVICES` lists numbers or UUIDs, and ends at the first that is wrong or repeated.
pub fn gpus(ledger: &Ledger) -> Vec<Identity> {
    let Some(list) = std::env::var_os("ROCR_VISIBLE_DEVICES") else {
        return ledger.devices().collect();
    };
    let mut gpus = Vec::new();
    for entry in list.to_string_lossy().split(',').map(str::trim) {
        let is_named = |gpu: &Identity| entry.parse() == Ok(gpu.number) || entry == uuid(gpu);
        match ledger.devices().find(is_named) {
            Some(gpu) if !gpus.contains(&gpu) => gpus.push(gpu),
            _ => break,
        }
    }
    gpus
}

/// Formats a UUID of 64 bits, as AMD's are: the device's number, and a part of the job's identity.
pub fn uuid(gpu: &Identity) -> String {
    format!("GPU-{:08x}{:08x}", gpu.number, u128::from_be_bytes(gpu.uuid) as u32)
}
