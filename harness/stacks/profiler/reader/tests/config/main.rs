//! The service profiler's configuration.

mod properties;
#[path = "../../../../../text/tests/support/save.rs"]
mod save;

use std::fs;
use std::os::unix::fs::MetadataExt;

use rankle_profiler::{Check, Config, DOMAINS, DataType, Detail, Error, Metric, Problem, TaskTime};
use rstest::rstest;
use serde_json::{Value, json};

use crate::save::saved_forms;

fn every_key() -> Value {
    json!({
        "enable": 1, "prof_dir": "/data/性能", "profiler_level": "INFO", "host_system_usage_freq": 1,
        "npu_memory_usage_freq": 50, "acl_task_time": 3, "acl_prof_task_time_level": "L1;999",
        "aclDataTypeConfig": "ACL_PROF_AICORE_METRICS,ACL_PROF_HCCL_TRACE",
        "aclprofAicoreMetrics": "ACL_AICORE_MEMORY_UB", "api_filter": "Malloc;Free", "kernel_filter": "matmul",
        "timelimit": 7200, "domain": "Request;KVCache", "torch_prof_stack": true, "torch_prof_modules": false,
        "torch_prof_step_num": 4, "metric_enable": 0,
    })
}

fn with(keys: &str) -> Result<Config, Error> {
    format!(r#"{{"enable": 0, {keys}}}"#).parse()
}

fn written(config: &Config) -> Value {
    serde_json::from_str(&config.to_json()).unwrap()
}

fn check_bytes(bytes: impl AsRef<[u8]>) -> Check {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, bytes).unwrap();
    Check::of_file(&file).unwrap()
}

