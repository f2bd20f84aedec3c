//! The causes and remedies that results take from their jobs' logs.

use std::fs;

use rankle::Verdict;
use rstest::rstest;

use crate::support::*;

#[test]
fn a_failed_result_shows_the_remedy_in_every_report() {
    let sandbox = Sandbox::new();
    let stack = "name = 'mine'\n[[causes]]\nname = 'full'\nphrases = ['ring is full']\nremedy = 'Use a <b>larger ring.'";
    fs::write(sandbox.path("mine.toml"), stack).unwrap();
    let line =
        "--launcher direct --stack mine.toml --out run -- sh -c 'echo start; echo the ring is full; exit 3'";
    let result = sandbox.exec(MPICH, line);
    assert_eq!(result.verdict, Verdict::Fail, "\n{result}");
    assert_eq!(result.causes[0].to_string(), "full (mine), at rank-0/stdout.log:2");

    let terminal =
        sandbox.rankle("report run --html page.html --junit junit.xml --markdown summary.md").stdout();
    let record = result.record.unwrap();
    let bundle = sandbox.rankle(&format!("bundle '{}' -o bundle.tar.gz", record.display())).stdout();
    let file = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    for (report, tag) in [
        (terminal, "<b>"),
        (bundle, "<b>"),
        (file("summary.md"), "<b>"),
        (file("page.html"), "&lt;b&gt;"),
        (file("junit.xml"), "&lt;b&gt;"),
    ] {
        let has_remedy = report.contains(&format!("Use a {tag}larger ring."));
        assert!(has_remedy && report.contains("full (mine), at rank-0/stdout.log:2"), "{report}");
    }
}

#[test]
fn a_real_truncation_is_named() {
    let sandbox = Sandbox::new();
    let source = fs::read_to_string(fixture("allreduce.c")).unwrap();
    fs::write(sandbox.path("fatal.c"), source.replace("MPI_ERRORS_RETURN", "MPI_ERRORS_ARE_FATAL")).unwrap();
    let result = sandbox.exec(MPICH, "--fault rank=1,call=MPI_Allreduce,count=-10 -- fatal.c");
    assert_eq!(result.causes.first().map(|it| &*it.cause), Some("message_truncated"), "\n{result}");
}

#[rstest]
fn the_verbose_logs_of_a_healthy_job_name_no_cause(#[values(MPICH, OPENMPI)] toolchain: &str) {
    let sandbox = Sandbox::new();
    let verbose = "--env UCX_LOG_LEVEL=debug --env FI_LOG_LEVEL=info --env OMPI_MCA_pml_base_verbose=100";
    // The job is made to fail, since the logs of one that passes as clean are not searched.
    let result = sandbox.exec(toolchain, &format!("{verbose} --expect hang -- @allreduce.c"));
    assert!(result.causes.is_empty(), "\n{result}");
    let explained = sandbox.rankle(&format!("explain '{}'", result.record.unwrap().display())).stdout();
    assert!(explained.starts_with("No known cause"), "{explained}");
}
