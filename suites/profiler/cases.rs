//! CANN's service profiler. From CANN 8.2 it needs no NPU.
//!
//! The log lines and the defects are those of the source builds that `docs/stacks/profiler.md` lists.

use rankle::prelude::*;
use rankle::workload::ProfilerControl;
use rankle::workload::ProfilerScenario::{self, *};

use crate::reported;

const SEEN: &str = "seen on source builds of the collector, up to 26.0.0";

fn case(name: &str, about: &str, scenario: ProfilerScenario) -> Case {
    Case::new(format!("profiler::{name}"), ProfilerControl::default().scenario(scenario))
        .about(about)
        .ranks(1)
        // Without an NPU, a healthy start warns too, from other functions.
        .error_line(r"\[(WARNING|ERROR)\] \[(Parse|Convert|Read|PrepareConfigAndPath|StartProfiler)")
}

fn bad(scenario: ProfilerScenario, variant: &str, setting: &str) -> Case {
    case("bad_value", &format!("The file has {setting}."), scenario)
        .variant(variant)
        .inject(Fault::on_all_ranks().env(ProfilerControl::SETTING_VARIABLE, setting).invalid_use())
        .expect(reported())
}

/// For what older collectors lack: creating the file, `timelimit`, `domain` and `acl_prof_task_time_level`.
fn from_cann_8_2(case: Case) -> Case {
    case.only_on(any_stack().unless_package("cann", "..8.2"))
}

pub fn cases() -> Vec<Case> {
    let named = |variant, name, line| {
        case("bad_path", &format!("The file that is to be created is {name}."), Create)
            .variant(variant)
            .inject(Fault::on_all_ranks().env(ProfilerControl::FILE_VARIABLE, name).invalid_use())
            .expect(reported().log(line))
    };
    let logged = |variant, setting, line: &str| bad(Start, variant, setting).expect(reported().log(line));
    let silent = |variant, setting| bad(Start, variant, setting).known(any_stack(), Outcome::Unnoticed, SEEN);
    let aborts = |scenario, variant, setting| {
        let abort = Expect::from(Outcome::Crash).log(r"json\.exception\.type_error\.302");
        bad(scenario, variant, setting).known(any_stack(), abort, &format!("{SEEN}: the service is aborted"))
    };
    let switched = || Expect::from(Outcome::Clean).log("Profiler Enabled Successfully");
    let out_of_range = |key| format!("{key} (must be )?between 1 and 50");
    let of_every_release = [
        case("live_switch", "Three ranks are switched on and off twice through one file.", Toggle)
            .ranks(3)
            .expect(switched().log("Profiler Disabled Successfully")),
        case(
            "edits_within_a_second",
            "Profiling is switched on, and off within the same second.",
            QuickToggle,
        )
        .control(Twin::running(ProfilerControl::default()))
        .expect(switched())
        .known(
            any_stack(),
            Expect::from(Outcome::Corruption).finding("profiling is on after edit"),
            &format!("{SEEN}: the file's time is compared in whole seconds"),
        ),
        logged("enable_boolean", r#""enable":true"#, "enable value is not an integer"),
        logged("host_frequency", r#""host_system_usage_freq":51"#, &out_of_range("host_system_usage_freq")),
        logged("npu_frequency", r#""npu_memory_usage_freq":0"#, &out_of_range("npu_memory_usage_freq")),
        logged(
            "folder_in_a_file",
            r#""prof_dir":"/dev/null/data""#,
            r"Failed to create directory|create path\(.*\) failed",
        ),
        silent("enable_two", r#""enable":2"#),
        aborts(Start, "folder_number", r#""prof_dir":5"#),
        aborts(Toggle, "folder_number_live", r#""prof_dir":5"#),
    ];
    let of_later_releases = [
        case("creates_config", "There is no file, and the library must create one that is off.", Create),
        named("not_json", "config.txt", r"Config path must end with \.json"),
        named("missing_folder", "missing/config.json", "Directory of Config path is invalid").known(
            package("cann", "8.2"),
            Outcome::Unnoticed,
            "seen on a source build of July 2025: it gives up without a word",
        ),
        case("time_limit", "Profiling must stop by itself after two seconds.", TimeLimit)
            .expect(Expect::from(Outcome::Clean).log("Timelimit 2 Seconds Is Reached")),
        case("domains", "Of four domains, exactly the two in the file must be accepted.", Domains),
        logged("timelimit_large", r#""timelimit":9999"#, "timelimit value is higher than 7200"),
        logged("timelimit_text", r#""timelimit":"5""#, "timelimit value is not an integer"),
        logged("domain_number", r#""domain":5"#, "Invalid 'domain' format"),
        silent("timelimit_negative", r#""timelimit":-5"#),
        aborts(Start, "level_number", r#""acl_prof_task_time_level":1"#),
    ];
    of_every_release.into_iter().chain(of_later_releases.map(from_cann_8_2)).collect()
}
