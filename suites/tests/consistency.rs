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
