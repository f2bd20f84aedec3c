//! What `rankle doctor` says about Ascend SHMEM: its version, and whether a 910C's host memory has room for its heaps.

use std::process::Command;

use rankle_formats::dram::{HostMemory, LSMEM};
use rankle_formats::npu_smi::Model;
use rankle_toolchain::Source;

use super::StackHooks;
use crate::doctor::{Check, Options, Status, check, unknown_version, version_note};
use crate::npus::Host;
use crate::workload::ACLSHMEM_LIBRARY;
use crate::{Bytes, Toolchain};

const PACKAGE: &str = "aclshmem";

pub struct Hooks;

impl StackHooks for Hooks {
    fn examine_machine(&self, options: &Options) -> Vec<Check> {
        if !matches!(Host::ask(), Some(Ok(host)) if host.model == Model::Ascend910C) {
            return Vec::new();
        }
        let (status, detail) = windows(options.heap);
        vec![check("ascend host memory", status, detail)]
    }

    fn examine_toolchain(&self, toolchain: &Toolchain) -> Option<Check> {
        let Some(package) = toolchain.package(PACKAGE) else {
            return unknown_version(toolchain, PACKAGE, ACLSHMEM_LIBRARY);
        };
        let (version, is_detected) = (&package.version, package.source == Source::Detected);
        let unknown = format!("only the series, {version}, is known, so it is taken for its first release");
        (is_detected && version.numbers().len() < 3).then(|| version_note(toolchain, PACKAGE, &unknown))
    }
}

fn windows(local_mem_size: Bytes) -> (Status, String) {
    let listing =
        Command::new(LSMEM[0]).args(&LSMEM[1..]).output().map_err(|error| format!("lsmem: {error}"));
    let memory = listing.and_then(|output| {
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        text.parse::<HostMemory>().map_err(|error| error.to_string())
    });
    match memory.map(|memory| (memory.reachable().rounded(), memory.heaps_of(local_mem_size))) {
        Err(reason) => (Status::Note, format!("not known: {reason}")),
        Ok((_, Err(shortfall))) => (Status::Problem, format!("{shortfall}; D2H and D2rH will not work")),
        Ok((reachable, Ok(heaps))) => (
            if heaps > 0 { Status::Ok } else { Status::Problem },
            format!(
                "{reachable} in the HCCS windows: room for {heaps} heaps of {}",
                local_mem_size.rounded()
            ),
        ),
    }
}
