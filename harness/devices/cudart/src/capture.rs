//! Asking whether a stream is being captured into a graph.

use rankle_device_model::ffi::Out;

use crate::device::{in_context, started};
use crate::driver::forward;
use crate::handles::Stream;

forward! { started:
    cudaThreadExchangeStreamCaptureMode(mode: Out<i32>) => cuThreadExchangeStreamCaptureMode(mode);
}

forward! { in_context:
    cudaStreamGetCaptureInfo | cudaStreamGetCaptureInfo_ptsz(stream: Stream, status: Out<i32>, id: usize)
        => cuStreamGetCaptureInfo(stream, status, id);
    cudaStreamGetCaptureInfo_v2 | cudaStreamGetCaptureInfo_v2_ptsz
        (stream: Stream, status: Out<i32>, id: usize, graph: usize, nodes: usize, count: usize)
        => cuStreamGetCaptureInfo_v2(stream, status, id, graph, nodes, count);
    cudaStreamGetCaptureInfo_v3 | cudaStreamGetCaptureInfo_v3_ptsz
        (stream: Stream, status: Out<i32>, id: usize, graph: usize, nodes: usize, edges: usize, count: usize)
        => cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, edges, count);
}
