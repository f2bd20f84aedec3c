//! Huawei's libraries, and the restrictions of Ascend SHMEM that concern a host, for `rankle doctor`.

use std::process::Command;

use rankle::npus::{Host, VISIBLE_VARIABLE, check_visible};
use rankle::workload::{ACL_LIBRARY, ACLSHMEM_LIBRARY, MEMFABRIC_LIBRARIES};
use rankle::{Bytes, Config, Toolchain};
use rankle_cann::dram::{HostMemory, LSMEM};
use rankle_cann::npu_smi::{Groups, Model};
use rankle_toolchain::Source;

use super::doctor::{Check, Status, check};

/// The libraries of `toolchain` whose version is not known, so that no known defect can be matched to it.
pub fn unknown_versions(toolchain: &Toolchain) -> impl Iterator<Item = Check> {
    let products =
        [("cann", ACL_LIBRARY), ("aclshmem", ACLSHMEM_LIBRARY), ("memfabric", MEMFABRIC_LIBRARIES[1])];
    products.into_iter().filter_map(|(package, library)| {
        let library = toolchain.find_library(library)?;
        let lack = match toolchain.package(package) {
            None => format!("no file near {library:?} names one"),
            Some(it)
                if package == "aclshmem"
                    && it.source == Source::Detected
                    && it.version.numbers().len() < 3 =>
            {
                format!("only the series, {}, is known, so it is taken for its first release", it.version)
            }
            Some(_) => return None,
        };
        let detail = format!("{lack}; set versions.{package} in a site toolchain");
        Some(check(format!("{package} version in {}", toolchain.name), Status::Note, detail))
    })
}

/// None on a host without `npu-smi`.
pub fn checks(config: &Config, local_mem_size: Bytes) -> Vec<Check> {
    const GROUPS: &str = "ascend groups";
    let host = match Host::ask() {
        None => return Vec::new(),
        Some(Err(reason)) => return vec![check(GROUPS, Status::Note, format!("not known: {reason}"))],
        Some(Ok(host)) => host,
    };
    let (status, detail) = match &host.groups {
        Some(groups) => self::groups(groups, config),
        None => (Status::Note, "not known: npu-smi gives no topology".into()),
    };
    let mut checks = vec![check(GROUPS, status, detail)];
    if host.model == Model::Ascend910C {
        let (status, detail) = windows(local_mem_size);
        checks.push(check("ascend host memory", status, detail));
    }
    checks
}

fn groups(groups: &Groups, config: &Config) -> (Status, String) {
    let list = |group: &Vec<u32>| Vec::from_iter(group.iter().map(u32::to_string)).join(",");
    let all = Vec::from_iter(groups.all().iter().map(list)).join(" and ");
    let visible = config.env.get(VISIBLE_VARIABLE).cloned().or_else(|| std::env::var(VISIBLE_VARIABLE).ok());
    match visible.map(|visible| check_visible(groups, &visible, usize::MAX)) {
        Some(Err(misplaced)) => (Status::Problem, format!("in {VISIBLE_VARIABLE}, {misplaced}")),
        None if groups.all().len() > 1 => {
            (Status::Note, format!("{all}; a job that uses MTE must stay in one"))
        }
        _ => (Status::Ok, all),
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
