//! The option `--layer` of `exec`, `run` and `replay`.

use rankle::{Case, DeviceKind, Layer};

#[derive(clap::Args)]
pub struct LayerOption {
    /// What is virtual of an AMD GPU: kernel_driver, under AMD's own HIP and ROCr, or a stand_in for those too
    /// [default: kernel_driver if the toolchain has them]
    #[arg(long, value_name = "LAYER")]
    pub layer: Option<Layer>,
}

impl LayerOption {
    /// A case that names its layer keeps that, since its expectations hold only there.
    pub fn apply(&self, mut case: Case) -> Case {
        if let Some(device) = case.device.as_mut().filter(|device| device.kind == DeviceKind::Rocm) {
            device.layer = device.layer.or(self.layer);
        }
        case
    }

    pub fn word(&self) -> Option<String> {
        self.layer.map(|layer| format!("--layer={layer}"))
    }
}
