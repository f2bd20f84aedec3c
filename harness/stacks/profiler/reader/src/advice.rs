//! Warnings about settings that the library accepts.

use super::values::*;
use super::{Config, Problem, domains};

/// The shortest `timelimit` that the manual advises, in seconds.
const ADVISED_TIME_LIMIT: u32 = 120;

impl Config {
    /// Settings that are allowed but do nothing, or likely not what was meant.
    pub fn warnings(&self) -> Vec<Problem> {
        use TaskTime::{Acl, Mspti, Torch};

        let listed = |names: &Option<Names>| names.as_ref().is_some_and(|names| !names.is_empty());
        let flags = self.acl_data_type_config.as_deref().unwrap_or_default();
        let level = self.acl_prof_task_time_level.unwrap_or_default();
        let has_metric = self.aclprof_aicore_metrics.is_some_and(|metric| metric != Metric::None);
        let needs_task_time: [(_, _, _, &[_]); 8] = [
            ("acl_prof_task_time_level", "L1 ", level.detail == Some(Detail::L1), &[Acl, Torch]),
            ("acl_prof_task_time_level", "a duration ", level.seconds.is_some(), &[Acl]),
            ("aclDataTypeConfig", "", !flags.is_empty(), &[Acl]),
            ("api_filter", "", listed(&self.api_filter), &[Mspti]),
            ("kernel_filter", "", listed(&self.kernel_filter), &[Mspti]),
            ("torch_prof_stack", "", self.torch_prof_stack == Some(true), &[Torch]),
            ("torch_prof_modules", "", self.torch_prof_modules == Some(true), &[Torch]),
            ("torch_prof_step_num", "", self.torch_prof_step_num.is_some(), &[Torch]),
        ];
        let mut warnings = Vec::new();
        for (key, part, is_set, needed) in needs_task_time {
            if is_set && !needed.contains(&self.acl_task_time.unwrap_or(TaskTime::Off)) {
                let needed = Vec::from_iter(needed.iter().map(|it| u32::from(*it).to_string())).join(" or ");
                warnings
                    .push(Problem::new(key, format!("{part}does nothing unless acl_task_time is {needed}")));
            }
        }
        // Torch Profiler takes the metric without the flag.
        let flag = DataType::AicoreMetrics;
        if has_metric && !flags.contains(&flag) && self.acl_task_time != Some(Torch) {
            let reason = format!("does nothing unless aclDataTypeConfig has {flag}");
            warnings.push(Problem::new("aclprofAicoreMetrics", reason));
        }
        if self.profiler_level.is_some_and(|level| level.number() < Level::Info.number()) {
            let reason = "leaves out the marks of level INFO, which are nearly all that MindIE and vLLM make";
            warnings.push(Problem::new("profiler_level", reason));
        }
        warnings.extend(domains::misspelt(self.domain.as_deref().unwrap_or_default()));
        warnings
    }

    /// What the vendor's manual says of these settings' costs and needs.
    pub fn cautions(&self) -> Vec<Problem> {
        const MEMORY: &str = "sampling can take much memory, and the manual advises leaving it off";
        const STACKS: &str = "recording call stacks slows the service further";
        let too_short = format!(
            "the manual advises at least {ADVISED_TIME_LIMIT} seconds, or the parser may have too little data"
        );
        let task_time = self.acl_task_time.unwrap_or(TaskTime::Off);
        let through_torch = |setting| setting == Some(true) && task_time == TaskTime::Torch;
        let cautions = [
            ("host_system_usage_freq", self.host_system_usage_freq.is_some(), MEMORY),
            ("npu_memory_usage_freq", self.npu_memory_usage_freq.is_some(), MEMORY),
            (
                "acl_task_time",
                task_time == TaskTime::Mspti,
                "2 needs LD_PRELOAD=$ASCEND_HOME_PATH/lib64/libmspti.so before the service starts",
            ),
            (
                "acl_task_time",
                task_time != TaskTime::Off,
                "timing operators slows the device and skews the data; use it when execution times look wrong",
            ),
            ("timelimit", self.timelimit.is_some_and(|it| u32::from(it) < ADVISED_TIME_LIMIT), &too_short),
            ("torch_prof_stack", through_torch(self.torch_prof_stack), STACKS),
            ("torch_prof_modules", through_torch(self.torch_prof_modules), STACKS),
        ];
        let applying = cautions.into_iter().filter(|(_, applies, _)| *applies);
        let of_domains = domains::cautions(self.domain.as_deref().unwrap_or_default());
        applying.map(|(key, _, reason)| Problem::new(key, reason)).chain(of_domains).collect()
    }
}
