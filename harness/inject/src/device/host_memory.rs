//! Pinned and managed memory. No driver reports either, and untouched they are not resident, so rankle keeps
//! track of the calls that take and release them. So it does for HIP's small device buffers, of which the driver sees
//! only the blocks that they share.

use std::collections::BTreeMap;

use rankle_protocol::call::{Arg, Call};
use rankle_protocol::sample::{Resource, Sample};

use super::gpu::Gpu;
use crate::fork::ProcessLocal;
use crate::intercept::InterceptedCall;

/// How many buffers are checked against the driver at each sample.
const SPOT_CHECKS: usize = 64;

/// ROCr carves buffers below this size from blocks of it.
const BLOCK_BYTES: usize = 2 << 20;

/// The buffers by address, so that a runtime's call and the driver's call within it count once.
static BUFFERS: ProcessLocal<BTreeMap<usize, (Resource, u64)>> = ProcessLocal::new();

/// Takes note of a driver call that succeeded.
pub fn observe(intercepted: &InterceptedCall<'_>) {
    let [first, size] = [intercepted.words[0], intercepted.words[1]];
    let buffers = || BUFFERS.lock();
    let take = |address: usize, resource| _ = buffers().insert(address, (resource, size as u64));
    // SAFETY: an allocation that succeeded has stored an address through its first argument.
    let stored = || unsafe { (first as *const usize).as_ref().copied().unwrap_or_default() };
    match intercepted.call {
        Call::CuMemAllocManaged | Call::CudaMallocManaged | Call::HipMallocManaged => {
            take(stored(), Resource::Managed)
        }
        Call::HipMalloc | Call::HipExtMallocWithFlags if size < BLOCK_BYTES => {
            take(stored(), Resource::Device)
        }
        call if call.args().contains(&Arg::NewHostBuffer) => take(stored(), Resource::Pinned),
        Call::CuMemHostRegister | Call::CudaHostRegister | Call::HipHostRegister => {
            take(first, Resource::Pinned)
        }
        Call::CuMemFree
        | Call::CuMemFreeHost
        | Call::CuMemHostUnregister
        | Call::CudaFree
        | Call::CudaFreeHost
        | Call::CudaHostUnregister
        | Call::HipFree
        | Call::HipFreeAsync
        | Call::HipHostFree
        | Call::HipFreeHost
        | Call::HipHostUnregister
        | Call::AclrtFreeHost => _ = buffers().remove(&first),
        Call::HipDeviceReset => buffers().clear(),
        _ => {}
    }
}

/// Adds the amounts to `sample`.
pub fn sample(gpu: Option<&dyn Gpu>, sample: &mut Sample) {
    let mut buffers = BUFFERS.lock();
    // A context takes its buffers with it, through many calls. One that has gone shows in a spot check.
    let is_gone = |address: &usize| gpu.is_some_and(|gpu| gpu.has_released(*address));
    if buffers.keys().step_by(buffers.len() / SPOT_CHECKS + 1).any(is_gone) {
        buffers.retain(|address, _| !is_gone(address));
    }
    let total = |resource| {
        let sizes = buffers.values().filter(|(kind, _)| *kind == resource).map(|(_, bytes)| *bytes);
        sizes.fold(0, u64::saturating_add)
    };
    sample.held.extend([Resource::Pinned, Resource::Managed].map(|resource| (resource, total(resource))));
    sample.small_device_buffers = Some(total(Resource::Device)).filter(|bytes| *bytes > 0);
}
