//! What `run`, `report` and `accept` make of a site's expectations.

use rankle::Verdict;
use rstest::rstest;

use crate::support::{MPICH, assert_refused};
use crate::{Site, assert_says};

const FILE: &str = "rankle-expectations.toml";

#[test]
fn a_backport_to_a_case_of_the_catalogue_can_be_accepted() {
    let site = Site::new("vendor site ucx::same_process_fragments");
    assert_says(&site.0.rankle("toolchain install ucx-1.22.0"), 0, "is ready");
    let config = rankle::Config::load().unwrap();
    let Ok(rankle_toolchain::Located::Ready(ucx)) = rankle_toolchain::locate("ucx-1.22.0", &config) else {
        panic!()
    };
    site.write(
        "rankle.toml",
        &format!("[toolchain.vendor]\nprefix = {:?}\nversions = {{ ucx = '1.21.0' }}", ucx.roots[0]),
    );
    assert_says(&site.night(""), 1, "fixed (clean)");
    assert_says(
        &site.0.rankle("accept nights/latest ucx:: --toolchain vendor --reason backported"),
        0,
        "accept = \"pass\"",
    );
    assert_says(&site.night(""), 0, "1 pass in");
    assert_says(
        &site.0.rankle("run ucx::same_process_fragments --toolchain vendor"),
        0,
        "accepted  as pass, by line 5 of rankle-expectations.toml: backported",
    );
}

#[rstest]
#[case::a_defect("", Verdict::Known, "type=\"known\"")]
#[case::in_quarantine("--flaky", Verdict::Fail, "type=\"quarantined\"")]
fn a_failure_of_a_run_can_be_accepted(
    #[case] option: &str,
    #[case] verdict: Verdict,
    #[case] in_junit: &str,
) {
    let site = Site::with_cases(&["a"], "");
    site.set("CRASH = 1");
    assert_says(&site.0.rankle("run mine::a --out first --junit junit.xml"), 1, "fail (crash)");
    assert!(site.read("junit.xml").contains("<failure"));
    // The file belongs beside rankle.toml, wherever the command is typed.
    site.write("below/empty", "");
    let mut accept = site.0.command(&format!("accept ../first --reason ours {option}"));
    assert!(
        accept.current_dir(site.0.path("below")).status().unwrap().success()
            && site.read(FILE).contains("ours")
    );

    assert_says(&site.0.rankle("report first"), 0, "PASSED");
    let again = site.0.rankle("run mine::a --json --out second --junit junit.xml");
    assert_eq!((again.status(), again.results()[0].verdict), (0, verdict));
    assert!(site.read("junit.xml").contains(in_junit) && !site.read("junit.xml").contains("<failure"));
    site.write(FILE, "format = 1");
    assert_says(&site.0.rankle("report second"), 1, "FAILED");
}

#[test]
fn a_case_can_be_left_out_by_its_versions_and_a_misspelt_name_is_listed() {
    let site = Site::with_cases(&["a", "b"], "");
    assert_says(&site.night(""), 0, "2 pass");
    let entry = |name: &str| {
        format!(
            "[[entry]]\ncases = ['{name}']\nversions = {{ mpich = '5..' }}\naccept = 'skip'\nreason = 'too slow'\n"
        )
    };
    site.write(FILE, &format!("format = 1\n{}{}", entry("mine::a"), entry("mine::typo")));
    assert_says(&site.0.rankle("list mine::a"), 0, "skip: the site leaves it out: too slow");
    let stale = "line 7 of rankle-expectations.toml no longer applies: no case is called mine::typo";
    assert_says(&site.0.rankle("run mine:: --require toolchain"), 0, stale);
    assert_says(&site.night(""), 0, "PASSED: 1 stale entry");
    assert_eq!(site.results(MPICH).iter().filter(|result| result.record.is_some()).count(), 1);
}

#[rstest]
fn a_mistake_stops_each_command_before_it_runs_or_writes(
    #[values("run mpi::invalid_root", "nightly --out nights", "report old", "accept old --reason why")]
    command: &str,
) {
    let (site, text) = (Site::new(""), "format = 1\n\n[[entry]]\ncase = ['mpi::a']\n");
    site.write(FILE, text);
    assert_refused(&site.0.rankle(command), "rankle-expectations.toml:4: unknown key \"case\"");
    assert!(
        site.read(FILE) == text && !site.0.path("nights").exists() && !site.0.path("rankle-results").exists()
    );
}

#[rstest]
#[case("accept run mpi::typo --reason why", 2, "unknown case \"mpi::typo\"")]
#[case("accept run --toolchain ucx-1.2 --reason why", 2, "unknown toolchain")]
#[case("accept run --reason ' '", 2, "--reason must say why")]
#[case("accept absent --reason why", 2, "cannot read \"absent\"")]
#[case("accept run mpi:: --reason why --baseline same", 0, "there is nothing to accept")]
#[case("history run", 2, "holds no night")]
fn nothing_is_written_without_cause(#[case] command: &str, #[case] status: i32, #[case] words: &str) {
    let site = Site::new("");
    for folder in ["run", "same"] {
        site.write(&format!("{folder}/results.jsonl"), include_str!("../stored/run-1/results.jsonl"));
    }
    assert_says(&site.0.rankle(command), status, words);
    assert!(!site.0.path(FILE).exists());
}
