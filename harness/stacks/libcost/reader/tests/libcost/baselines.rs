//! Comparing with an earlier build or a saved report, and budgets of growth.

use rankle_libcost::{Baseline, Library, Options, Report, SavedReport, View};
use rstest::rstest;
use serde_json::{Value, json};

use crate::fatbin::*;
use crate::{first_row, json_text, options, read, with_kernels};

type Kernels<'a> = &'a [(&'a str, usize)];

/// Each change as `name before>after`, with the old name if there is one.
fn changes(row: &Value) -> Vec<String> {
    let describe = |change: &Value| {
        let old = change["renamed_from"].as_str().map(|old| format!("{old} is ")).unwrap_or_default();
        let name = change["name"].as_str().unwrap();
        format!("{old}{name} {}>{}", change["baseline_text_bytes"], change["text_bytes"])
    };
    row["family_changes"].as_array().unwrap().iter().map(describe).collect()
}

fn against_saved(json: &str, set: impl FnOnce(&mut Options)) -> Options {
    options(|options| {
        options.baseline = Some(Baseline::Saved(SavedReport::read(json.as_bytes()).unwrap()));
        set(options);
    })
}

#[rstest]
#[case::cub_version(&[("_ZN3cub12CUB_2_900_NS4SortIiEEvv", 900)], &[("_ZN3cub12CUB_3_900_NS4SortIiEEvv", 900)], &[])]
#[case::other_template_same_functor(
    &[("_ZN6thrust5agentIN4mine4hashEEEvv", 900)],
    &[("_ZN3cub8for_eachIN4mine4hashEEEvv", 500)],
    &["mine::hash 900>500"]
)]
#[case::moved(
    &[("_ZN3cub4SortIiEEvv", 900)],
    &[("_ZN3cub6detail4SortIiEEvv", 400)],
    &["cub::Sort<...> is cub::detail::Sort<...> 900>400"]
)]
#[case::renamed(&[("_Z3sumIiEvv", 900)], &[("_Z5totalIiEvv", 900)], &[])]
#[case::renamed_and_grown(
    &[("_Z3sumIiEvv", 900), ("_Z3sumIfEvv", 900)],
    &[("_Z5totalIiEvv", 900), ("_Z5totalIfEvv", 1000)],
    &["sum<...> is total<...> 1800>1900"]
)]
#[case::respelt(&[("scan_rows", 900)], &[("scan_rows_v2", 1100)], &["scan_rows is scan_rows_v2 900>1100"])]
#[case::restyled(&[("gpuDecodePage", 900)], &[("decode_page", 990)], &["gpuDecodePage is decode_page 900>990"])]
#[case::other_namespace(&[("_ZN1a3sumEv", 900)], &[("_ZN1b3addEv", 901)], &["b::add 0>901", "a::sum 900>0"])]
#[case::two_partners(&[("sum", 900)], &[("add", 902), ("total", 901)], &["add 0>902", "total 0>901", "sum 900>0"])]
#[case::unrelated(&[("sum", 900)], &[("sort", 1000)], &["sort 0>1000", "sum 900>0"])]
#[case::one_rename_at_most(&[("sum", 900)], &[("add", 900), ("total", 901)], &["total 0>901"])]
fn a_rename_is_not_two_changes(#[case] old: Kernels, #[case] new: Kernels, #[case] expected: &[&str]) {
    let saved = json_text(&with_kernels(old), &options(|_| ()));
    let built = options(|options| options.baseline = Some(Baseline::Library(with_kernels(old))));
    for options in [built, against_saved(&saved, |_| ())] {
        assert_eq!(changes(&first_row(&with_kernels(new), &options)), expected);
    }
}

#[rstest]
#[case::all_families(View::Family, &["small 10>5000", "large 900>950"], Value::Null)]
#[case::the_largest_kernels(View::Kernel, &["large 900>950"], json!(true))]
fn a_saved_report_compares_what_it_knows(
    #[case] view: View,
    #[case] expected: &[&str],
    #[case] partial: Value,
) {
    let old = with_kernels(&[("large", 900), ("small", 10)]);
    let saved = json_text(&old, &options(|options| (options.view, options.families) = (view, 1)));
    let new = with_kernels(&[("large", 950), ("small", 5000)]);
    let row = first_row(&new, &against_saved(&saved, |options| options.view = view));
    assert_eq!(changes(&row), expected);
    assert_eq!(row["family_changes_partial"], partial);
}

#[test]
fn a_report_of_another_view_gives_only_totals() {
    let library = with_kernels(&[("sum", 900)]);
    let saved = json_text(&library, &options(|options| options.view = View::Module));
    let row = first_row(&library, &against_saved(&saved, |_| ()));
    assert_eq!((&row["baseline"]["text_bytes"], &row["family_changes"]), (&json!(950), &Value::Null));
}

/// What release 0.1.0 printed for a build with an sm_90a cubin, and PTX for sm_90.
const SAVED_BY_0_1_0: &str = r#"
{"schema":1,"arch":"sm_90","images":0,"jit_images":1,"kernels":0,"text_bytes":0,"data_bytes":0,"estimated_bytes":1074,"jit_modules":0,"loads":["sm_90a"],"families":[{"name":"cub::for_each<...>","functions":1,"kernels":1,"text_bytes":600},{"name":"(anonymous namespace)::fill","functions":1,"kernels":1,"text_bytes":400},{"name":"helper","functions":1,"kernels":0,"text_bytes":50}]}
{"schema":1,"arch":"sm_90a","images":1,"jit_images":0,"kernels":2,"text_bytes":1050,"data_bytes":24,"estimated_bytes":1074,"jit_modules":0,"loads":["sm_90a"],"families":[]}
"#;

