//! Streams and events, whose handles are the driver's.

use rankle_device_model::ffi::Out;

use crate::device::in_context;
use crate::driver::{forward, forward_on_stream};
use crate::handles::{Event, IpcHandle, Stream};

forward! { in_context:
    cudaStreamCreate(stream: Out<Stream>) => cuStreamCreate(stream, 0u32);
    cudaStreamCreateWithFlags(stream: Out<Stream>, flags: u32) => cuStreamCreate(stream, flags);
    cudaStreamCreateWithPriority(stream: Out<Stream>, flags: u32, priority: i32)
        => cuStreamCreateWithPriority(stream, flags, priority);
    cudaDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>)
        => cuCtxGetStreamPriorityRange(least, greatest);
    cudaStreamDestroy(stream: Stream) => cuStreamDestroy_v2(stream);
    cudaStreamGetFlags | cudaStreamGetFlags_ptsz(stream: Stream, flags: Out<u32>)
        => cuStreamGetFlags(stream, flags);
    cudaStreamIsCapturing | cudaStreamIsCapturing_ptsz(stream: Stream, capturing: Out<i32>)
        => cuStreamIsCapturing(stream, capturing);

    cudaEventCreate(event: Out<Event>) => cuEventCreate(event, 0u32);
    cudaEventCreateWithFlags(event: Out<Event>, flags: u32) => cuEventCreate(event, flags);
    cudaEventDestroy(event: Event) => cuEventDestroy_v2(event);
    cudaEventQuery(event: Event) => cuEventQuery(event);
    cudaEventSynchronize(event: Event) => cuEventSynchronize(event);
    cudaEventElapsedTime | cudaEventElapsedTime_v2(milliseconds: Out<f32>, start: Event, end: Event)
        => cuEventElapsedTime(milliseconds, start, end);
    cudaIpcGetEventHandle(handle: Out<IpcHandle>, event: Event) => cuIpcGetEventHandle(handle, event);
    cudaIpcOpenEventHandle(event: Out<Event>, handle: IpcHandle) => cuIpcOpenEventHandle(event, handle);
}

forward_on_stream! {
    cudaStreamSynchronize | cudaStreamSynchronize_ptsz(stream: Stream)
        => cuStreamSynchronize | cuStreamSynchronize_ptsz(stream);
    cudaStreamQuery | cudaStreamQuery_ptsz(stream: Stream)
        => cuStreamQuery | cuStreamQuery_ptsz(stream);
    cudaStreamWaitEvent | cudaStreamWaitEvent_ptsz(stream: Stream, event: Event, flags: u32)
        => cuStreamWaitEvent | cuStreamWaitEvent_ptsz(stream, event, flags);
    cudaStreamAddCallback | cudaStreamAddCallback_ptsz(stream: Stream, callback: usize, data: usize, flags: u32)
        => cuStreamAddCallback | cuStreamAddCallback_ptsz(stream, callback, data, flags);
    cudaLaunchHostFunc | cudaLaunchHostFunc_ptsz(stream: Stream, function: usize, data: usize)
        => cuLaunchHostFunc | cuLaunchHostFunc_ptsz(stream, function, data);
    cudaEventRecord | cudaEventRecord_ptsz(event: Event, stream: Stream)
        => cuEventRecord | cuEventRecord_ptsz(event, stream);
    cudaEventRecordWithFlags | cudaEventRecordWithFlags_ptsz(event: Event, stream: Stream, flags: u32)
        => cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event, stream, flags);
}
