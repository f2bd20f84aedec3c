//! Stream-ordered allocation and memory pools. Their handles and structures are the driver's.

use rankle_device_model::ffi::Out;

use crate::device::in_context;
use crate::driver::{forward, forward_on_stream};
use crate::handles::{Pool, Stream};

forward_on_stream! {
    cudaMallocAsync | cudaMallocAsync_ptsz(address: Out<usize>, bytes: usize, stream: Stream)
        => cuMemAllocAsync | cuMemAllocAsync_ptsz(address, bytes, stream);
    cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz
        (address: Out<usize>, bytes: usize, pool: Pool, stream: Stream)
        => cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(address, bytes, pool, stream);
    cudaFreeAsync | cudaFreeAsync_ptsz(address: usize, stream: Stream)
        => cuMemFreeAsync | cuMemFreeAsync_ptsz(address, stream);
}

forward! { in_context:
    cudaMemPoolCreate(pool: Out<Pool>, properties: usize) => cuMemPoolCreate(pool, properties);
    cudaMemPoolDestroy(pool: Pool) => cuMemPoolDestroy(pool);
    cudaDeviceGetDefaultMemPool(pool: Out<Pool>, device: i32) => cuDeviceGetDefaultMemPool(pool, device);
    cudaDeviceGetMemPool(pool: Out<Pool>, device: i32) => cuDeviceGetMemPool(pool, device);
    cudaDeviceSetMemPool(device: i32, pool: Pool) => cuDeviceSetMemPool(device, pool);
    cudaMemPoolTrimTo(pool: Pool, kept_bytes: usize) => cuMemPoolTrimTo(pool, kept_bytes);
    cudaMemPoolGetAttribute(pool: Pool, attribute: i32, value: usize) => cuMemPoolGetAttribute(pool, attribute, value);
    cudaMemPoolSetAttribute(pool: Pool, attribute: i32, value: usize) => cuMemPoolSetAttribute(pool, attribute, value);
    cudaMemPoolGetAccess(flags: Out<u32>, pool: Pool, location: usize) => cuMemPoolGetAccess(flags, pool, location);
    cudaMemPoolSetAccess(pool: Pool, grants: usize, count: usize) => cuMemPoolSetAccess(pool, grants, count);
}
