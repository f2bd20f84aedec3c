//! A host's NPUs, and which of them a job gets.

use std::process::{Command, Stdio};
use std::sync::OnceLock;

use rankle_formats::npu_smi::{Groups, Info, Misplaced, Model};

use crate::{Case, DeviceKind, Evidence};

/// The variable that lists the NPUs that a process may use, by their logic ids.
pub const VISIBLE_VARIABLE: &str = "ASCEND_RT_VISIBLE_DEVICES";

/// What `npu-smi` says about this host.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Host {
    /// The model of the first NPU.
    pub model: Model,
    /// The HCCS groups, if the topology or the model reveals them.
    pub groups: Option<Groups>,
}

impl Host {
    /// Asks `npu-smi`, once. `None` if there is no such program.
    pub fn ask() -> Option<Result<&'static Self, &'static str>> {
        static HOST: OnceLock<Option<Result<Host, String>>> = OnceLock::new();
        let npu_smi = |arguments: &[&str]| {
            let output = Command::new("npu-smi").args(arguments).stdin(Stdio::null()).output().ok()?;
            Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
        };
        let ask = || Some(Self::from_tables(&npu_smi(&["info"])?, &npu_smi(&["info", "-t", "topo"])?));
        HOST.get_or_init(ask).as_ref().map(|host| host.as_ref().map_err(String::as_str))
    }

    fn from_tables(info: &str, topology: &str) -> Result<Self, String> {
        let info = info.parse::<Info>().map_err(|error| error.to_string())?;
        let model = Model::of(&info.chips.first().ok_or("npu-smi lists no NPU")?.name);
        Ok(Self { model, groups: Groups::from_topology(topology).ok().or_else(|| Groups::from_info(&info)) })
    }
}

/// Whether the first `ranks` devices of `visible`, a value of [`VISIBLE_VARIABLE`], are in one group.
///
/// ```
/// # use rankle_formats::npu_smi::{Groups, Misplaced};
/// use rankle::npus::check_visible;
///
/// let groups = Groups::of_910b(0..16);
/// assert_eq!(check_visible(&groups, "6,7,8", 2), Ok(()));
/// assert_eq!(check_visible(&groups, "7,8", 2), Err(Misplaced::Apart(7, 8)));
/// ```
pub fn check_visible(groups: &Groups, visible: &str, ranks: usize) -> Result<(), Misplaced> {
    let numbers = host_numbers(groups);
    // CANN ignores the list from its first bad entry on.
    let listed = visible.split(',').map_while(|id| numbers.get(id.trim().parse::<usize>().ok()?).copied());
    groups.check(&Vec::from_iter(listed.take(ranks)))
}

/// The host's NPU numbers, indexed by logic id. In a container the ids count from 0, while `npu-smi` shows host
/// numbers.
fn host_numbers(groups: &Groups) -> Vec<u32> {
    let mut numbers = groups.all().concat();
    numbers.sort_unstable();
    numbers
}

/// Returns the value of [`VISIBLE_VARIABLE`] that keeps a job of `case` within one group, if one is needed. `visible`
/// is the user's own value.
pub(crate) fn place(
    case: &Case,
    evidence: Evidence,
    visible: Option<&str>,
) -> Result<Option<String>, Misplaced> {
    let Some(device) = case.device.as_ref().filter(|device| device.kind == DeviceKind::Ascend) else {
        return Ok(None);
    };
    let groups = match evidence {
        Evidence::Hardware => Host::ask().and_then(|host| host.ok()?.groups.clone()),
        _ => Some(Groups::of_910b(0..device.model.devices)),
    };
    let placed = groups.map_or(Ok(None), |groups| choose(&groups, visible, case.ranks as usize));
    if case.workload.needs().crosses_npu_groups { Ok(placed.unwrap_or_default()) } else { placed }
}

fn choose(groups: &Groups, visible: Option<&str>, ranks: usize) -> Result<Option<String>, Misplaced> {
    if let Some(visible) = visible {
        return check_visible(groups, visible, ranks).map(|()| None);
    }
    let (numbers, chosen) = (host_numbers(groups), groups.place(ranks)?);
    let ids = chosen.iter().filter_map(|number| numbers.binary_search(number).ok()).map(|id| id.to_string());
    Ok((!numbers.starts_with(chosen)).then(|| Vec::from_iter(ids).join(",")))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::the_first_devices_do(0..16, None, 8, Ok(None))]
    #[case::no_group_is_large_enough(0..16, None, 9, Err(Misplaced::TooMany { wanted: 9, largest: 8 }))]
    #[case::a_container_across_the_groups(7..11, None, 2, Ok(Some("1,2")))]
    #[case::the_users_choice_stands(0..16, Some("8,15,0"), 2, Ok(None))]
    #[case::the_users_choice_crosses(0..16, Some("7,8"), 2, Err(Misplaced::Apart(7, 8)))]
    #[case::the_users_choice_crosses_in_a_container(7..11, Some("0,1"), 2, Err(Misplaced::Apart(7, 8)))]
    fn a_job_stays_in_one_group(
        #[case] devices: std::ops::Range<u32>,
        #[case] visible: Option<&str>,
        #[case] ranks: usize,
        #[case] expected: Result<Option<&str>, Misplaced>,
    ) {
        assert_eq!(
            choose(&Groups::of_910b(devices), visible, ranks),
            expected.map(|it| it.map(String::from))
        );
    }
}
