//! What the catalogue cannot show of `nccl::`, `rccl::` and `libcost::` on a machine with no GPU.

mod bindings;
mod data;
mod expectations;
mod load_cost;
mod states;
#[path = "../support/mod.rs"]
mod support;

use rankle::{Case, Device, DeviceKind};
use support::double::{Run, Site};

/// A source in `doubles`, the library that it becomes, and what it is compiled with.
type Double<'a> = (&'a str, &'a str, &'a [&'a str]);

/// The case gets a virtual CUDA device or none.
fn run(mut case: Case, doubles: &[Double]) -> Run {
    let site = Site::new("double", "1");
    for (source, library, flags) in doubles {
        site.compile(&format!("nccl/doubles/{source}"), library, flags);
    }
    case.device = case.device.filter(|device| device.kind == DeviceKind::Cuda).map(|_| Device::cuda());
    site.run(case)
}
