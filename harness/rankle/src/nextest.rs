//! Cases as tests: one for each case and toolchain.
//!
//! A test can only show as SKIP if that is known while tests are listed, so a file of cases has
//! `harness = false` in `Cargo.toml`, and this `main`:
//!
//! ```no_run
//! use rankle::prelude::*;
//!
//! fn main() -> std::process::ExitCode {
//!     let case = Case::new("mine::allreduce", workload::Collective::default());
//!     rankle::nextest::main([case.toolchains(["openmpi-5.0.11", "mpich-5.0.2"])])
//! }
//! ```
//!
//! That gives the tests `mine::allreduce@openmpi-5.0.11` and `mine::allreduce@mpich-5.0.2`.

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

use crate::{Case, Config, Result, Runner};
use rankle_text::tell;

/// Lists or runs `cases` as the test runner asks. Each test is named `case/variant@toolchain`.
///
/// A case is listed as ignored if it cannot run here, if the site's [expectations](crate::expectations) skip it, or
/// if it is slow and `RANKLE_ALL` is not set.
pub fn main(cases: impl IntoIterator<Item = Case>) -> ExitCode {
    let (arguments, cases) = (Arguments::from_args(), Vec::from_iter(cases));
    let runner = || Runner::for_cases(Config::load()?, &cases)?.with_expectations();
    match runner().and_then(|runner| trials(runner, cases, &arguments)) {
        Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
        Err(error) => {
            tell!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn test_name(case: &Case, toolchain: &str) -> String {
    format!("{}@{toolchain}", case.label())
}

fn trials(
    runner: Runner,
    cases: impl IntoIterator<Item = Case>,
    arguments: &Arguments,
) -> Result<Vec<Trial>> {
    let runner = Arc::new(runner.rerun_with(|case, toolchain| {
        ["cargo", "nextest", "run", "--", "--exact", &test_name(case, toolchain)].map(String::from).into()
    }));
    let all = std::env::var_os("RANKLE_ALL").is_some_and(|value| !value.is_empty() && value != "0");
    let mut trials = Vec::new();
    for case in cases {
        for toolchain in runner.toolchains_for(&case) {
            let name = test_name(&case, &toolchain);
            // nextest starts a process for each test, and runs only what the listing did not ignore.
            let singled_out = arguments.exact && !arguments.list && arguments.filter.is_some();
            if singled_out && arguments.filter.as_ref() != Some(&name) {
                continue;
            }
            let ignored = !singled_out
                && (case.slow && !all
                    || runner.skip(&case, &toolchain)?.is_some_and(|skip| !runner.forbids(&skip)));
            let (runner, case) = (runner.clone(), case.clone());
            let test = move || {
                let result = runner.run(&case, &toolchain)?;
                if !result.passes_as_test() {
                    return Err(result.into());
                }
                println!("{result}");
                Ok(())
            };
            trials.push(Trial::test(name, test).with_ignored_flag(ignored));
        }
    }
    Ok(trials)
}

#[cfg(test)]
mod tests {
    use rankle_toolchain::Cache;
    use rstest::rstest;

    use super::*;
    use crate::expectations::Expectations;
    use crate::workload;

    /// The case fails, since its toolchain is required and not there. The counts are of passed, failed and ignored tests.
    #[rstest]
    #[case("mine::other", "flaky", [0, 1, 0])]
    #[case("mine::a", "flaky", [1, 0, 0])]
    #[case("mine::a", "skip", [0, 0, 1])]
    fn tests_follow_the_sites_expectations(
        #[case] name: &str,
        #[case] accept: &str,
        #[case] counts: [u64; 3],
    ) {
        let folder = tempfile::tempdir().unwrap();
        let entry = format!("format = 1\n[[entry]]\ncases = ['{name}']\naccept = '{accept}'\nreason = 'why'");
        std::fs::write(folder.path().join(Expectations::FILE), entry).unwrap();
        std::fs::write(folder.path().join("rankle.toml"), "[run]\nout = 'out'\nrequire = ['toolchain']")
            .unwrap();
        let mut config = Config::load_from(folder.path(), |_| None).unwrap();
        config.cache = Cache::new(folder.path().join("cache"));
        let runner = Runner::new(config).unwrap().with_expectations().unwrap();

        let case = Case::new("mine::a", workload::Collective::default()).toolchains(["mpich-5.0.2"]);
        let logfile = Some(folder.path().join("log").to_string_lossy().into_owned());
        let arguments = Arguments { logfile, ..Arguments::default() };
        let ran = libtest_mimic::run(&arguments, trials(runner, [case], &arguments).unwrap());
        assert_eq!([ran.num_passed, ran.num_failed, ran.num_ignored], counts);
    }
}
