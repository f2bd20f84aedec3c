//! What must hold of every case, whether or not it can run here.

use std::collections::BTreeSet;

use rankle::workload::Workload;
use rankle::{Case, Evidence, Resource};
use rankle_suites::catalogue;

#[test]
fn every_case_is_valid_and_the_same_as_toml() {
    for case in catalogue() {
        assert_eq!(Case::from_toml(&case.to_toml().unwrap()).unwrap(), case);
    }
}

#[test]
fn every_case_has_a_name_of_its_own_and_a_description() {
    let mut labels = BTreeSet::new();
    for case in catalogue() {
        assert!(labels.insert(case.label()), "{} is there twice", case.label());
        assert!(case.name.contains("::") && case.about.ends_with('.'), "{}", case.label());
    }
}

#[test]
fn the_docs_show_the_test_that_is_run() {
    let (_, test) = include_str!("own_test.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../docs/guides/writing-a-case.md").contains(test));
}

#[test]
fn the_case_files_in_the_docs_can_be_read() {
    let blocks = include_str!("../../docs/guides/writing-a-case.md").split("```toml\n").skip(1);
    let cases = blocks.map(|rest| Case::from_toml(rest.split("```").next().unwrap()).unwrap());
    assert_eq!(Vec::from_iter(cases.map(|case| case.name)), ["mine::short_receive", "mine::solver"]);
}

/// On a real GPU nothing else keeps a freed address from coming back, which hides the leak and lets any cure pass.
#[test]
fn ipc_leak_cases_that_can_run_on_hardware_move_their_buffers() {
    let is_such = |case: &Case| {
        matches!(case.workload, Workload::DeviceMessages(_))
            && case.watch.contains(&Resource::Device)
            && case.device.as_ref().is_some_and(|device| device.only != Some(Evidence::Virtual))
    };
    let mut stacks = BTreeSet::new();
    for case in catalogue().into_iter().filter(is_such) {
        let moves = case.faults.iter().filter(|fault| fault.to_string().ends_with(",move"));
        assert_eq!(moves.count(), 1, "{}", case.label());
        stacks.extend(case.name.split("::").next().map(String::from));
    }
    assert!(["cray", "cuda", "rocm"].iter().all(|stack| stacks.contains(*stack)), "{stacks:?}");
}
