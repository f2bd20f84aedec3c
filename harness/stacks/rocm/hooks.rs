//! What the user is told about the layers of a virtual AMD GPU, and about the leaks of ROCm itself.

use super::{Setup, StackHooks};
use crate::check::Observations;
use crate::doctor::{Check, Status, check};
use crate::launch::Job;
use crate::launch::amd_driver::LEGACY;
use crate::{Call, Device, Layer, Record, Result, Toolchain};

pub struct Hooks;

impl StackHooks for Hooks {
    fn prepare(&self, job: &Job, setup: &mut Setup) -> Result<()> {
        let is_users_choice =
            job.overrides.contains_key(LEGACY) || job.case.workload.is_program() && job.has_chosen(LEGACY);
        if is_users_choice && job.layer() == Some(Layer::StandIn) {
            setup.warnings.push(format!(
                "{LEGACY} has no effect on the stand-in HIP; it takes the layer kernel_driver, as on a toolchain named hip-VERSION"
            ));
        }
        Ok(())
    }

    /// In the ledger, a leak of the runtime's looks like a handle that the program has not closed.
    fn check(&self, record: &Record, seen: &mut Observations) {
        let (Some(hip), Some(Layer::KernelDriver)) = (record.toolchain.package("hip"), record.layer()) else {
            return;
        };
        if !seen.leaks.iter().any(|leak| leak.device.is_some()) {
            return;
        }
        let has_exported = record.device.as_ref().is_some_and(|it| it.at_end.counters.ipc_exports > 0);
        let mode = record.env.get(LEGACY).map(String::as_str);
        let has_closed = record
            .ranks
            .iter()
            .any(|rank| rank.position.calls.contains_key(Call::HipIpcCloseMemHandle.name()));
        let version = &hip.version;
        match version.numbers() {
            [7, minor @ ..=2, ..] if has_exported && mode.map_or(*minor == 2, |mode| mode == "0") => {
                seen.measured.push(format!(
                    "HIP {version} itself keeps each buffer that is shared through dma-buf (ROCm/hip#3886), which {LEGACY}=1 avoids"
                ));
            }
            [5, 7, ..] | [6, ..=1, ..] if has_closed => seen.measured.push(format!(
                "HIP {version} itself keeps the buffer of each IPC handle that is closed, and HIP 6.3 does not"
            )),
            _ => {}
        }
    }

    fn examine_toolchain(&self, toolchain: &Toolchain) -> Option<Check> {
        // The names of rankle's own toolchains say as much.
        let is_news = !toolchain.origin.is_packaged()
            && Device::rocm().layer_on(toolchain) == Some(Layer::KernelDriver);
        let detail = format!(
            "on a virtual GPU it runs on the kernel driver, in the IPC mode that {LEGACY} or its release chooses"
        );
        is_news.then(|| check(format!("ROCm of {}", toolchain.name), Status::Ok, detail))
    }
}
