//! Reads the JSON strictly. The library ignores some bad values, and aborts the service on others.

use std::str::FromStr;

use rankle_protocol::names::UnknownName;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::values::{Metric, Within};
use super::{Config, Error, Problem};

const UNDOCUMENTED: [&str; 2] = ["metric_enable", "profiler_step_num"];

impl FromStr for Config {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self, Error> {
        serde_json::from_str::<Map<_, _>>(json.trim_start_matches('\u{feff}'))?.try_into()
    }
}

impl TryFrom<Map<String, Value>> for Config {
    type Error = Error;

    fn try_from(mut object: Map<String, Value>) -> Result<Self, Error> {
        let mut problems = Vec::new();
        if !object.contains_key("enable") {
            problems.push(Problem::new("enable", "is missing; write 0 or 1"));
        }
        // The library takes an empty metric as none, although its manual promises the default.
        if let Some(metric) = object.get_mut("aclprofAicoreMetrics").filter(|metric| *metric == "") {
            *metric = Metric::None.name().into();
        }
        let undocumented = UNDOCUMENTED.iter().filter_map(|key| object.remove_entry(*key)).collect();
        let mut keys = Keys { object, known: Vec::new(), problems };
        let config = Self {
            enable: keys.take::<Within<0, 1>>("enable", None).is_some_and(|on| u32::from(on) == 1),
            prof_dir: keys.text("prof_dir"),
            profiler_level: keys.text("profiler_level"),
            host_system_usage_freq: keys.number("host_system_usage_freq", -1),
            npu_memory_usage_freq: keys.number("npu_memory_usage_freq", -1),
            acl_task_time: keys.take("acl_task_time", None),
            acl_prof_task_time_level: keys.text("acl_prof_task_time_level"),
            acl_data_type_config: keys.text("aclDataTypeConfig"),
            aclprof_aicore_metrics: keys.text("aclprofAicoreMetrics"),
            api_filter: keys.text("api_filter"),
            kernel_filter: keys.text("kernel_filter"),
            timelimit: keys.number("timelimit", 0),
            domain: keys.text("domain"),
            torch_prof_stack: keys.take("torch_prof_stack", None),
            torch_prof_modules: keys.take("torch_prof_modules", None),
            torch_prof_step_num: keys.number("torch_prof_step_num", 0),
            undocumented,
        };
        let Keys { object: unknown, known, mut problems } = keys;
        problems.extend(
            unknown.keys().map(|key| Problem::new(key, UnknownName::new("key", key, known.iter().copied()))),
        );
        if problems.is_empty() { Ok(config) } else { Err(Error::Invalid(problems)) }
    }
}

/// Takes keys out of an object and collects what is wrong, so that one message can name it all.
struct Keys {
    object: Map<String, Value>,
    known: Vec<&'static str>,
    problems: Vec<Problem>,
}

impl Keys {
    fn text<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        self.take(key, Some("".into()))
    }

    fn number<T: DeserializeOwned>(&mut self, key: &'static str, off: i64) -> Option<T> {
        self.take(key, Some(off.into()))
    }

    /// `unset` is the value that means the same as leaving the key out.
    fn take<T: DeserializeOwned>(&mut self, key: &'static str, unset: Option<Value>) -> Option<T> {
        self.known.push(key);
        let value = self.object.remove(key).filter(|value| Some(value) != unset.as_ref())?;
        let off =
            unset.filter(Value::is_number).map(|off| format!("; {off} switches it off")).unwrap_or_default();
        let reason = |error: serde_json::Error| {
            error.to_string().replace("expected i64", "expected a whole number") + &off
        };
        serde_json::from_value(value)
            .map_err(|error| self.problems.push(Problem::new(key, reason(error))))
            .ok()
    }
}
