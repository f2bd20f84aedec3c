//! The NPUs that a job sees in a `/dev` of its own, as in an image or in confinement.
//!
//! Outside the host's mount namespace, Huawei's driver opens every `/dev/davinciN` that it finds, whatever
//! `ASCEND_RT_VISIBLE_DEVICES` says (`uda_dev_access`). That keeps other namespaces off each card, and it fails at
//! the first card that another namespace holds. So such a job is shown only the cards that it uses.

use std::path::Path;

use rankle_toolchain::container::{DeviceNodes, Host};

use super::Job;
use crate::npus::VISIBLE_VARIABLE;
use crate::{Case, DeviceKind, Evidence, Namespace, Namespaces};

const PREFIX: &str = DeviceNodes::of(DeviceKind::Ascend).prefix;

/// Some of the host's NPUs.
#[derive(Debug, PartialEq, Eq)]
pub struct NpuNodes {
    /// Their device nodes, in the host's order.
    pub paths: Vec<String>,
    /// The value of [`VISIBLE_VARIABLE`] within the job, where logic ids count these nodes alone.
    pub visible: String,
}

impl NpuNodes {
    /// Chooses the NPUs of `job`, given the host's value of [`VISIBLE_VARIABLE`]. Returns `None` if the job sees all.
    pub fn of(job: &Job, visible: Option<&str>) -> Option<Self> {
        let has_own_dev = job.toolchain.container.is_some() || job.case.is_confined();
        (has_own_dev && is_on_real_npus(job)).then_some(())?;
        Self::choose(&Host::here().numbered(PREFIX), visible, count_used_by(job.case))
    }

    fn choose(all: &[String], visible: Option<&str>, used: Option<usize>) -> Option<Self> {
        let mut ids = match visible {
            // CANN ignores the list from its first bad entry on.
            Some(list) => Vec::from_iter(
                list.split(',').map_while(|id| id.trim().parse().ok().filter(|id| *id < all.len())),
            ),
            None => Vec::from_iter(0..used?.min(all.len())),
        };
        ids.truncate(used.unwrap_or(usize::MAX));
        let kept = Vec::from_iter((0..all.len()).filter(|id| ids.contains(id)));
        let renumbered = ids.iter().map(|id| kept.partition_point(|other| other < id).to_string());
        Some(Self {
            visible: Vec::from_iter(renumbered).join(","),
            paths: kept.iter().map(|id| all[*id].clone()).collect(),
        })
    }

    /// Whether `path` is the node of one of the other NPUs.
    pub fn leaves_out(&self, path: &Path) -> bool {
        let number = path.to_str().and_then(|path| path.strip_prefix(PREFIX));
        number.is_some_and(|it| it.parse::<u32>().is_ok())
            && !self.paths.iter().any(|it| path == Path::new(it))
    }
}

fn is_on_real_npus(job: &Job) -> bool {
    job.evidence == Evidence::Hardware
        && job.case.device.as_ref().is_some_and(|it| it.kind == DeviceKind::Ascend)
}

/// How many NPUs `case` uses, or `None` for a user's program, which may use any. Rank N of our workloads uses the
/// Nth.
fn count_used_by(case: &Case) -> Option<usize> {
    if case.workload.is_program() {
        return None;
    }
    let by_ranks = case.ranks.div_ceil(case.workload.needs().ranks_per_device);
    Some(by_ranks.max(case.device.as_ref()?.at_least) as usize)
}

/// Returns a warning for a `job` that has these `namespaces` and sees every NPU.
pub fn warning(job: &Job, namespaces: &Namespaces) -> Option<String> {
    let remedy = match job.toolchain.container.is_some() || job.case.is_confined() {
        true => format!("set {VISIBLE_VARIABLE} to those that it uses"),
        false if namespaces.contains(&Namespace::Mount) => {
            "only a fault on /dev/shm needs that namespace".into()
        }
        false => return None,
    };
    is_on_real_npus(job).then(|| {
        format!(
            "the job has a mount namespace, in which the driver claims every NPU and fails if one is in use: {remedy}"
        )
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::Device;
    use crate::workload::{HcclAllreduce, Program, Workload};

    fn nodes(numbers: &[u32]) -> Vec<String> {
        numbers.iter().map(|number| format!("/dev/davinci{number}")).collect()
    }

    #[rstest]
    #[case::the_first_ones(None, Some(2), Some((&[2, 3][..], "0,1")))]
    #[case::the_users_choice(Some("2,3"), Some(2), Some((&[6, 10][..], "0,1")))]
    #[case::no_more_than_are_used(Some("1,2,3"), Some(2), Some((&[3, 6][..], "0,1")))]
    #[case::in_the_users_order(Some("3, 1"), None, Some((&[3, 10][..], "1,0")))]
    #[case::up_to_a_bad_entry(Some("1,4,2"), None, Some((&[3][..], "0")))]
    #[case::none(Some(""), None, Some((&[][..], "")))]
    #[case::a_program_may_use_any(None, None, None)]
    fn a_job_sees_the_npus_that_it_uses(
        #[case] visible: Option<&str>,
        #[case] used: Option<usize>,
        #[case] expected: Option<(&[u32], &str)>,
    ) {
        let expected =
            expected.map(|(kept, visible)| NpuNodes { paths: nodes(kept), visible: visible.into() });
        assert_eq!(NpuNodes::choose(&nodes(&[2, 3, 6, 10]), visible, used), expected);
    }

    #[test]
    fn the_count_follows_the_workload() {
        let case = |workload: Workload, at_least| {
            Case::new("job", workload).ranks(4).device(Device::ascend().at_least(at_least))
        };
        let sum = HcclAllreduce::default;
        assert_eq!(count_used_by(&case(sum().into(), 2)), Some(4));
        assert_eq!(count_used_by(&case(sum().second_job(true).into(), 2)), Some(2));
        assert_eq!(count_used_by(&case(sum().into(), 16)), Some(16));
        assert_eq!(count_used_by(&case(Program::new("true").into(), 2)), None);
    }

    #[test]
    fn only_the_nodes_of_other_npus_are_left_out() {
        let chosen = NpuNodes { paths: nodes(&[1]), visible: "0".into() };
        let all = ["/dev/davinci1", "/dev/davinci10", "/dev/davinci_manager", "/dev/devmm_svm"];
        assert_eq!(all.map(|path| chosen.leaves_out(Path::new(path))), [false, true, false, false]);
    }
}
