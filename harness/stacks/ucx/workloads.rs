//! Workloads on UCX's own interface, UCP.

use super::{LOADER, Needs, workload};
use crate::units::Bytes;

/// The library that they load.
pub const UCP_LIBRARY: &str = "libucp.so";

workload! {
    /// Two workers of one process send from device memory to managed memory. Each round has a
    /// UCP context of its own, and all contexts live until the end.
    pub struct UcpLoopback {
        /// The size of a message.
        size: Bytes = Bytes(512 << 10),
        /// How many messages go through each context.
        messages: u32 = 4,
        /// How many contexts there are.
        rounds: u32 = 6,
    }
    needs: |_| Needs { libraries: &[UCP_LIBRARY], ..LOADER }
}
