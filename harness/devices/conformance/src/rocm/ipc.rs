//! The checks of shared memory that CUDA has too, and those of HIP alone.

use super::calls::{GPU, HIP, allocate, lazy_peer_access};
pub use crate::ipc::*;
use crate::{MIB, status};

pub fn a_handle_belongs_to_one_allocation() {
    let (first, second) = (allocate(4 * MIB), allocate(4 * MIB));
    assert_eq!((GPU.export)(first), (GPU.export)(first));
    assert_ne!((GPU.export)(first), (GPU.export)(second));
}

pub fn a_process_cannot_open_its_own_handle() {
    let handle = (GPU.export)(allocate(4 * MIB));
    assert_ne!(status!(HIP.hipIpcOpenMemHandle(&mut 0usize, handle, lazy_peer_access())), 0);
}