fn check(keys: &str) -> Check {
    check_bytes(format!(r#"{{"enable": 1, {keys}}}"#))
}

fn lines(problems: &[Problem]) -> String {
    problems.iter().map(|problem| format!("{problem}\n")).collect()
}

#[test]
fn every_key_is_read_and_written_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (how, bytes) in saved_forms(&format!("{:#}\n", every_key())) {
        fs::write(&file, bytes).unwrap();
        let config = Config::read(&file).unwrap();
        assert_eq!(written(&config), every_key(), "{how}");
        assert_eq!((config.enable, config.acl_task_time), (true, Some(TaskTime::Torch)));
        assert_eq!(config.acl_prof_task_time_level.unwrap().detail, Some(Detail::L1));
        assert_eq!(config.acl_data_type_config.unwrap()[..], [DataType::AicoreMetrics, DataType::HcclTrace]);
    }
}

#[rstest]
#[case(r#""timelimit": 0, "npu_memory_usage_freq": -1, "domain": "", "acl_prof_task_time_level": """#, json!({}))]
#[case(r#""acl_prof_task_time_level": "L0""#, json!({"acl_prof_task_time_level": "L0"}))]
#[case(r#""acl_prof_task_time_level": ";10""#, json!({"acl_prof_task_time_level": "L0;10"}))]
#[case(r#""acl_prof_task_time_level": "L1; 10s""#, json!({"acl_prof_task_time_level": "L1;10"}))]
#[case(r#""acl_prof_task_time_level": "L1;""#, json!({"acl_prof_task_time_level": "L1"}))]
#[case(r#""profiler_level": "info""#, json!({"profiler_level": "INFO"}))]
#[case(r#""profiler_level": "Level_Outlier_Enent""#, json!({"profiler_level": "LEVEL_OUTLIER_ENENT"}))]
#[case(r#""profiler_level": 35"#, json!({"profiler_level": "DETAILED"}))]
#[case(r#""profiler_step_num": 1, "metric_enable": true"#, json!({"profiler_step_num": 1, "metric_enable": true}))]
#[case(r#""host_system_usage_freq": 10.0"#, json!({"host_system_usage_freq": 10}))]
#[case(r#""domain": " Request; KVCache;""#, json!({"domain": "Request;KVCache"}))]
#[case(r#""aclprofAicoreMetrics": """#, json!({"aclprofAicoreMetrics": Metric::None}))]
#[case(r#""aclprofAicoreMetrics": "acl_aicore_l2_cache""#, json!({"aclprofAicoreMetrics": Metric::L2Cache}))]
#[case(r#""comment": null, "timelimit": -5, "acl_task_time": 4"#, json!({}))]
fn values_keep_their_meaning(#[case] keys: &str, #[case] mut expected: Value) {
    expected["enable"] = json!(0);
    assert_eq!(written(&with(keys).unwrap()), expected);
    assert_eq!(check(keys).errors, []);
}

#[rstest]
#[case(r#""enable": true"#, "enable: true leaves profiling off")]
#[case(r#""enable": 2"#, "enable: 2 leaves profiling off")]
#[case(r#""enable": 1.0"#, "enable: 1.0 leaves profiling off")]
#[case(r#""prof_dir": 5"#, "prof_dir: 5 is not a string, so the profiler aborts the service")]
#[case(r#""prof_dir": null"#, "aborts")]
#[case(r#""acl_prof_task_time_level": 1"#, "aborts")]
#[case(r#""aclDataTypeConfig": ["ACL_PROF_AICPU"]"#, "aborts")]
#[case(r#""aclprofAicoreMetrics": 0"#, "aborts")]
#[case(r#""profiler_level": "LEVEL_OUTLIER_EVENT""#, "did you mean \"LEVEL_OUTLIER_ENENT\"")]
#[case(r#""profiler_level": """#, "unknown level")]
#[case(r#""profiler_level": 2"#, "records no marks")]
#[case(r#""profiler_step_num": 0"#, "profiler_step_num: 0 stops profiling at once")]
#[case(r#""profiler_step_num": -1"#, "stops profiling at once")]
#[case(r#""profiler_step_num": "5""#, "stops profiling at once")]
#[case(r#""profiler_step_num": 4294967296"#, "stops profiling at once")]
#[case(r#""metric_enable": "1""#, "metrics stay off")]
#[case(
    r#""host_system_usage_freq": 51"#,
    "51 is not from 1 to 50, so nothing is sampled; -1 switches it off"
)]
#[case(r#""npu_memory_usage_freq": 0"#, "0 is not from 1 to 50")]
#[case(r#""acl_task_time": true"#, "true is not a whole number")]
#[case(r#""acl_prof_task_time_level": "L2""#, "write L0 or L1")]
#[case(r#""acl_prof_task_time_level": "L1;1000""#, "not from 1 to 999 seconds")]
#[case(r#""acl_prof_task_time_level": "L1;x""#, "not from 1 to 999 seconds")]
#[case(r#""aclDataTypeConfig": "ACL_PROF_AICPU;ACL_PROF_L2CACHE""#, "aclDataTypeConfig: ")]
#[case(r#""aclDataTypeConfig": "acl_prof_aicpu""#, "did you mean \"ACL_PROF_AICPU\"")]
#[case(r#""aclprofAicoreMetrics": "ACL_AICORE_NONE,ACL_AICORE_L2_CACHE""#, "aclprofAicoreMetrics: ")]
#[case(r#""timelimit": 7201"#, "stops after 7200 seconds")]
#[case(r#""timelimit": 1.5"#, "1.5 is not a whole number, so there is no limit")]
#[case(r#""domain": ["Request"]"#, "is not a string")]
#[case(r#""torch_prof_stack": 1"#, "write true or false")]
#[case("", "not a JSON object: trailing comma at line 1")]
fn names_what_is_wrong(#[case] keys: &str, #[case] says: &str) {
    let (error, check) = (with(keys).unwrap_err().to_string(), check(keys));
    assert!(error.contains(says), "{error}");
    assert_eq!((check.works, lines(&check.errors)), (false, error + "\n"));
}

/// The manual allows it, but the library takes it for a level.
#[test]
fn a_duration_alone_does_not_work_and_is_mended_in_a_copy() {
    let keys = r#""acl_prof_task_time_level": "10""#;
    assert!(lines(&check(keys).errors).contains("loses the duration; write \"L0;10\""));
    assert_eq!(written(&with(keys).unwrap())["acl_prof_task_time_level"], "L0;10");
}

