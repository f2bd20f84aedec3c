//! CANN's logs, and the groups of a host's NPUs.

mod log_files;
pub mod plog;

use std::collections::BTreeMap;
use std::path::Path;

use rankle_formats::npu_smi::Groups;
use rankle_protocol::layout::JobDir;

use super::{Setup, StackHooks};
use crate::doctor::{Check, Options, Status, check, unknown_version};
use crate::launch::Job;
use crate::launch::environment::Variables;
use crate::npus::{Host, VISIBLE_VARIABLE, check_visible};
use crate::workload::ACL_LIBRARY;
use crate::{Case, Config, Rank, Record, Result, Toolchain};

pub struct Hooks;

impl StackHooks for Hooks {
    fn variables(&self, case: &Case) -> Variables {
        log_files::variables(case)
    }

    fn prepare(&self, _: &Job, setup: &mut Setup) -> Result<()> {
        let detour = log_files::avoid_long_path(&setup.env, setup.folder, setup.scratch, setup.is_remote)?;
        setup.unrecorded_env.extend(detour);
        Ok(())
    }

    fn collect(&self, folder: &JobDir, rank: Rank, scratch: &Path) -> Result<()> {
        log_files::collect(folder, rank, scratch)
    }

    fn notes(&self, record: &Record, control: Option<&Record>) -> BTreeMap<String, serde_json::Value> {
        plog::notes(record, control)
    }

    fn examine_machine(&self, options: &Options) -> Vec<Check> {
        let (status, detail) = match Host::ask() {
            None => return Vec::new(),
            Some(Err(reason)) => (Status::Note, format!("not known: {reason}")),
            Some(Ok(Host { groups: None, .. })) => {
                (Status::Note, "not known: npu-smi gives no topology".into())
            }
            Some(Ok(Host { groups: Some(found), .. })) => groups(found, options.config),
        };
        vec![check("ascend groups", status, detail)]
    }

    fn examine_toolchain(&self, toolchain: &Toolchain) -> Option<Check> {
        unknown_version(toolchain, "cann", ACL_LIBRARY)
    }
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
