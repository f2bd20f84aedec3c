//! Says why a failure was not taken for a known defect, since one misspelt name is enough for that.

use rankle_protocol::call::KEPT_ARGUMENTS;
use rankle_protocol::names::UnknownName;
use rankle_toolchain::stack::PackageSpec;

use super::Observations;
use super::expectation::{Miss, hold};
use crate::case::Demand;
use crate::{Call, Expect, Record, Stack, When};

/// The warnings for a result that fails.
pub fn warnings(record: &Record, seen: &Observations) -> Vec<String> {
    let mut warnings = unknown_names(record.good_behaviour(), record, seen);
    for defect in &record.case.known {
        match (record.meets(&defect.when), hold(&defect.expect, record, seen)) {
            (true, Err(Miss::Differs(why) | Miss::Unknown(why))) => {
                warnings.push(format!("this is not the known defect ({}): {why}", defect.source));
                warnings.extend(unknown_names(&defect.expect, record, seen));
            }
            (false, Ok(())) => {
                let (source, when) = (&defect.source, &defect.when);
                warnings.push(format!("this is like the known defect ({source}), which is only for {when}"));
                warnings.extend(unknown_packages(when, record));
            }
            _ => {}
        }
    }
    warnings
}

/// The calls and the arguments in the rules of `expect` that no finding can have.
fn unknown_names(expect: &Expect, record: &Record, seen: &Observations) -> Vec<String> {
    let declared = record.case.declared_calls().unwrap_or_default();
    let labels = KEPT_ARGUMENTS.map(|argument| argument.label());
    // Some findings name a function of the C library, such as `bind`.
    let is_unseen = |call: &&String| seen.findings.iter().all(|it| it.call.as_ref() != Some(*call));
    let mut unknown = Vec::new();
    for rule in &expect.rules {
        let Demand::Found(found) = &rule.demand else { continue };
        let calls = found.calls.iter().filter(is_unseen);
        unknown.extend(calls.filter_map(|name| declared.resolve(Call::from(name.as_str())).err()));
        let arguments = found.arguments.keys().filter(|name| !labels.contains(&name.as_str()));
        unknown.extend(arguments.map(|name| UnknownName::new("argument", name, labels).to_string()));
    }
    unknown
}

fn unknown_packages(when: &When, record: &Record) -> Vec<String> {
    let own = Vec::from_iter(record.case.stacks.iter().flat_map(Stack::packages_or_itself));
    let described = own.iter().map(|it| &*it.name).chain(PackageSpec::built_in().map(|it| &*it.name));
    let valid = Vec::from_iter(described.chain(record.toolchain.packages.iter().map(|it| &*it.name)));
    let unknown = when.package_names().filter(|name| !valid.contains(name));
    unknown.map(|name| UnknownName::new("package", name, valid.iter().copied()).to_string()).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::{Record, Verdict, judge};

    const DEFECT: &str = r#"source = "seen"
        when.packages.mpich = "5"
        expect.outcomes = ["hang"]
        expect.rules = [{ found = { kind = "waiting", calls = ["MPI_Recv"], arguments = { count = 1 } } }]"#;

    #[rstest]
    #[case("seen", "seen", Verdict::Known, "")]
    #[case(
        "MPI_Recv",
        "MPI_Recieve",
        Verdict::Fail,
        r#"unknown call "MPI_Recieve"; did you mean "MPI_Recv"?"#
    )]
    #[case("count", "cuont", Verdict::Fail, r#"unknown argument "cuont"; did you mean "count"?"#)]
    #[case("mpich", "mpihc", Verdict::Fail, r#"unknown package "mpihc"; did you mean "mpich"?"#)]
    #[case(
        "\"5\"",
        "\"4\"",
        Verdict::Fail,
        "this is like the known defect (seen), which is only for mpich 4"
    )]
    #[case(
        "MPI_Recv",
        "MPI_Put",
        Verdict::Fail,
        "this is not the known defect (seen): expected a wait in MPI_Put"
    )]
    #[case("hang", "crash", Verdict::Fail, "this is not the known defect (seen): expected crash, not hang")]
    fn a_failure_says_how_it_differs_from_a_known_defect(
        #[case] right: &str,
        #[case] wrong: &str,
        #[case] verdict: Verdict,
        #[case] hint: &str,
    ) {
        let folder =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../cli/tests/stored/run-1/exec.stuck.c/mpich-5.0.2");
        let mut record = Record::load(folder).unwrap();
        record.case.known = vec![toml::from_str(&DEFECT.replacen(right, wrong, 1)).unwrap()];
        let result = judge(&record, None);
        assert_eq!(result.verdict, verdict, "{result}");
        assert_eq!(result.warnings.is_empty(), hint.is_empty(), "{result}");
        assert!(result.warnings.concat().contains(hint), "{result}");
    }
}
