//! The runtime must agree with the driver.

use super::{CUDA, OUT_OF_MEMORY, read};
use crate::api::Api;
use crate::{get, ok, pattern, status};

static RUNTIME: Api = Api::new("libcudart.so.12");

/// Not for hardware, where a driver may come without the runtime.
pub fn the_runtime_shares_the_drivers_memory() {
    const HOST_TO_DEVICE: i32 = 1;

    ok!(RUNTIME.cudaSetDevice(1i32));
    assert_eq!(get!(i32: CUDA.cuCtxGetDevice()), 1);
    let data = pattern(4096);
    let buffer = get!(usize: RUNTIME.cudaMalloc(data.len()));
    ok!(RUNTIME.cudaMemcpy(buffer, data.as_ptr(), data.len(), HOST_TO_DEVICE));
    assert_eq!(read(buffer, data.len()), data);

    assert_eq!(status!(RUNTIME.cudaMalloc(&mut 0usize, 1usize << 40)), OUT_OF_MEMORY);
    assert_eq!([(); 2].map(|()| status!(RUNTIME.cudaGetLastError())), [OUT_OF_MEMORY, 0]);
}
