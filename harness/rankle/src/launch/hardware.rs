//! How many real GPUs or NPUs a job can use, counted as the vendors' runtimes count them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rankle_text::output::printable;
use rankle_toolchain::container::{DeviceNodes, Host};
use rustix::fs::Access;
use rustix::io::Errno;

use crate::DeviceKind;

const AMD_TOPOLOGY: &str = "sys/class/kfd/kfd/topology/nodes";

/// How many devices of this kind the machine lets us have, before any variable hides some.
pub fn count(kind: DeviceKind) -> u32 {
    count_under("/".as_ref(), kind)
}

fn count_under(root: &Path, kind: DeviceKind) -> u32 {
    let DeviceNodes { control, prefix, .. } = DeviceNodes::of(kind);
    let path = |node: &str| root.join(node.trim_start_matches('/'));
    if !path(control).exists() {
        return 0;
    }
    let mut nodes = Host::under(root).numbered(prefix);
    // Other vendors have render nodes too, and an MI300 has eight, however it is partitioned.
    if let Some(minors) = (kind == DeviceKind::Rocm).then(|| amd_render_minors(root)).flatten() {
        nodes.retain(|node| minors.iter().any(|minor| *node == format!("{prefix}{minor}")));
    }
    // A scheduler's cgroup refuses the devices of other jobs with EPERM. A file's own mode gives EACCES.
    let is_ours = |node: &&String| {
        rustix::fs::access(path(node), Access::READ_OK | Access::WRITE_OK) != Err(Errno::PERM)
    };
    nodes.iter().filter(is_ours).count() as u32
}

/// The numbers of the render nodes of the GPUs that ROCm can compute on, if the driver lists them.
fn amd_render_minors(root: &Path) -> Option<Vec<u32>> {
    let nodes = fs::read_dir(root.join(AMD_TOPOLOGY)).ok()?.flatten().filter_map(|node| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let property =
            |name| properties.lines().find_map(|line| line.strip_prefix(name)?.parse::<u32>().ok());
        // A CPU's node has no SIMD units.
        property("drm_render_minor ").filter(|_| property("simd_count ").is_some_and(|count| count > 0))
    });
    Some(nodes.collect())
}

/// The devices that a process sees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Visible {
    pub count: u32,
    /// The settings that hide the others, as in `CUDA_VISIBLE_DEVICES=0`.
    pub hidden_by: Vec<String>,
}

/// Counts how many of `present` devices a process sees. `variable` gives the values of its environment variables.
pub fn visible(kind: DeviceKind, present: u32, variable: impl Fn(&str) -> Option<String>) -> Visible {
    let set = |name: &'static str| variable(name).map(|list| (name, list));
    let filters = match kind {
        // HIP chooses among those that ROCr has left, and takes an empty list for none at all.
        DeviceKind::Rocm => {
            let mut of_hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().filter_map(set);
            [set("ROCR_VISIBLE_DEVICES"), of_hip.find(|(_, list)| !list.is_empty())]
        }
        DeviceKind::Ascend => [set(crate::npus::VISIBLE_VARIABLE), None],
        _ => [set("CUDA_VISIBLE_DEVICES"), None],
    };
    let mut visible = Visible { count: present, hidden_by: Vec::new() };
    for (name, list) in filters.into_iter().flatten() {
        let left = listed(&list, visible.count, name == "HIP_VISIBLE_DEVICES");
        if left < visible.count {
            visible.hidden_by.push(format!("{name}={}", printable(&list)));
            visible.count = left;
        }
    }
    visible
}

/// How many of `present` devices `list` names. It ends at the first entry that names none.
fn listed(list: &str, present: u32, allows_repeats: bool) -> u32 {
    let mut named = BTreeSet::new();
    for entry in list.split(',').map(|entry| entry.trim().to_ascii_uppercase()) {
        // CUDA gives a process one partition of a GPU, however many are listed.
        if entry.starts_with("MIG-") {
            return present.min(1);
        }
        // Accept any UUID, since only the driver could check it.
        let is_device =
            entry.starts_with("GPU-") || entry.parse::<u32>().is_ok_and(|number| number < present);
        if !is_device || !named.insert(entry) && !allows_repeats {
            break;
        }
    }
    present.min(named.len() as u32)
}

#[cfg(test)]
mod tests {
    use DeviceKind::{Ascend, Cuda, Rocm};
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Cuda, "", 4)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=2", 1)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=", 0)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=NoDevFiles", 0)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=0,2,-1,1", 2)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=1,4,0", 1)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=GPU-8932f937,GPU-0f1e", 2)]
    #[case(Cuda, "CUDA_VISIBLE_DEVICES=MIG-8932f937,MIG-0f1e", 1)]
    #[case(Cuda, "ROCR_VISIBLE_DEVICES=0 HIP_VISIBLE_DEVICES=0", 4)]
    #[case(Rocm, "ROCR_VISIBLE_DEVICES=", 0)]
    #[case(Rocm, "ROCR_VISIBLE_DEVICES=3,3,0", 1)]
    #[case(Rocm, "HIP_VISIBLE_DEVICES=3,3,0", 2)]
    #[case(Rocm, "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1,2", 1)]
    #[case(Rocm, "HIP_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES=1", 1)]
    #[case(Rocm, "HIP_VISIBLE_DEVICES=0,1 CUDA_VISIBLE_DEVICES=1", 2)]
    #[case(Rocm, "CUDA_VISIBLE_DEVICES=", 4)]
    #[case(Ascend, "ASCEND_RT_VISIBLE_DEVICES=1,3 CUDA_VISIBLE_DEVICES=0", 2)]
    fn variables_hide_some_of_four(#[case] kind: DeviceKind, #[case] settings: &str, #[case] count: u32) {
        let variable = |name: &str| {
            settings.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).map(String::from)
        };
        let visible = visible(kind, 4, variable);
        assert_eq!((visible.count, visible.hidden_by.is_empty()), (count, count == 4));
    }

    #[rstest]
    #[case::one_mi300_beside_another_vendors_gpu(&[129], 1)]
    #[case::partitioned(&[129, 130], 2)]
    #[case::one_that_a_container_was_not_given(&[129, 137], 1)]
    fn amd_gpus_are_those_of_the_topology(#[case] minors: &[u32], #[case] count: u32) {
        let root = tempfile::tempdir().unwrap();
        let write = |name: String, text: String| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        };
        write("dev/kfd".into(), String::new());
        (128..137).for_each(|minor| write(format!("dev/dri/renderD{minor}"), String::new()));
        write(format!("{AMD_TOPOLOGY}/0/properties"), "simd_count 0\ndrm_render_minor 0\n".into());
        for minor in minors {
            write(
                format!("{AMD_TOPOLOGY}/{minor}/properties"),
                format!("simd_count 1216\ndrm_render_minor {minor}\n"),
            );
        }
        assert_eq!(count_under(root.path(), Rocm), count);
    }
}
