//! The values of the profiler's keys. None of these types can hold what the manual does not allow.

use std::fmt;
use std::str::FromStr;

use rankle_protocol::named_enum;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A value that its key does not take.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadValue(String);

/// A whole number from `MIN` to `MAX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "i64", into = "u32")]
pub struct Within<const MIN: u32, const MAX: u32>(u32);

impl<const MIN: u32, const MAX: u32> TryFrom<i64> for Within<MIN, MAX> {
    type Error = BadValue;

    fn try_from(number: i64) -> Result<Self, BadValue> {
        let within = u32::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
        within.map(Self).ok_or_else(|| BadValue(format!("{number} is not between {MIN} and {MAX}")))
    }
}

impl<const MIN: u32, const MAX: u32> From<Within<MIN, MAX>> for u32 {
    fn from(number: Within<MIN, MAX>) -> Self {
        number.0
    }
}

/// Samples a second.
pub type Frequency = Within<1, 50>;
/// Seconds after which profiling stops by itself.
pub type TimeLimit = Within<1, 7200>;
/// Steps to profile. The library keeps them in a C `int`.
pub type Steps = Within<1, { i32::MAX as u32 }>;

/// `acl_task_time`: how operators' dispatch and execution are timed. It slows the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Within<0, 3>", into = "u32")]
pub enum TaskTime {
    /// 0: not at all.
    Off,
    /// 1: through ACL.
    Acl,
    /// 2: through msPTI, which needs `libmspti.so` preloaded.
    Mspti,
    /// 3: through Torch Profiler.
    Torch,
}

impl From<Within<0, 3>> for TaskTime {
    fn from(number: Within<0, 3>) -> Self {
        [Self::Off, Self::Acl, Self::Mspti, Self::Torch][number.0 as usize]
    }
}

impl From<TaskTime> for u32 {
    fn from(source: TaskTime) -> Self {
        source as u32
    }
}

named_enum! {
    /// `profiler_level`. The manual has only `INFO`; the library takes all of these.
    pub enum Level as "level" {
        /// Errors only.
        Error = "ERROR",
        /// As `ERROR`.
        L0 = "L0",
        /// The default.
        Info = "INFO",
        /// As `INFO`.
        L1 = "L1",
        /// More.
        Detailed = "DETAILED",
        /// As `DETAILED`.
        L2 = "L2",
        /// Everything.
        Verbose = "VERBOSE",
        /// As `ERROR`.
        CoreTrace = "LEVEL_CORE_TRACE",
        /// As `ERROR`. The misspelling is the library's.
        OutlierEvent = "LEVEL_OUTLIER_ENENT",
        /// As `INFO`.
        NormalTrace = "LEVEL_NORMAL_TRACE",
        /// As `DETAILED`.
        DetailedTrace = "LEVEL_DETAILED_TRACE",
    }
}

impl Level {
    /// The library records the marks whose number is at most this.
    pub const fn number(self) -> i32 {
        match self {
            Self::Error | Self::L0 | Self::CoreTrace | Self::OutlierEvent => 10,
            Self::Info | Self::L1 | Self::NormalTrace => 20,
            Self::Detailed | Self::L2 | Self::DetailedTrace => 30,
            Self::Verbose => 40,
        }
    }

    /// The level that records the same marks as `number`, unless that records none.
    pub(crate) fn of_number(number: i32) -> Option<Self> {
        [Self::Verbose, Self::Detailed, Self::Info, Self::Error].into_iter().find(|it| it.number() <= number)
    }
}

named_enum! {
    /// How much is recorded of each operator.
    pub enum Detail as "level" {
        /// Its times only, which is cheaper and more exact.
        L0 = "L0",
        /// Also ACL calls and basic information.
        L1 = "L1",
    }
}

/// `acl_prof_task_time_level`, written `L1` or `L1;10`. The manual's `10` is read as `L0;10`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct TaskTimeLevel {
    /// L0 if `None`.
    pub detail: Option<Detail>,
    /// Until the program ends if `None`.
    pub seconds: Option<Within<1, 999>>,
}

