//! The service profiler's configuration.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rankle_formats::profiler::{Config, DataType, Detail, Error, Metric, TaskTime};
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
#[case(r#""acl_prof_task_time_level": "30""#, json!({"acl_prof_task_time_level": "30"}))]
#[case(r#""acl_prof_task_time_level": "L0""#, json!({"acl_prof_task_time_level": "L0"}))]
#[case(r#""domain": " Request; KVCache;""#, json!({"domain": "Request;KVCache"}))]
#[case(r#""aclprofAicoreMetrics": """#, json!({"aclprofAicoreMetrics": Metric::None}))]
fn values_keep_their_meaning(#[case] keys: &str, #[case] mut expected: Value) {
    expected["enable"] = json!(0);
    let config = with(keys).unwrap();
    assert_eq!((written(&config), config.warnings()), (expected, vec![]));
}

#[rstest]
#[case(r#""enable": true"#, "enable: invalid type: boolean `true`, expected a whole number")]
#[case(r#""enable": 2"#, "enable: 2 is not between 0 and 1")]
#[case(r#""prof_dir": 5"#, "prof_dir: invalid type")]
#[case(r#""prof_dir": null"#, "prof_dir: invalid type")]
#[case(r#""profiler_level": "info""#, "INFO")]
#[case(r#""host_system_usage_freq": 51"#, "51 is not between 1 and 50; -1 switches it off")]
#[case(r#""npu_memory_usage_freq": 0"#, "0 is not between 1 and 50")]
#[case(r#""acl_task_time": 4"#, "4 is not between 0 and 3")]
#[case(r#""acl_prof_task_time_level": 1"#, "expected a string")]
#[case(r#""acl_prof_task_time_level": "L2""#, "write L0, L1")]
#[case(r#""acl_prof_task_time_level": "L1;1000""#, "1000 is not between 1 and 999")]
#[case(r#""aclDataTypeConfig": "ACL_PROF_AICPU;ACL_PROF_L2CACHE""#, "aclDataTypeConfig: ")]
#[case(r#""aclprofAicoreMetrics": "ACL_AICORE_NONE,ACL_AICORE_L2_CACHE""#, "aclprofAicoreMetrics: ")]
#[case(r#""timelimit": 7201"#, "0 switches it off")]
#[case(r#""timelimit": 1.5"#, "expected a whole number")]
#[case(r#""domain": ["Request"]"#, "expected a string")]
#[case(r#""torch_prof_stack": 1"#, "expected a boolean")]
#[case(r#""torch_prof_step_num": -1"#, "-1 is not between")]
#[case(r#""time_limit": 5"#, "timelimit")]
#[case(r#""\u001b[2J": 5"#, r"\u{1b}[2J: ")]
#[case("", "not a JSON object: trailing comma at line 1")]
fn names_what_is_wrong(#[case] keys: &str, #[case] says: &str) {
    let error = with(keys).unwrap_err().to_string();
    assert!(error.contains(says), "{error}");
}

#[test]
fn names_every_problem_at_once() {
    let Err(Error::Invalid(problems)) = r#"{"timelimit": -5, "domain": 5}"#.parse::<Config>() else {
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
#[case(r#""aclprofAicoreMetrics": "ACL_AICORE_L2_CACHE", "aclDataTypeConfig": "ACL_PROF_AICORE_METRICS""#, &[])]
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
    for entry in fs::read_dir(crate::samples::folder("service-profiler")).unwrap() {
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
    let balked =
        "badlive dir_int en_2 en_str en_true host_51 host_str lvl_int misc npu_0 tl_big tl_neg tl_str";
    assert_eq!((refused.join(" ").as_str(), written_by_the_library), (balked, 2));
}