#[test]
fn only_utf8_works_as_it_is() {
    for (how, bytes) in saved_forms("{\n\"enable\": 1, \"prof_dir\": \"APP\"\n}\n") {
        let is_utf8 = ["plain", "no last line break", "CRLF", "CR", "byte-order mark"].contains(&how);
        let check = check_bytes(bytes);
        assert_eq!((check.works, check.enabled), (is_utf8, true), "{how}");
    }
    let gbk = check_bytes(b"{\"enable\": 1, \"prof_dir\": \"/\xd0\xd4\xc4\xdc\"}");
    assert!(lines(&gbk.errors).contains("UTF-8"));
    for nothing in ["", "{}", "[]", "1", "{\"enable\": 1,"] {
        assert!(!check_bytes(nothing).works, "{nothing}");
    }
}

#[test]
fn a_folder_below_a_file_does_not_work() {
    assert!(
        lines(&check(r#""prof_dir": "/dev/null/data""#).errors).contains("\"/dev/null\" is not a folder")
    );
    assert!(check(r#""prof_dir": "/not/made/yet""#).works);
}

#[rstest]
#[case(r#""time_limit": 5"#, "did you mean \"timelimit\"")]
#[case(r#""\u001b[2J": 5"#, r"\u{1b}[2J: ")]
#[case(r#""timelimit": 200}, {"a": 1"#, "ignores the text after")]
#[case(r#""api_filter": "Malloc; Free""#, "blanks around a name")]
#[case(r#""domain": "Request\u00a0""#, "did you mean \"Request\"")]
#[case(r#""timelimit": -5"#, "means no limit")]
#[case(r#""timelimit": 119"#, "at least 120 seconds")]
#[case(r#""acl_task_time": 4"#, "operators are not timed")]
#[case(r#""acl_task_time": 2"#, "LD_PRELOAD=$ASCEND_HOME_PATH/lib64/libmspti.so")]
#[case(r#""acl_task_time": 1"#, "slows the device")]
#[case(r#""acl_task_time": 1, "acl_prof_task_time_level": "L0;2m""#, "for 2 seconds")]
#[case(r#""acl_task_time": 3, "torch_prof_stack": true"#, "call stacks slows")]
#[case(r#""npu_memory_usage_freq": 1"#, "much memory")]
#[case(r#""host_system_usage_freq": 2.5"#, "takes 2.5 for 2")]
#[case(r#""profiler_level": "ERROR""#, "leaves out the marks of level INFO")]
#[case(r#""prof_dir": "${HOME}/data""#, "expands neither")]
#[case(r#""domain": "eplb_observe;Request""#, "MINDIE_EXPERT_HOTPOT_DUMP_PATH set, and the manual advises")]
#[case(r#""domain": "Request;KVCache""#, "the parser will skip batch.csv")]
#[case(r#""domain": "Request, KVCache""#, "did you mean \"Request;KVCache\"")]
#[case(r#""domain": "Reqeust""#, "did you mean \"Request\"")]
fn a_file_that_works_gets_its_warning(#[case] keys: &str, #[case] says: &str) {
    let check = check(keys);
    assert!(check.works && lines(&check.warnings).contains(says), "{check:?}");
}

#[rstest]
#[case(r#""timelimit": 120, "acl_task_time": 0, "acl_prof_task_time_level": "L0", "domain": """#)]
#[case(r#""domain": "Schedule;Execute;Engine""#)]
#[case(r#""domain": "Request;BatchSchedule;Executor;Coordinator;http;cpu;MyOwn""#)]
fn a_plain_file_gets_no_warning(#[case] keys: &str) {
    let check = check(keys);
    assert_eq!((check.works, check.warnings), (true, vec![]));
}

#[test]
fn no_domain_that_exists_is_taken_for_a_slip() {
    for domain in DOMAINS {
        assert_eq!(with(&format!(r#""domain": "{domain}""#)).unwrap().warnings(), []);
    }
}

#[test]
fn stored_settings_open_but_a_misspelt_key_among_them_is_refused() {
    let stored = |settings: Value| serde_json::from_value::<Config>(settings).map(|config| written(&config));
    let before = json!({"enable": 1, "acl_prof_task_time_level": "10", "profiler_step_num": 0});
    let after = json!({"enable": 1, "acl_prof_task_time_level": "L0;10", "profiler_step_num": 0});
    assert_eq!(stored(before).unwrap(), after);
    assert!(stored(json!({"enable": 1, "time_limit": 5})).is_err());
}

#[test]
fn names_every_problem_at_once() {
    let Err(Error::Invalid(problems)) = r#"{"timelimit": "5", "domain": 5}"#.parse::<Config>() else {
        panic!()
    };
    assert_eq!(
        problems.iter().map(|it| it.key.as_str()).collect::<Vec<_>>(),
        ["enable", "timelimit", "domain"]
    );
}

#[rstest]
#[case(r#""api_filter": "a", "kernel_filter": "b", "acl_task_time": 1"#, &["api_filter", "kernel_filter"])]
#[case(r#""api_filter": "a", "torch_prof_stack": true, "acl_task_time": 2"#, &["torch_prof_stack"])]
#[case(r#""torch_prof_modules": true, "torch_prof_step_num": 1"#, &["torch_prof_modules", "torch_prof_step_num"])]
#[case(r#""torch_prof_modules": true, "acl_task_time": 3"#, &[])]
#[case(r#""aclprofAicoreMetrics": "ACL_AICORE_L2_CACHE""#, &["aclprofAicoreMetrics"])]
#[case(r#""aclprofAicoreMetrics": "ACL_AICORE_L2_CACHE", "acl_task_time": 3"#, &[])]
#[case(r#""aclprofAicoreMetrics": "ACL_AICORE_L2_CACHE", "aclDataTypeConfig": "ACL_PROF_AICORE_METRICS""#, &["aclDataTypeConfig"])]
#[case(r#""acl_prof_task_time_level": "L1;5", "acl_task_time": 1"#, &[])]
#[case(r#""acl_prof_task_time_level": "L1;5", "acl_task_time": 3"#, &["acl_prof_task_time_level"])]
#[case(r#""domain": "Request;kvcache""#, &["domain"])]
fn warns_of_settings_that_do_nothing(#[case] keys: &str, #[case] warned: &[&str]) {
    let warnings = with(keys).unwrap().warnings();
    assert_eq!(warnings.iter().map(|it| it.key.as_str()).collect::<Vec<_>>(), warned);
}

#[test]
fn each_write_has_a_second_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profiler.json");
    let seconds = [true, false, true].map(|enable| {
        Config { enable, ..Config::default() }.write(&path).unwrap();
        assert_eq!(Config::read(&path).unwrap().enable, enable);
        fs::metadata(&path).unwrap().mtime()
    });
    assert!(seconds.is_sorted_by(|a, b| a < b), "{seconds:?}");
    assert!(matches!(Config::default().write(path.with_extension("txt")), Err(Error::BadName)));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

/// The captures hold each file that was given to the library, and those that it wrote itself.
#[test]
#[ignore = "needs RANKLE_SAMPLES"]
fn samples_profiler_configs_are_refused_where_the_library_balked() {
    let (mut refused, mut written_by_the_library) = (Vec::new(), 0);
    let samples = std::env::var("RANKLE_SAMPLES").expect("RANKLE_SAMPLES names the folder of samples");
    for entry in fs::read_dir(format!("{samples}/service-profiler")).unwrap() {
        let path = entry.unwrap().path();
        let log = fs::read_to_string(&path).unwrap();
        let mut given = log.lines().filter_map(|line| line.strip_prefix("# wrote "));
        if given.any(|json| json.parse::<Config>().is_err()) {
            refused.push(path.file_stem().unwrap().to_string_lossy().into_owned());
        }
        for dump in log.split("# {\n").skip(1) {
            let config: Config = format!("{{{}}}", dump.split('}').next().unwrap()).parse().unwrap();
            assert_eq!((config.enable, config.warnings()), (false, vec![]));
            written_by_the_library += 1;
        }
    }
    refused.sort();
    let balked = "badlive dir_int en_2 en_str en_true host_51 host_str lvl_int misc npu_0 tl_big tl_str";
    assert_eq!((refused.join(" ").as_str(), written_by_the_library), (balked, 2));
}
