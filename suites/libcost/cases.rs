//! The memory that a GPU library takes by being loaded, before any of it is used.

use rankle::prelude::*;
use rankle::workload::LoadCost;

use crate::NCCL;

fn case(name: &str, about: &str, loading: &str, workload: LoadCost) -> Case {
    Case::new(format!("libcost::{name}"), workload)
        .variant(loading)
        .about(&format!("{about}, with {loading} module loading."))
        .ranks(LoadCost::RANKS)
        .toolchains([NCCL])
        .only_on(package("nccl", ".."))
        .only_on(any_stack().with_env(LoadCost::LIBRARY_VARIABLE, ".*"))
        .env("CUDA_MODULE_LOADING", loading.to_uppercase())
        .no_control("rank 0, which loads nothing, is the baseline")
}

pub fn cases() -> Vec<Case> {
    let host = |loading| {
        case(
            "host_memory",
            "What loading a library costs a process without a GPU",
            loading,
            LoadCost::default(),
        )
    };
    let device = |loading| {
        // The driver unpacks the device code on the host.
        let workload = LoadCost::default().host_budget(1.gib());
        case("device_memory", "What loading a library costs on the GPU and on the host", loading, workload)
            .device(Device::cuda().hardware_only())
            // Makes `ncclMemAlloc` a plain `cudaMalloc`.
            .env("NCCL_CUMEM_ENABLE", 0)
    };
    vec![host("lazy"), host("eager"), device("lazy"), device("eager")]
}
