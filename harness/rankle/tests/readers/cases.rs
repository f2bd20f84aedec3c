//! Case files.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rankle::prelude::*;

/// Rich in what TOML and faults must quote.
const TEXT: &str = r#"([a-z"'\\,=#\[\]\n\t ]|\PC){0,8}"#;

pub fn case() -> impl Strategy<Value = Case> {
    let fault = prop_oneof![
        any::<i32>().prop_map(|step| Fault::on_rank(1).at(Call::MpiRecv).count_by(step.into())),
        TEXT.prop_map(|value| Fault::on_all_ranks().env("UCX_TLS", &value)),
    ];
    let expect = (select(Outcome::ALL), TEXT, any::<i32>()).prop_map(|(outcome, text, status)| {
        Expect::from(outcome).error_on(1, text).exit_on(0, status).held_at_most(3.mib())
    });
    let workload = prop_oneof![
        Just(workload::Workload::from(workload::PointToPoint::default())),
        Just(workload::Collective::default().into()),
        prop::collection::vec(TEXT, 0..3).prop_map(|args| {
            serde_json::from_value(serde_json::json!({"kind": "program", "path": "a b", "args": args}))
                .unwrap()
        }),
    ];
    let faults = prop::collection::vec(fault, 0..3);
    (r"\PC{1,12}", [TEXT; 2], 2..5_u32, 1..u64::MAX, workload, faults, expect).prop_map(
        |(name, [about, value], ranks, nanoseconds, workload, faults, expect)| {
            let case = Case::new(name, workload).about(&about).ranks(ranks).env("NAME", &value);
            let case = case.patience(Duration::from_nanos(nanoseconds)).watch([Resource::Heap]);
            let case = case.env_on(ucx("1.20.."), [("OTHER", &*value)]).expect(expect.clone());
            faults.into_iter().fold(case, Case::inject).known(openmpi("4.1..=5.0.5"), expect, "a report")
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn any_case_survives_as_toml_and_as_json(case in case()) {
        let text = case.to_toml().unwrap();
        prop_assert_eq!(&Case::from_toml(&text).unwrap(), &case);
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        prop_assert_eq!(&Case::from_toml(&from_windows).unwrap(), &case);
        prop_assert_eq!(serde_json::from_str::<Case>(&serde_json::to_string(&case).unwrap()).unwrap(), case);
    }

    #[test]
    fn a_slip_in_any_key_is_shown_with_its_line(case in case(), which: Index, place: Index) {
        let text = case.to_toml().unwrap();
        let mut lines = Vec::from_iter(text.lines().map(String::from));
        // Variables and packages have names of their own.
        let is_key = |key: &str| {
            key.len() > 2 && key.bytes().all(|it| it.is_ascii_lowercase() || it == b'_') && !["ucx", "openmpi"].contains(&key)
        };
        let keys = text.lines().enumerate().filter_map(|(line, text)| Some((line, text.split_once(" = ")?.0)));
        let (line, key) = *which.get(&Vec::from_iter(keys.filter(|(_, key)| is_key(key))));
        lines[line].insert(place.index(key.len() + 1), 'q');
        let slip = &lines[line][..=key.len()];
        let message = Case::from_toml(&lines.join("\n")).unwrap_err().to_string();
        // Without its kind, nothing says which keys a workload has.
        let line = if key == "kind" { lines.iter().position(|it| it == "[workload]").unwrap() } else { line };
        let names_it = message.contains(slip) || message.contains(&format!("`{key}`"));
        prop_assert!(message.starts_with(&format!("line {}: ", line + 1)) && names_it, "{key}: {message}");
    }

    #[test]
    fn a_cut_file_is_a_valid_case_or_is_refused_at_one_of_its_lines(case in case(), cut: Index) {
        let text = case.to_toml().unwrap();
        let kept = String::from_iter(text.chars().take(cut.index(text.chars().count())));
        match Case::from_toml(&kept) {
            Ok(read) => prop_assert_eq!((read.name, read.faults), (case.name, case.faults)),
            Err(error) => {
                let message = error.to_string();
                let line: usize = message["line ".len()..].split(':').next().unwrap().parse().unwrap();
                prop_assert!((1..=kept.split('\n').count()).contains(&line), "{message}");
                prop_assert!(!message.contains(char::is_control), "{message:?}");
            }
        }
    }
}
