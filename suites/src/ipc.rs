//! What the IPC-cache cases of all GPUs share.

use rankle::prelude::*;
use rankle::workload::DeviceMessages;
use rankle::{DeviceKind, Evidence};

/// The values that switch a setting off.
pub const OFF: &str = "0|n|no|off|false";

/// A leak case of `messages`, whose control sends one message a round between buffers that it keeps.
pub fn watched(case: impl FnOnce(DeviceMessages) -> Case, messages: DeviceMessages, fault: Fault) -> Case {
    let control = Twin::running(messages.clone().keep_buffers(true).in_flight(1).bandwidth(false));
    with_fresh_addresses(case(messages).inject(fault)).watch([Resource::Device]).control(control)
}

/// A real driver may give a freed address out again, and an IPC cache then drops its old mapping
/// (https://github.com/openucx/ucx/issues/2738). That would hide a leak and let any cure pass. So where the
/// virtual device gives fresh addresses by itself, a fault makes a real one do the same.
fn with_fresh_addresses(case: Case) -> Case {
    let needs_fault = |device: &&Device| {
        device.model.addresses == AddressPolicy::Fresh && device.only != Some(Evidence::Virtual)
    };
    let call = match case.device.as_ref().filter(needs_fault).map(|device| device.kind) {
        Some(DeviceKind::Cuda) => Call::CuMemAlloc,
        Some(DeviceKind::Rocm) => Call::HipMalloc,
        _ => return case,
    };
    let moving = Fault::on_all_ranks().at(call).moving();
    if case.faults.contains(&moving) { case } else { case.inject(moving) }
}

/// The two ways in which `UCX_TLS` leaves `transport` out: by naming it after `^`, or by naming only others.
pub fn ucx_without(transport: &str) -> [When; 2] {
    [
        any_stack().with_env("UCX_TLS", &format!(r"\^{}", list_with(transport))),
        any_stack().with_env("UCX_TLS", "[^^].*").unless_env("UCX_TLS", &list_with(transport)),
    ]
}

/// The two ways in which it lets `transport` in.
pub fn ucx_with(transport: &str) -> [When; 2] {
    [
        ucx("..").with_env("UCX_TLS", &list_with(transport)).unless_env("UCX_TLS", r"\^.*"),
        ucx("..").with_env("UCX_TLS", r"\^.*").unless_env("UCX_TLS", &format!(r"\^{}", list_with(transport))),
    ]
}

/// `rocm` stands for `rocm_ipc` too.
fn list_with(transport: &str) -> String {
    let family = transport.split('_').next().unwrap_or_default();
    format!("(.*,)?({transport}|{family}|all)(,.*)?")
}
