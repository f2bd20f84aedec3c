//! The workload on CANN's service profiler.

use super::cann::ON_CANN;
use super::{Needs, workload};

crate::named_enum! {
    /// What is done to the service profiler.
    pub enum ProfilerScenario as "scenario" {
        /// It starts with no file, and must create one that is off.
        Create = "create",
        /// It starts with a file that is on.
        Start = "start",
        /// It is switched on, off and on again through one file for all ranks, and must leave data for each.
        Toggle = "toggle",
        /// It is switched on, and off again within the same second.
        QuickToggle = "quick_toggle",
        /// It is given two seconds, and must then stop by itself.
        TimeLimit = "time_limit",
        /// It is given two domains, and must accept exactly those.
        Domains = "domains",
    }
}

workload! {
    /// Drives the service profiler through its file, and compares its answers with what the file says.
    pub struct ProfilerControl {
        /// What is done.
        scenario: ProfilerScenario = ProfilerScenario::Toggle,
    }
    needs: |_| Needs { libraries: &[crate::profiler::LIBRARY], min_ranks: 1, ..ON_CANN }
}

impl ProfilerControl {
    /// Holds one JSON member, such as `"timelimit":-5`, that goes into each file that is on.
    pub const SETTING_VARIABLE: &str = "RANKLE_PROFILER_SETTING";
    /// Replaces the file's name, `config.json`, within the job's folder.
    pub const FILE_VARIABLE: &str = "RANKLE_PROFILER_FILE";
}
