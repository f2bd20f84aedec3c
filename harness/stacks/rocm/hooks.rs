//! What the user is told about the layers of a virtual AMD GPU.

use super::{Setup, StackHooks};
use crate::doctor::{Check, Status, check};
use crate::launch::Job;
use crate::launch::amd_driver::LEGACY;
use crate::{Device, Layer, Result, Toolchain};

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
