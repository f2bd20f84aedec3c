//! What a job's layer of ROCm means for its verdict.

use std::path::{Path, PathBuf};

use rankle_device_model::LIBRARIES;
use rankle_toolchain::is_version_of;

use super::Observations;
use super::growth::Growth;
use crate::{AddressPolicy, DeviceKind, Layer, Record};

/// Checks that the ranks ran on the HIP and ROCr that their layer is meant to have. The loader silently takes another
/// copy when a folder is missing, or when a program's run path leads to its own.
pub fn check(record: &Record, seen: &mut Observations) {
    let Some(layer) = record.layer() else { return };
    let asks_for_reuse = record.case.device.iter().any(|it| it.model.addresses == AddressPolicy::Reuse);
    if asks_for_reuse && layer == Layer::KernelDriver {
        seen.warnings.push(
            "--reuse-addresses has no effect on the kernel driver, where ROCr chooses the addresses; \
             use --layer stand_in"
                .into(),
        );
    }
    let toolchain = &record.toolchain;
    let is_runtime =
        |path: &&PathBuf| DeviceKind::Rocm.runtime_libraries().iter().any(|name| is_version_of(path, name));
    let is_foreign = |path: &&PathBuf| match layer {
        Layer::StandIn => !is_stand_in(path),
        Layer::KernelDriver => !toolchain.roots.iter().any(|root| path.starts_with(root)),
    };
    let runtimes = Vec::from_iter(record.loaded_libraries().into_iter().filter(is_runtime));
    if runtimes.is_empty() && layer == Layer::KernelDriver {
        seen.warnings.push(format!("no rank was seen to start the HIP or ROCr of {}", toolchain.name));
    }
    let Some(path) = runtimes.into_iter().find(is_foreign) else { return };
    let instead = match layer {
        Layer::StandIn => "the stand-in",
        Layer::KernelDriver => &toolchain.name,
    };
    // It comes first, since whatever else went wrong may have followed from it.
    seen.inconclusive.insert(
        0,
        format!(
            "the program ran on {}, not on {instead}; to test that ROCm, name its folder with --toolchain",
            path.display()
        ),
    );
}

/// Whether the real HIP explains this `growth` of the heap in so many `rounds`. It keeps a ring of up to 64 signals for
/// each queue, which hold on to the commands that last used them.
pub fn may_be_warm_up(record: &Record, rounds: u64, growth: Growth) -> bool {
    const SIGNALS: u64 = 64;
    const MOST_BYTES_A_ROUND: u64 = 2 << 10;
    record.layer() == Some(Layer::KernelDriver) && rounds <= SIGNALS && growth.per_round <= MOST_BYTES_A_ROUND
}

fn is_stand_in(path: &Path) -> bool {
    LIBRARIES.iter().any(|library| path.ends_with(Path::new(library.folder).join(library.installed)))
}