#[rstest]
#[case::both_rows(SAVED_BY_0_1_0, json!(2))]
#[case::the_row_without_counts(SAVED_BY_0_1_0.lines().nth(1).unwrap(), Value::Null)]
fn reads_a_report_of_release_0_1_0(#[case] saved: &str, #[case] kernels: Value) {
    let new = with_kernels(&[("_ZN3cub8for_eachIN4mine4hashEEEvv", 600), ("_ZN12_GLOBAL__N_14fillEv", 500)]);
    let row = first_row(&new, &against_saved(saved, |options| options.budget = "+5%".parse().ok()));
    assert_eq!(row["baseline"]["kernels"], kernels);
    assert_eq!((&row["budget_bytes"], &row["over_budget"]), (&json!(1127), &json!(true)));
    assert_eq!(changes(&row), ["fill 400>500"]);
}

#[rstest]
#[case::whole(3, &["roll<...> 700>750"])]
#[case::cut_short(2, &[])]
fn joins_a_template_that_release_0_1_0_split(#[case] listed: usize, #[case] expected: &[&str]) {
    let family = |(name, bytes)| json!({"name": name, "functions": 1, "kernels": 1, "text_bytes": bytes});
    let families = [("roll<...>", 660), ("helper", 50), ("roll<std::ratio<...>>", 40)].map(family);
    let saved = json!({
        "arch": "sm_90", "loads": ["sm_90"], "text_bytes": 750, "data_bytes": 24, "estimated_bytes": 774,
        "families": families[..listed],
    });
    let new = with_kernels(&[("_Z4rollIiEvv", 660), ("_Z4rollISt5ratioILl1EEEvv", 90)]);
    assert_eq!(changes(&first_row(&new, &against_saved(&saved.to_string(), |_| ()))), expected);
}

#[rstest]
#[case("+5%", 1050, false)]
#[case("+5%", 1051, true)]
#[case("+0%", 1000, false)]
#[case("+0.7%", 1007, false)]
#[case("+0.7%", 1008, true)]
#[case("+1KiB", 2024, false)]
#[case("+1KiB", 2025, true)]
#[case("1KiB", 1025, true)]
fn holds_growth_against_the_budget(#[case] budget: &str, #[case] estimate: usize, #[case] is_over: bool) {
    let loading = |bytes: usize| with_kernels(&[("sum", bytes - 74)]);
    let options = options(|options| {
        options.baseline = Some(Baseline::Library(loading(1000)));
        options.budget = Some(budget.parse().unwrap());
    });
    assert_eq!(Report::new(&loading(estimate), &options).unwrap().over_budget(), is_over);
}

fn built_for(architectures: &[usize]) -> Library {
    read(&container(&Vec::from_iter(architectures.iter().map(|&sm| plain_cubin(sm, &[("sum", sm)])))))
        .unwrap()
}

#[rstest]
#[case::the_same_code("sm_80", "sm_82", Ok(154))]
#[case::the_same_device("sm_86", "sm_86a", Ok(160))]
#[case::other_code("sm_80", "sm_89", Err("the baseline has no estimate for sm_89"))]
#[case::no_code("sm_80", "sm_90", Err("the baseline has no estimate for sm_90"))]
fn a_saved_row_stands_for_devices_that_load_the_same(
    #[case] saved_for: &str,
    #[case] device: &str,
    #[case] limit: Result<u64, &str>,
) {
    let saved =
        json_text(&built_for(&[80, 86]), &options(|it| it.architectures = vec![saved_for.parse().unwrap()]));
    let options = against_saved(&saved, |options| {
        options.architectures = vec![device.parse().unwrap()];
        options.budget = "+0%".parse().ok();
    });
    let new = built_for(&[80, 86, 90]);
    match limit {
        Ok(limit) => assert_eq!(first_row(&new, &options)["budget_bytes"], limit),
        Err(message) => assert!(Report::new(&new, &options).unwrap_err().to_string().ends_with(message)),
    }
}

#[test]
fn reads_json_as_tools_save_it() {
    let library = built_for(&[80, 90]);
    let lines = json_text(&library, &options(|_| ()));
    let array = Value::from_iter(lines.lines().map(|line| line.parse::<Value>().unwrap()));
    let utf16 = format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", lines.replace('\n', "\r\n"));
    for bytes in [format!("{array:#}").into_bytes(), windows.into_bytes(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let saved = SavedReport::open(file.path()).unwrap().unwrap();
        assert!(saved.architectures().eq(library.architectures()));
    }
}

#[rstest]
#[case("", "it has no rows")]
#[case(r#"{"arch":"sm_90""#, "EOF while parsing")]
#[case(r#"{"schema":1,"arch":"sm_90"}"#, "missing field `estimated_bytes`")]
#[case(r#"{"schema":2}"#, "schema 2, from a newer rankle")]
fn names_what_is_wrong_with_a_saved_report(#[case] json: &str, #[case] message: &str) {
    let error = SavedReport::read(json.as_bytes()).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}
