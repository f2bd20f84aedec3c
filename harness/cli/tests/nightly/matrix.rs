//! The matrix, and lines that cannot run.

use rstest::rstest;

use crate::support::{MPICH, assert_refused};
use crate::{Site, assert_says};

#[rstest]
#[case("ucx-1.20.1 gpu ucx::", "", "matrix.txt:1: unknown need \"gpu\"")]
#[case("\nucx-1.20.1 ucx::", "", "matrix.txt:2: write a toolchain, its needs")]
#[case("../up - ucx::", "", "is not a valid toolchain name")]
#[case("image:a/b - ucx::\rimage_a_b - mpi::", "", "matrix.txt:2: image_a_b is listed twice")]
#[case("ucx-1.20.1 - no_such_case", "", "matrix.txt:1: cannot choose the cases")]
#[case("u\0c\0x\0", "", "is not UTF-8 text")]
#[case("ucx-1.20.1 - ucx::", "--toolchain ucx-1.20", "the matrix has no \"ucx-1.20\"")]
#[case("ucx-1.20.1 - ucx::", "mpi::", "no toolchain that was chosen has such a case")]
#[case("ucx-1.20.1 - ucx::", "--baseline absent", "cannot use the baseline")]
#[case("ucx-1.20.1 - ucx::", "--timeout 0", "write a time such as 90m")]
#[case("ucx-1.20.1 - ucx::", "--keep 0", "--keep")]
fn a_mistake_starts_no_night(#[case] matrix: &str, #[case] options: &str, #[case] words: &str) {
    let site = Site::new(matrix);
    assert_refused(&site.night(options), words);
    assert!(!site.0.path("nights").exists());
}

#[test]
fn a_matrix_reads_as_editors_save_it_and_one_is_built_in() {
    let site = Site::new("\u{feff}ucx-1.20.1\t-\u{a0}ucx::same_process_fragments # new\r\n\r\n");
    assert_says(&site.night("--dry-run"), 0, "ucx-1.20.1                  1 case\n");
    let built_in = site.0.rankle("nightly --dry-run");
    assert_says(&built_in, 0, " not run: rankle.toml has no [toolchain.cray]");
    assert!(built_in.stdout().lines().filter(|line| line.starts_with("hip-")).count() >= 5);
    assert!(built_in.stdout().contains(MPICH) && !site.0.path("rankle-results").exists());
}

#[test]
fn a_night_goes_on_past_what_is_broken_or_absent() {
    let site = Site::new(
        &["gone site", "absent site", &format!("{MPICH} -")]
            .map(|it| format!("{it} mpi::invalid_root\n"))
            .concat(),
    );
    site.write("rankle.toml", "[toolchain.gone]\nprefix = 'nowhere'");
    assert_says(&site.night(""), 1, "FAILED: 1 broken toolchain\n");
    assert!(site.read("nights/latest/gone/broken.txt").contains("nowhere") && site.results(MPICH).len() == 1);
    assert!(site.read("nights/latest/report.md").contains("left out: absent: rankle.toml has no"));
    assert_says(&site.0.rankle("accept nights --reason why"), 1, "not accepted: gone is broken");
    assert_says(&site.night("--toolchain absent"), 1, "nothing ran");
    assert_says(&site.night(&format!("--toolchain {MPICH} --require qemu")), 1, "required-qemu is broken");
}

#[test]
fn a_line_that_takes_too_long_is_broken() {
    let site = Site::new("slow - mpi::invalid_root");
    assert_says(
        &site.night(&format!("--timeout 1 --rankle '{}'", script(&site, "exec sleep 600"))),
        1,
        "it did not finish within 1s",
    );
}

#[test]
fn a_toolchain_installs_while_another_runs() {
    let site = Site::new("first - mpi::invalid_root\nsecond - mpi::invalid_root");
    // The first run ends only once the second installation has begun, and that only once the first run has.
    let steps = "await() { until [ -e $1 ]; do sleep 0.02; done; }
        case \"$1 $3\" in 'run first') touch running; await installing;; 'toolchain second') await running; touch installing;; esac";
    let ran = site.night(&format!("--timeout 60 --rankle '{}'", script(&site, steps)));
    assert!(site.0.path("installing").exists() && !ran.stdout().contains("broken"), "{}", ran.stdout());
}

/// A shell script that stands in for the `rankle` of each step.
fn script(site: &Site, text: &str) -> String {
    use std::os::unix::fs::PermissionsExt;
    site.write("steps", &format!("#!/bin/sh\n{text}"));
    std::fs::set_permissions(site.0.path("steps"), PermissionsExt::from_mode(0o755)).unwrap();
    site.0.path("steps").display().to_string()
}
