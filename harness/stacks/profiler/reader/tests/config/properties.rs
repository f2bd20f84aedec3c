//! Random settings, written and read back.

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;
use rankle_profiler::{Config, DataType, Error, Level, Metric};
use serde_json::{Value, json};

fn profiler_settings() -> impl Strategy<Value = Value> {
    let keys = (
        (1..=50, 0..=3, 1..=7200, 1..=i32::MAX, any::<bool>()),
        (select(Level::ALL), select(Metric::ALL), subsequence(DataType::ALL, 1..4)),
        ("\\PC{1,8}", "L[01](;[1-9][0-9]{0,2})?", "[a-z]{1,4}(;[A-Z]{1,4}){0,2}"),
    );
    (keys, 0..=1_u8, any::<u16>()).prop_map(|((numbers, (level, metric, flags), texts), enable, chosen)| {
        let flags = Vec::from_iter(flags.iter().map(|flag| flag.name())).join(",");
        let all = json!({"npu_memory_usage_freq": numbers.0, "acl_task_time": numbers.1, "timelimit": numbers.2,
            "torch_prof_step_num": numbers.3, "torch_prof_stack": numbers.4, "profiler_level": level,
            "aclprofAicoreMetrics": metric, "aclDataTypeConfig": flags, "prof_dir": texts.0,
            "acl_prof_task_time_level": texts.1, "domain": texts.2});
        let some = all.as_object().unwrap().clone().into_iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1);
        some.map(|(_, pair)| pair).chain([("enable".into(), enable.into())]).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_profiler_settings_are_written_back_and_none_is_read_from_half_a_file(
        settings in profiler_settings(),
        cut: Index,
    ) {
        let text = settings.to_string().parse::<Config>().unwrap().to_json();
        prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), settings);
        let half = String::from_iter(text.chars().take(cut.index(text.trim_end().chars().count())));
        prop_assert!(matches!(half.parse::<Config>(), Err(Error::Json(_))));
    }

    #[test]
    fn every_bad_profiler_value_is_named_and_no_good_one(
        mut settings in profiler_settings(),
        spoilt: u16,
        bad in select(vec![json!(-2.5), json!(51.5), json!({}), json!([]), json!(null)]),
    ) {
        let mut expected = Vec::new();
        for (at, (key, value)) in settings.as_object_mut().unwrap().iter_mut().enumerate() {
            // The library puts up with a level of any type.
            if key == "enable" || key != "profiler_level" && spoilt >> at & 1 == 1 {
                *value = bad.clone();
                expected.push(key.clone());
            }
        }
        let Err(Error::Invalid(problems)) = settings.to_string().parse::<Config>() else { panic!("{settings}") };
        let mut named = Vec::from_iter(problems.into_iter().map(|problem| problem.key));
        named.sort();
        expected.sort();
        prop_assert_eq!(named, expected);
    }
}
