//! What the workloads on Huawei's NPUs share. Rank N uses the Nth visible NPU.

use super::{LOADER, Needs};
use crate::device::DeviceKind;

/// CANN's runtime.
pub const ACL_LIBRARY: &str = "libascendcl.so";
/// Lists the NPU of each rank, such as `0,8`, so that a fault can place them.
pub const NPUS_VARIABLE: &str = "RANKLE_NPUS";

pub(super) const ON_CANN: Needs = Needs { runtime: Some(DeviceKind::Ascend), min_ranks: 2, ..LOADER };