impl FromStr for TaskTimeLevel {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let bad = || BadValue("write L0, L1, 1 to 999 seconds, or both as in L1;10".into());
        let (detail, seconds) = match text.split_once(';') {
            Some((detail, seconds)) => (detail.trim(), seconds.trim()),
            None if text.contains('L') => (text.trim(), ""),
            None => ("", text.trim()),
        };
        let detail = (!detail.is_empty()).then(|| detail.parse().map_err(|_| bad())).transpose()?;
        let seconds = (!seconds.is_empty()).then(|| seconds.parse::<i64>().map_err(|_| bad())?.try_into());
        Ok(Self { detail, seconds: seconds.transpose()? })
    }
}

impl fmt::Display for TaskTimeLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The library takes whatever comes first for the level, so a duration cannot stand alone.
        write!(f, "{}", self.detail.unwrap_or(Detail::L0))?;
        self.seconds.map_or(Ok(()), |seconds| write!(f, ";{}", seconds.0))
    }
}

named_enum! {
    /// A flag of `aclDataTypeConfig`.
    pub enum DataType as "flag" {
        /// API calls and the latency of copies.
        AclApi = "ACL_PROF_ACL_API",
        /// Operators' times with basic information.
        TaskTime = "ACL_PROF_TASK_TIME",
        /// Operators' times alone.
        TaskTimeL0 = "ACL_PROF_TASK_TIME_L0",
        /// Attributes of aclnn operators.
        OpAttr = "ACL_PROF_OP_ATTR",
        /// The chosen [`Metric`].
        AicoreMetrics = "ACL_PROF_AICORE_METRICS",
        /// Size and lifetime of operators' memory.
        TaskMemory = "ACL_PROF_TASK_MEMORY",
        /// AI CPU tasks.
        Aicpu = "ACL_PROF_AICPU",
        /// The L2 cache.
        L2Cache = "ACL_PROF_L2CACHE",
        /// Communication.
        HcclTrace = "ACL_PROF_HCCL_TRACE",
        /// Iterations.
        TrainingTrace = "ACL_PROF_TRAINING_TRACE",
        /// Calls of the runtime.
        RuntimeApi = "ACL_PROF_RUNTIME_API",
        /// The application's own marks.
        Msproftx = "ACL_PROF_MSPROFTX",
    }
}

named_enum! {
    /// `aclprofAicoreMetrics`.
    pub enum Metric as "metric" {
        /// The default.
        PipeUtilization = "ACL_AICORE_PIPE_UTILIZATION",
        /// Bandwidth of external memory.
        MemoryBandwidth = "ACL_AICORE_MEMORY_BANDWIDTH",
        /// Bandwidth of internal memory.
        L0bAndWidth = "ACL_AICORE_L0B_AND_WIDTH",
        /// Conflicts over resources.
        ResourceConflictRatio = "ACL_AICORE_RESOURCE_CONFLICT_RATIO",
        /// Bandwidth of the Unified Buffer.
        MemoryUb = "ACL_AICORE_MEMORY_UB",
        /// Hits in the L2 cache.
        L2Cache = "ACL_AICORE_L2_CACHE",
        /// No metric.
        None = "ACL_AICORE_NONE",
    }
}

/// Values that are written as one string, with `SEPARATOR` between them. Made by parsing that string.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct List<T, const SEPARATOR: char>(Vec<T>);

/// Case-sensitive names, or parts of names, as in `Request;KVCache`.
pub type Names = List<String, ';'>;
/// `aclDataTypeConfig`.
pub type DataTypes = List<DataType, ','>;

impl<T, const SEPARATOR: char> std::ops::Deref for List<T, SEPARATOR> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl FromIterator<DataType> for DataTypes {
    fn from_iter<I: IntoIterator<Item = DataType>>(flags: I) -> Self {
        Self(flags.into_iter().collect())
    }
}

impl<T: FromStr, const SEPARATOR: char> FromStr for List<T, SEPARATOR> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let items = text.split(SEPARATOR).map(str::trim_ascii).filter(|item| !item.is_empty());
        items.map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl<T: fmt::Display, const SEPARATOR: char> fmt::Display for List<T, SEPARATOR> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(T::to_string).collect::<Vec<_>>().join(&SEPARATOR.to_string()))
    }
}
