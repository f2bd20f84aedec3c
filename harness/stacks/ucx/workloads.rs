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

workload! {
    /// Rank 0 listens on a port of the loopback address, rank 1 connects to it, and rank 0 sends it `int`s.
    pub struct UcpClientServer {
        /// The port.
        port: u16 = 13_337,
        /// How many `int`s a message has. UCP's own calls count them in bytes.
        count: u32 = 100,
        /// How many messages there are.
        rounds: u32 = 5,
    }
    needs: |_| Needs { libraries: &[UCP_LIBRARY], ..LOADER }
}

workload! {
    /// Each round, a worker connects to another of its process, sends one synchronous message, and closes its endpoint.
    pub struct UcpReconnect {
        /// How many messages there are.
        rounds: u32 = 200,
        /// Connects only once, as the control of a leak.
        keep_endpoint: bool = false,
    }
    needs: |_| Needs { libraries: &[UCP_LIBRARY], ..LOADER }
}
