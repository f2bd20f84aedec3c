//! The calls that the checks of ROCm share.

use std::sync::LazyLock;

use crate::api::Api;
use crate::cuda::is_ready;
use crate::streams::{BYTES, Streams};
use crate::{get, ipc, measure, ok, status};

pub static HSA: Api = Api::new("libhsa-runtime64.so.1");

/// The newest HIP that is installed.
pub static HIP: LazyLock<Api> = LazyLock::new(|| {
    let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
    let mut releases = names.into_iter().map(Api::new);
    releases.find(Api::is_installed).expect("no HIP is on the library path")
});

pub const INVALID_VALUE: i32 = 1;

/// Large enough to stand out from whatever else a real runtime allocates meanwhile.
pub const LARGE: usize = measure::SHARED;

pub fn allocate(bytes: usize) -> usize {
    get!(usize: HIP.hipMalloc(bytes))
}

pub fn write(address: usize, data: &[u8]) {
    ok!(HIP.hipMemcpyHtoD(address, data.as_ptr(), data.len()));
    ok!(HIP.hipDeviceSynchronize());
}

pub fn read(address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0u8; bytes];
    ok!(HIP.hipMemcpyDtoH(data.as_mut_ptr(), address, bytes));
    data
}

pub fn free_bytes() -> usize {
    get!(usize: HIP.hipMemGetInfo(&mut 0usize))
}

/// `hipIpcMemLazyEnablePeerAccess`, the only flag with which a handle can be opened. It changed with HIP 6.
pub fn lazy_peer_access() -> u32 {
    if super::releases::major(&HIP) >= 6 { ipc::LAZY_ENABLE_PEER_ACCESS } else { 0 }
}

pub const GPU: ipc::Gpu = ipc::Gpu {
    importer: "rocm::ipc::importer",
    // HIP starts at its first call.
    start: || (),
    allocate,
    free: |buffer| ok!(HIP.hipFree(buffer)),
    write,
    read,
    free_bytes,
    export: |buffer| get!(ipc::Handle: HIP.hipIpcGetMemHandle(buffer)),
    open: |handle| get!(usize: HIP.hipIpcOpenMemHandle(handle, lazy_peer_access())),
    close: |buffer| ok!(HIP.hipIpcCloseMemHandle(buffer)),
};

pub const STREAMS: Streams = Streams {
    start: GPU.start,
    allocate,
    allocate_pinned: |bytes| get!(usize: HIP.hipHostMalloc(bytes, 0u32)),
    read,
    create: || get!(usize: HIP.hipStreamCreateWithFlags(1u32)),
    fill: |buffer, value, stream| ok!(HIP.hipMemsetD8Async(buffer, value, BYTES, stream)),
    copy_to_host: |to, from, stream| ok!(HIP.hipMemcpyDtoHAsync(to, from, BYTES, stream)),
    launch_on_host: |stream, function, data| ok!(HIP.hipLaunchHostFunc(stream, function, data)),
    is_done: |stream| is_ready(status!(HIP.hipStreamQuery(stream))),
    synchronize: |stream| ok!(HIP.hipStreamSynchronize(stream)),
    record: |stream| {
        let event = get!(usize: HIP.hipEventCreate());
        ok!(HIP.hipEventRecord(event, stream));
        event
    },
    has_happened: |event| is_ready(status!(HIP.hipEventQuery(event))),
    wait_for_event: |stream, event| ok!(HIP.hipStreamWaitEvent(stream, event, 0u32)),
};
