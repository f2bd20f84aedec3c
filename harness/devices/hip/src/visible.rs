//! Which devices a process sees.

use crate::hsa::Node;

/// Applies `HIP_VISIBLE_DEVICES` to the GPUs that HSA shows. The list ends at the first entry that names no GPU.
pub fn devices(gpus: Vec<Node>) -> Vec<Node> {
    let variables = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    let Some(list) = variables.into_iter().filter_map(std::env::var_os).find(|list| !list.is_empty()) else {
        return gpus;
    };
    let named = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => gpus.get(index),
        Err(_) => gpus.iter().find(|gpu| gpu.uuid == entry),
    };
    let mut devices = Vec::<Node>::new();
    for gpu in list.to_string_lossy().split(',').map(str::trim).map_while(named) {
        if devices.iter().all(|device| device.agent != gpu.agent) {
            devices.push(gpu.clone());
        }
    }
    devices
}
