//! The keys of the file.

use serde::{Deserialize, Serialize, Serializer};

use super::values::*;

/// The file that `SERVICE_PROF_CONFIG_PATH` names. A key that is `None` is left out, and the library
/// then uses its default.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Map<String, serde_json::Value>")]
pub struct Config {
    /// Profiling is on. It is the only key that the library acts on while profiling runs.
    #[serde(serialize_with = "as_number")]
    pub enable: bool,
    /// Where the data goes; by default `~/.ms_server_profiler`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prof_dir: Option<String>,
    /// Which of the service's marks are recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profiler_level: Option<Level>,
    /// Samples the host's CPU and memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_system_usage_freq: Option<Frequency>,
    /// Samples NPU memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub npu_memory_usage_freq: Option<Frequency>,
    /// Times operators.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acl_task_time: Option<TaskTime>,
    /// In how much detail, and for how long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acl_prof_task_time_level: Option<TaskTimeLevel>,
    /// `aclDataTypeConfig`: what ACL records.
    #[serde(rename = "aclDataTypeConfig", skip_serializing_if = "Option::is_none")]
    pub acl_data_type_config: Option<DataTypes>,
    /// `aclprofAicoreMetrics`; needs [`DataType::AicoreMetrics`].
    #[serde(rename = "aclprofAicoreMetrics", skip_serializing_if = "Option::is_none")]
    pub aclprof_aicore_metrics: Option<Metric>,
    /// Keeps the API records whose names contain one of these; needs [`TaskTime::Mspti`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_filter: Option<Names>,
    /// The same for kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel_filter: Option<Names>,
    /// Stops profiling after this long. The library then rewrites the file with `enable` 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timelimit: Option<TimeLimit>,
    /// Records only these domains; see [`DOMAINS`](super::DOMAINS).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<Names>,
    /// Operators' call stacks; needs [`TaskTime::Torch`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torch_prof_stack: Option<bool>,
    /// Python call stacks by module; needs [`TaskTime::Torch`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torch_prof_modules: Option<bool>,
    /// Profiles only this many steps; needs [`TaskTime::Torch`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torch_prof_step_num: Option<Steps>,
    /// `metric_enable` and `profiler_step_num`, which came with 26.0.0, as they were read.
    #[serde(flatten)]
    pub undocumented: serde_json::Map<String, serde_json::Value>,
}

/// Writes `enable` as a number, since the library takes `true` for off.
fn as_number<S: Serializer>(on: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8((*on).into())
}
