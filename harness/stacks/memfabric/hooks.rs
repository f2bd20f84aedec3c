//! What `rankle doctor` says about MemFabric.

use super::StackHooks;
use crate::Toolchain;
use crate::doctor::{Check, unknown_version};
use crate::workload::MEMFABRIC_LIBRARIES;

pub struct Hooks;

impl StackHooks for Hooks {
    fn examine_toolchain(&self, toolchain: &Toolchain) -> Option<Check> {
        unknown_version(toolchain, "memfabric", MEMFABRIC_LIBRARIES[1])
    }
}
