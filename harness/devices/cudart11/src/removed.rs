//! The calls that CUDA 12 no longer has. Most concern references to textures, which are not modelled.

use rankle_device_model::ffi::{export, note_unsupported, unsupported};

// A library registers its textures when it is loaded, and may never use one.
export!(ignore as __cudaRegisterSurface __cudaRegisterTexture);

unsupported! { refuse => i32:
    cudaBindSurfaceToArray cudaBindTexture cudaBindTexture2D cudaBindTextureToArray
    cudaBindTextureToMipmappedArray cudaCreateTextureObject_v2 cudaGetSurfaceReference
    cudaGetTextureAlignmentOffset cudaGetTextureObjectTextureDesc_v2 cudaGetTextureReference
    cudaProfilerInitialize cudaUnbindTexture
}

extern "C" fn ignore() {}

fn refuse(call: &str) -> i32 {
    const NOT_SUPPORTED: i32 = 801;

    note_unsupported(call);
    NOT_SUPPORTED
}
